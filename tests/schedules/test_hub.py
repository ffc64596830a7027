"""Schedules that a hub fires."""

import collections
import os
import secrets
import threading

import pytest
from sqlalchemy import func, select

from git_teleport import Failure, RunOptions
from git_teleport.hub import accounts, backup
from git_teleport.hub.storage import schema
from git_teleport.jobs.schedules import hub_results
from git_teleport.stores.hub.schedules import HubSchedules
from git_teleport.stores.hub.store import HubStore
from tests.hub.steps import code_of, finish
from tests.hub.test_forms import Login
from tests.jobs.test_hub import worker
from tests.schedules.steps import RARELY, body, make_due
from tests.support.hub import eventually
from tests.support.machines import api
from tests.support.service import Watching, stand_in_manager

SECRET = "a-write-only-value"


def post(user, document):
    answer = user.request("POST", "/v1/schedules", json=document)
    assert answer.ok and SECRET not in answer.text, answer.text
    return HubSchedules(user.store().hub)


def fired(hub, user, name="nightly"):
    """The schedule, once the hub has dealt with its next time."""
    make_due(hub, user)
    kept = HubSchedules(user.store().hub)
    eventually(lambda: not (kept.get(name).next_at or "").startswith("2020"))
    return kept.get(name)


def test_the_api_refuses_what_could_never_fire_and_repeats_nothing(hub):
    user = hub.user()
    kept = post(user, body())
    for document, status, code in [
        (body(), 409, "name_taken"),
        (body("a/b"), 400, "bad_name"),
        (body("x") | {"cron": "0 0 31 2 *"}, 400, "bad_cron"),
        (body("x") | {"timezone": "Mars"}, 400, "bad_timezone"),
        (body("x") | {"jobs": []}, 400, "bad_job"),
        (body("x") | {"line": "a..b"}, 400, "bad_job"),
        (body("x", sources=[]), 400, "bad_job"),
        (body("x", seed_bundle_file_id="file_1"), 400, "bad_job"),
        (body("x", write_only_names=["K"]), 400, "bad_request"),
        (body("x", environment_variables={"A=B": "v"}), 400, "bad_request"),
        (body("x", command=["x" * 300_000]), 413, "too_large"),
    ]:
        answer = user.request("POST", "/v1/schedules", json=document)
        assert (answer.status_code, answer.json()["error"]["code"]) == (status, code), document
    again = [
        user.request("POST", "/v1/schedules/nightly/run", {"Idempotency-Key": "k"}).json()
        for _ in range(2)
    ]
    assert again[0] == again[1] and len(list(user.store().sessions())) == 1
    assert code_of(kept.act, "nightly", "run") == "job_running"
    post(user, body("other"))
    page = user.request("GET", "/v1/schedules?limit=1").json()
    rest = user.request("GET", f"/v1/schedules?limit=1&page={page['next_page']}").json()
    assert [each["name"] for each in page["data"] + rest["data"]] == ["nightly", "other"]
    assert rest["next_page"] is None


@pytest.mark.slow
def test_failures_and_a_revoked_token_pause_it_and_the_user_hears(hub, laptop):
    user = hub.user()
    laptop.env |= user.env
    user.queue().register("gpu")
    here = api(laptop)
    here.add_schedule("nightly", RARELY, RunOptions(command=["false"], env="gpu"))
    for _ in range(3):
        assert fired(hub, user).history[0].status == "queued"
        claim = user.queue().claim("gpu", wait=0)
        assert here.schedule("nightly").history[0].status == "running"
        finish(claim, "failed", exit_code=1)
    assert eventually(lambda: here.schedule("nightly").paused).reason == "repeated_failures"
    heard = []
    eventually(lambda: heard.extend(here.inbox()) or len(heard) == 4)
    assert collections.Counter(each.reason for each in heard) == {None: 3, "repeated_failures": 1}
    assert here.inbox() == []
    [notice] = (each.id for each in heard if each.reason)
    pages = {each.id: Login(user).get(f"/sessions/{each.id}").text for each in heard}
    assert [name for name, page in pages.items() if "Run again" not in page] == [notice]
    assert not any("earlier session" in page or "/message" in page for page in pages.values())
    for action in ("rerun", "messages"):
        refusal = user.request("POST", f"/v1/sessions/{notice}/{action}", json={"text": "go"})
        assert "schedule run nightly" in refusal.json()["error"]["hint"], action

    stolen = hub.user(user.name)
    assert not HubSchedules(stolen.store().hub).act("nightly", "resume").paused
    accounts.revoke_token(hub.database, stolen.token)
    assert eventually(lambda: here.schedule("nightly").paused).reason == "token_revoked"
    here.resume_schedule("nightly")
    assert fired(hub, user).history[0].status == "queued"
    assert fired(hub, user).history[0].status == "skipped"
    with hub.database.writing() as db:
        db.execute(schema.users.delete().where(schema.users.c.name == user.name))
        names = select(schema.schedules).outerjoin(schema.users).where(schema.users.c.pk.is_(None))
        assert not db.execute(names).all()


@pytest.mark.slow
@pytest.mark.parametrize("is_removed", [False, True])
def test_no_result_is_missed_however_long_a_machine_is_away(
    hub, laptop, tmp_path, monkeypatch, is_removed
):
    monkeypatch.setattr(hub_results, "_MOST_TOLD", 2)
    laptop.env |= (user := hub.user()).env
    laptop.git("config", "teleport.notifyCommand", f"echo $GIT_TELEPORT_STATUS >>{tmp_path}/told")
    user.queue().register("gpu")
    here, kept, ids = api(laptop), HubSchedules(user.store().hub), []
    here.add_schedule("hourly", RARELY, RunOptions(command=["true"], env="gpu"))
    for status in ("failed", *["completed"] * 22):
        ids += kept.act("hourly", "run").history[0].job_ids
        finish(user.queue().claim("gpu", wait=0), status)
    assert ids[0] not in str(kept.get("hourly").history)
    if is_removed:
        kept.remove("hourly")
    here.status()
    assert "Schedule hourly has 21 earlier results" in laptop.teleport("status").stdout
    heard = []
    eventually(lambda: heard.extend(here.inbox()) or len(heard) == 3)
    [notice] = (each for each in heard if each.id not in ids[-2:])
    assert (notice.summary, notice.notes[0]) == ("20 completed, 1 failed", f"failed: {ids[0]}")
    assert "failed" in (tmp_path / "told").read_text() and here.inbox() == []


@pytest.mark.slow
def test_a_name_that_is_used_again_hides_no_result_and_brings_no_other(hub, machines):
    (laptop, desktop), user = machines, hub.user()
    for machine in machines:
        machine.env |= user.env
    user.queue().register("gpu")
    here, kept = api(laptop), HubSchedules(user.store().hub)
    here.add_schedule("nightly", RARELY, options := RunOptions(command=["true"], env="gpu"))
    [job_id] = kept.act("nightly", "run").history[0].job_ids
    finish(user.queue().claim("gpu", wait=0), "failed")
    kept.remove("nightly")
    api(desktop).add_schedule("nightly", RARELY, RunOptions(command=["true"]))
    api(desktop).run_schedule("nightly")[0].wait()  # which is its own machine's to tell
    api(desktop).add_schedule("nightly", RARELY, options, replace=True)
    assert [each.id for each in eventually(here.inbox)] == [job_id]
    assert here.inbox() == []


@pytest.mark.slow
def test_variables_are_sealed_and_nothing_runs_without_them(start_hub, tmp_path):
    user = (hub := start_hub()).user()
    user.queue().register("gpu")
    kept = post(user, body(environment_variables={"K": SECRET}))
    post(user, body("plain")).act("plain", "pause")
    fired(hub, user)
    assert not any(SECRET.encode() in path.read_bytes() for path in hub.data.glob("hub.sqlite*"))
    claim = user.queue().claim("gpu", wait=0)
    assert claim.environment_variables == {"K": SECRET}
    finish(claim)

    [queued] = fired(hub, user).history[0].job_ids
    right = (key := hub.data / "schedule.key").read_bytes()
    key.write_text(secrets.token_hex(32))
    assert user.queue().claim("gpu", wait=0) is None
    assert user.store().session(queued).result.reason == "schedule_key"
    assert "not the one" in fired(hub, user).paused.message
    key.unlink()
    assert code_of(kept.act, "nightly", "resume") == code_of(kept.act, "nightly", "run")
    key.write_bytes(right)
    kept.act("nightly", "resume")
    kept.act("plain", "resume")

    backup.create(hub.place, saved := tmp_path / "saved")
    assert b"gAAAA" not in (saved / "hub.sqlite").read_bytes() and not list(saved.glob("*.key"))
    restored = HubSchedules(user.at(start_hub(data=saved)).store().hub)
    assert eventually(lambda: restored.get("nightly").paused).reason == "variables_lost"
    assert code_of(restored.act, "nightly", "run") == "variables_lost"
    assert not restored.get("plain").paused
    assert not restored.add(restored.get("nightly"), {"K": "new"}, replace=True).paused


@pytest.mark.slow
def test_a_firing_on_the_remotes_branch_is_an_ordinary_job(hub, machines, origin, tmp_path):
    (laptop, desktop), user = machines, hub.user()
    for machine in machines:
        machine.env |= user.env
    laptop.write(".teleport.toml", '[jobs.test]\ncommand = "cat b; echo $K"\n')
    desktop.git("config", "teleport.notifyCommand", f"echo $GIT_TELEPORT_ID >>{tmp_path}/told")
    with worker(user, tmp_path / "worker", os.environ["PATH"]):
        add = ("schedule", "add", "nightly", "--cron", RARELY, "--env", "gpu", "--revision")
        assert (
            "no branch or tag 'mian'" in laptop.teleport(*add, "mian", "test", check=False).stderr
        )
        assert laptop.teleport(*add, "main", "-e", f"K={SECRET}", "test").stderr == ""
        laptop.write(".teleport.toml", '[jobs.test]\ncommand = "echo changed"\n')
        author = laptop.clone(origin, tmp_path / "author")
        author.sh("echo pushed later >b; git commit -qam later; git push -q")
        desktop.teleport("watch", "--install", env=stand_in_manager(tmp_path / "bin", None))
        with Watching(desktop, all=True) as service:
            service.wait_for("watching")
            [job_id] = fired(hub, user).history[0].job_ids
            eventually(lambda: (tmp_path / "told").exists() and (tmp_path / "told").read_text(), 90)
        assert (tmp_path / "told").read_text() == f"{job_id}\n"
        assert job_id in laptop.teleport("status").stdout
        assert job_id in [each.id for each in api(laptop).sessions()]
        assert api(laptop).job(job_id).logs() == "pushed later\n***\n"
        author.sh("echo later still >b; git commit -qam again; git push -q")
        again = api(desktop).rerun(job_id, secrets={"K": "something else"})
        assert again.logs(follow=True) == "pushed later\n***\n"
        given = {"environment_variables": {"K": "something else"}}
        posted = user.request("POST", f"/v1/sessions/{job_id}/rerun", json=given).json()
        assert api(desktop).job(posted["id"]).logs(follow=True) == "pushed later\n***\n"

        copy = RunOptions(command=["cp", "b", "copy"], env="gpu")
        api(laptop).add_schedule("nightly", RARELY, copy, replace=True)
        [job] = api(laptop).run_schedule("nightly")
        assert api(desktop).job(job.id).wait().branch == job.wait().branch
        assert laptop.git("show", f"teleport/nightly-{job.id}:copy") == "later still"


@pytest.mark.slow
def test_a_line_gives_its_owners_newest_sent_work(hub, machines, origin, tmp_path):
    (laptop, desktop), user, warnings = machines, hub.user(), []
    for machine in machines:
        machine.env |= user.env
        machine.sh("git switch -qc fix; echo local.ini >>.git/info/exclude")
    here = api(laptop, warn=warnings.append)
    with worker(user, tmp_path / "worker", os.environ["PATH"]):
        command = ["sh", "-c", "cat work local.ini; cp work copy"]
        options = RunOptions(command=command, env="gpu", push=True)
        here.add_schedule("nightly", RARELY, options, line="fix")
        assert "has no sent work" in warnings.pop()
        stranger = laptop.clone(origin, tmp_path / "stranger")
        stranger.env = hub.user().env
        stranger.sh("git switch -qc fix; echo theirs >work")
        stranger.teleport("share", api(stranger).send().id, user.name)
        assert fired(hub, user).history[0].status == "skipped"

        laptop.sh("echo old >work; echo private >local.ini")
        here.send()
        laptop.sh("git add work; git commit -qm unpushed; echo new >work")
        sent = here.send(include="local.ini")
        [job] = here.run_schedule("nightly")
        assert job.logs(follow=True) == "new\nprivate\n"
        pushed = desktop.git("-C", origin, "ls-tree", "--name-only", f"teleport/nightly-{job.id}")
        assert "copy" in pushed and "local.ini" not in pushed
        assert job.pull(apply=True).applied == ["copy"]

        desktop.write("work", "from the desktop\n")
        other = api(desktop).send()
        [job_id] = fired(hub, user).history[0].job_ids
        user.store().delete_session(other.id)  # as pruning would
        ended = here.job(job_id).wait()
        assert laptop.git("show", f"{ended.branch}:copy") == "from the desktop"
        assert f"diverged, and this ran without {sent.id}" in ended.notes[0]

        laptop.teleport("rm", "--force", "fix")
        with pytest.raises(Failure, match=r"the line 'fix' (is closed|has no sent work)"):
            here.run_schedule("nightly")
        laptop.env["GIT_TELEPORT_KEY_FILE"] = str(tmp_path / "key")
        laptop.sh("git teleport key create; git config teleport.encrypt true; echo sealed >work")
        api(laptop).send()
        assert "encrypted" in fired(hub, user).history[0].note
        assert code_of(api(laptop).add_schedule, "x", RARELY, options, line="fix") == "encrypted"


@pytest.mark.slow
@pytest.mark.parametrize("verb", ["status", "sync"])
def test_a_merged_line_stops_firing_until_there_is_new_work(hub, machines, verb):
    (laptop, desktop), user = machines, hub.user()
    for machine in machines:
        machine.env |= user.env
    user.queue().register("gpu")
    laptop.sh("git switch -qc fix; echo 1 >work; git add work; git commit -qm 1")
    (here := api(laptop)).send()
    here.add_schedule("nightly", RARELY, RunOptions(command=["true"], env="gpu"), line="fix")
    laptop.sh("git switch -q main; git merge -q --squash fix; git commit -qm squash; git push -q")
    here.sync(dry_run=True)
    assert here.schedule("nightly").merged == ()
    getattr(here, verb)()
    api(desktop).status()  # it has not fetched the merge
    assert fired(hub, user).history[0].note == "the line 'fix' is closed"
    laptop.sh("git switch -q fix; echo 2 >work")
    here.send()
    assert fired(hub, user).history[0].status == "queued"
    assert code_of(HubSchedules(user.store().hub).note_merged, "nightly", ["?"]) == "bad_request"


def test_status_asks_for_firings_while_it_looks_at_the_lines(hub, laptop, monkeypatch):
    laptop.env |= hub.user().env
    both, news = threading.Barrier(2, timeout=60), HubStore.news
    monkeypatch.setattr(HubSchedules, "all", lambda _: both.wait() * [])
    monkeypatch.setattr(HubStore, "news", lambda *given: (both.wait(), news(*given))[1])
    api(laptop).status()
    assert not both.broken


@pytest.mark.service
def test_two_hubs_on_postgresql_fire_each_schedule_once_through_a_kill(
    postgres, start_hub, tmp_path
):
    (key := tmp_path / "key").write_text(secrets.token_hex(32))
    shared = {"database_url": postgres.new_database(), "blob_url": f"file://{tmp_path}/blobs"}
    first, second = (start_hub("--schedule-key", key, **shared) for _ in range(2))
    user, names = first.user(), [f"s{number}" for number in range(100)]
    for name in names:
        post(user, body(name, environment_variables={"K": name}))

    def count(db, query):
        db.execute(select(func.pg_stat_clear_snapshot()))
        return db.exec_driver_sql(f"SELECT count(*) FROM {query}").scalar_one()

    with first.database.writing() as db:
        # Halfway, one hub stops with its job made and its schedule not yet moved on.
        db.exec_driver_sql(
            "CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN"
            " IF (SELECT count(*) FROM jobs) = 50 THEN PERFORM pg_advisory_xact_lock(1); END IF;"
            " RETURN NEW; END $$;"
            "CREATE TRIGGER stall BEFORE UPDATE ON jobs FOR EACH ROW EXECUTE FUNCTION stall()"
        )
    with first.database.writing() as db:
        db.execute(select(func.pg_advisory_xact_lock(1)))
        make_due(first, user)
        waiting = "pg_stat_activity WHERE wait_event_type = 'Lock' AND datname = current_database()"
        eventually(lambda: count(db, waiting) == 2, 120)
        assert count(db, "jobs") == 49
        first.kill()
        second.kill()  # one of them was in that transaction, and the other waiting for its turn
    first.start()
    second.start()
    kept = HubSchedules(user.at(second).store().hub)
    eventually(lambda: all(each.history for each in kept.all()), 120)
    jobs = {job.id: job.scheduled.schedule for job in user.store().sessions()}
    assert sorted(jobs.values()) == sorted(names)
    for schedule in kept.all():
        [firing] = schedule.history
        assert [jobs[job_id] for job_id in firing.job_ids] == [schedule.name]
    user.queue().register("gpu")
    claim = user.at(second).queue().claim("gpu", wait=0)
    assert claim.environment_variables == {"K": jobs[claim.session.id]}
