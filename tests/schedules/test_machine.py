"""Schedules that this machine's service fires."""

import json
import os
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from git_teleport import RunOptions
from git_teleport.jobs.schedules import local
from git_teleport.jobs.schedules.clock import ScheduleClock
from git_teleport.session import record
from tests.hub.steps import code_of
from tests.integration.test_completion import offered
from tests.schedules.steps import RARELY, make_due_here
from tests.support.hub import eventually
from tests.support.machines import api
from tests.support.repos import Repo
from tests.support.service import Watching, service_process


def tick(repo):
    events = []
    api(repo).watch(events.append, all=True, once=True)
    return events


@pytest.mark.slow
def test_the_verbs_say_what_will_happen(laptop):
    def schedule(verb, *arguments):
        return json.loads(laptop.teleport("schedule", verb, "--json", *arguments).stdout)

    add = ("schedule", "add", "--cron", RARELY)
    assert "Would add" in laptop.teleport(*add, "-n", "nightly", "true").stdout
    assert schedule("list") == []
    assert laptop.teleport(*add, "--", "true", check=False).returncode == 129
    added = laptop.teleport(*add, "nightly", "--fresh", "ls", "-v", "-n", env={"TZ": "Asia/Tokyo"})
    assert "00:00 JST (Asia/Tokyo)" in added.stdout and "no service is running" in added.stderr
    assert "no service is running" in laptop.teleport("schedule", "list").stderr
    assert "no service is running" in laptop.teleport("doctor", check=False).stdout
    shown = schedule("show", "nightly")
    context = shown["jobs"][0]["session_context"]
    assert (context["command"], context["fresh"], shown["served"]) == (
        ["ls", "-v", "-n"],
        True,
        False,
    )
    assert "nightly" in offered(laptop, "git teleport schedule pause n")
    assert schedule("pause", "nightly")["next_at"] is None
    job_id = schedule("run", "nightly")["id"]
    assert api(laptop).job(job_id).wait().status == "completed"
    assert schedule("resume", "nightly")["next_at"] == shown["next_at"]
    assert f"completed  {job_id}" in laptop.teleport("schedule", "show", "nightly").stdout
    (local.folder() / "nightly.json").write_text("{")
    assert "cannot be read" in laptop.teleport("schedule", "list").stdout
    assert code_of(api(laptop).run_schedule, "nightly") == "bad_job"
    assert (schedule("remove", "nightly"), schedule("list")) == ({"removed": "nightly"}, [])


def test_what_no_firing_could_do_is_refused(laptop, repo):
    def refusal(name="x", where=laptop, line=None, **options):
        options = RunOptions(command=["true"], **options)
        return code_of(api(where).add_schedule, name, RARELY, options, line=line)

    api(laptop).add_schedule("taken", RARELY, RunOptions(command=["true"]))
    assert (refusal("taken"), refusal("../x")) == ("name_taken", "bad_name")
    assert refusal(input=True) == refusal(revision="main", line="main") == "usage"
    assert (refusal(revision="absent"), refusal(where=repo)) == ("bad_revision", "no_remote")
    assert refusal(env="absent") == "unknown_environment"
    assert refusal(secrets={"K": "v"}) == "no_keyring"
    assert [each.name for each in api(laptop).schedules()] == ["taken"]
    assert code_of(api(laptop).pause_schedule, "x") == "not_found"


@pytest.mark.slow
def test_racing_services_fire_once_on_the_remotes_branch_and_touch_nothing(laptop, desktop):
    options = RunOptions(command=["sh", "-c", "echo $N | cat b - >copy"], matrix=["N=1,2"])
    api(laptop).add_schedule("nightly", RARELY, options)
    desktop.sh("echo pushed later >b; git commit -qam later; git push -q")
    laptop.make_wip()
    before = laptop.private_state()
    make_due_here("nightly")
    with ThreadPoolExecutor() as pool:
        fired = [event.id for events in pool.map(tick, [laptop] * 3) for event in events]
    assert len(fired) == 2 and tick(laptop) == []
    for job_id in fired:
        api(laptop).job(job_id).await_end()
    assert laptop.private_state() == before
    assert {each.id for each in api(laptop).inbox()} == set(fired)
    for number, job_id in enumerate(fired, 1):
        assert api(laptop).job(job_id).pull().branch == f"teleport/nightly-{number}-{job_id}"
        copy = laptop.git("show", f"teleport/nightly-{number}-{job_id}:copy")
        assert copy == f"pushed later\n{number}"
    assert code_of(api(laptop).job) == "not_found"  # "the latest job" is the user's own


@pytest.mark.slow
def test_a_submodule_that_the_remotes_branch_has_moved_is_fetched(laptop, desktop, tmp_path):
    lib = tmp_path / "lib"
    for machine in (laptop, desktop):
        machine.git("config", "--global", "protocol.file.allow", "always")
    laptop.sh(f"git init -q {lib}; cd {lib}; echo 1 >v; git add v; git commit -qm 1")
    laptop.sh(f"git submodule -q add {lib} lib; git commit -qm lib; git push -q")
    api(laptop).add_schedule("nightly", RARELY, RunOptions(command=["cat", "lib/v"]))
    desktop.sh(f"cd {lib}; echo 2 >v; git commit -qam 2")
    desktop.sh("git pull -q; git submodule update --init --remote; git commit -qam 2; git push -q")
    before = laptop.private_state(), laptop.git("-C", "lib", "show-ref", "--head")
    [job] = api(laptop).run_schedule("nightly")
    assert job.logs(follow=True) == "2\n"
    assert (laptop.private_state(), laptop.git("-C", "lib", "show-ref", "--head")) == before


@pytest.mark.slow
def test_the_service_runs_a_lines_sent_work_from_an_encrypted_store(laptop, desktop, tmp_path):
    for machine in (laptop, desktop):
        machine.env["GIT_TELEPORT_KEY_FILE"] = str(tmp_path / "key")
    laptop.sh("git teleport key create; git config --global teleport.encrypt true")
    here = api(laptop)
    here.add_schedule("nightly", RARELY, RunOptions(command=["cat", "work"]), line="fix")
    desktop.sh("git switch -qc fix; echo 1 >work; git add work; git commit -qm 1; echo 2 >>work")
    api(desktop).send()
    before = laptop.private_state()
    with Watching(laptop, all=True) as service:
        eventually(lambda: here.schedule("nightly").served)
        make_due_here("nightly")
        job = here.job(service.wait_for("fired").id)
        eventually(lambda: local.find("nightly").schedule.history[0].status == "completed")
    assert job.logs() == here.rerun(job.id).logs(follow=True) == "1\n2\n"
    assert laptop.private_state() == before
    desktop.sh("git commit -qam 2; git push -q origin fix:main")
    laptop.git("fetch", "-q")
    assert code_of(here.run_schedule, "nightly") == "no_work"  # it has been merged


@pytest.mark.slow
@pytest.mark.parametrize("is_listed", [True, False])
def test_included_files_stay_off_the_branch_when_parked_edits_are_sent_again(
    laptop, desktop, origin, monkeypatch, is_listed
):
    desktop.sh("git switch -qc fix; echo local.ini >>.git/info/exclude")
    desktop.sh("echo private >local.ini; echo A=1 >.env; echo draft >work")
    with monkeypatch.context() as patch:
        if not is_listed:  # as 0.3.0 sent it
            patch.setattr(record, "with_withheld", lambda work, _: work)
        first = api(desktop).send(include=["local.ini", ".env"])
    (here := api(laptop)).sync()
    laptop.sh("git switch -q fix; echo 1 >new; git add new; git commit -qm 1; git switch -q main")
    here.sync()  # which puts the parked edits on that commit
    options = RunOptions(command=["sh", "-c", "cat new local.ini .env; cp work copy"], push=True)
    here.add_schedule("nightly", RARELY, options, line="fix")
    [job] = here.run_schedule("nightly")
    assert job.logs(follow=True) == "1\nprivate\nA=1\n"
    assert job.state.spec().session.parent_id != first.id
    ended = job.wait()
    for repository in (".", origin):
        committed = laptop.git("-C", repository, "log", "--branches", "--name-only").split()
        assert ("copy" in committed) == is_listed and not {"local.ini", ".env"} & {*committed}
    assert is_listed or "it has no branch" in ended.notes[0]
    assert api(desktop).job(job.id).pull(apply=True).applied == ["copy"]


@pytest.mark.slow
def test_a_service_that_is_killed_while_it_fires_does_not_fire_again(laptop, tmp_path):
    api(laptop).add_schedule("nightly", RARELY, RunOptions(command=["true"]))
    laptop.git("config", "remote.origin.uploadPack", f"touch {tmp_path}/asked; sleep 300; :")
    make_due_here("nightly")
    with service_process(laptop) as service:
        eventually((tmp_path / "asked").exists, 90)
        os.killpg(service.pid, signal.SIGKILL)
    laptop.git("config", "--unset", "remote.origin.uploadPack")
    assert [each.event for each in tick(laptop) + tick(laptop)] == ["problem"]
    assert [each.reason for each in api(laptop).inbox()] == ["interrupted"]
    assert api(laptop).sessions() == []


@pytest.mark.slow
@pytest.mark.parametrize("change", ["moved", "work tree removed", "both", "copied and deleted"])
def test_it_follows_its_repository(laptop, tmp_path, change):
    laptop.sh("git worktree add -q ../linked")
    added_in = laptop.path if change in ("moved", "copied and deleted") else tmp_path / "linked"
    laptop.teleport("schedule", "add", "nightly", "--cron", RARELY, "cat", "b", cwd=added_in)
    expected, home = laptop.read("b"), laptop.path
    laptop.git("worktree", "remove", "../linked")
    if change == "copied and deleted":  # which may be anybody's backup
        shutil.copytree(laptop.path, home := tmp_path / "copy")
        shutil.rmtree(laptop.path)
    elif change != "work tree removed":
        home = laptop.path.rename(tmp_path / "renamed")
    if change == "both":
        Repo.init(laptop.path)  # another takes its place
    here = api(Repo(home, laptop.env))
    if change == "copied and deleted":
        assert code_of(here.run_schedule, "nightly") == "repository_missing"
    else:
        assert here.run_schedule("nightly")[0].logs(follow=True) == expected
        assert here.schedule("nightly").directory == str(home)


def test_a_remote_that_stays_away_pauses_it_with_a_notification(laptop, origin, tmp_path):
    laptop.git("config", "teleport.notifyCommand", f"echo $GIT_TELEPORT_TITLE >>{tmp_path}/told")
    api(laptop).add_schedule("nightly", RARELY, RunOptions(command=["true"]))
    origin.rename(tmp_path / "elsewhere")
    for _ in range(3):
        make_due_here("nightly")
        assert tick(laptop)[0].event == "problem"
    titles = [*["Schedule nightly did not run"] * 3, "Schedule nightly is paused"]
    assert (tmp_path / "told").read_text().splitlines() == titles
    last = api(laptop).schedule("nightly").history[0].job_ids[0]
    assert f"Schedule nightly is paused ({last})" in laptop.teleport("status").stdout
    assert "failed 3 times in a row" in laptop.teleport("show", last).stdout
    assert code_of(api(laptop).rerun, last) == "not_a_job"
    assert laptop.json("teleport", "show", last)["job"]["status"] == "failed"
    assert sorted(each.title for each in api(laptop).inbox()) == titles
    assert api(laptop).schedule("nightly").paused.reason == "repeated_failures"


def test_an_idle_service_reads_nothing_and_one_that_wakes_waits_for_the_network(
    laptop, monkeypatch
):
    api(laptop).add_schedule("nightly", RARELY, RunOptions(command=["true"]))
    events = []
    with ScheduleClock(events.append, events.append) as clock, monkeypatch.context() as patch:
        clock.tick()
        patch.setattr("threading.Thread", None)
        with monkeypatch.context() as idle:
            idle.setattr(local, "find", None)
            clock.tick()
        make_due_here("nightly")
        woken = time.time() + 8 * 3600
        patch.setattr("time.time", lambda: woken)
        clock.tick()
    assert events == [] and api(laptop).schedule("nightly").history == ()


@pytest.mark.service
def test_variables_are_in_the_keyring_and_nothing_runs_without_them(laptop, home, secret_service):
    laptop.env |= secret_service.env
    add = ("schedule", "add", "nightly", "--cron", RARELY, "-e", "K=write-only-value")
    laptop.teleport(*add, "sh", "-c", 'echo "${#K}"')
    make_due_here("nightly")
    job_id = laptop.json("teleport", "watch", "--all", "--once")["id"]
    assert api(laptop).job(job_id).logs(follow=True) == "16\n"
    assert laptop.run("grep", "-r", "write-only-value", home, check=False).stdout == ""
    laptop.run("keyring", "del", "git-teleport", local.find("nightly").keyring_entry)
    make_due_here("nightly")
    assert laptop.teleport("watch", "--all", "--once", check=False).returncode == 1
    assert api(laptop).schedule("nightly").paused.reason == "variables_lost"
    assert "without the old one's K" in laptop.teleport(*add[:5], "--replace", "true").stderr


@pytest.mark.slow
def test_an_agent_gets_its_prompt_at_each_firing(laptop, agent_path):
    laptop.env["PATH"] = agent_path
    api(laptop).add_schedule("tidy", RARELY, RunOptions(agent="claude", prompt="tidy up"))
    [job] = api(laptop).run_schedule("tidy")
    assert (job.wait().status, job.state.spec().prompt) == ("completed", "tidy up")


@pytest.mark.slow
def test_show_has_the_settings_and_a_matrix_is_not_named_by_one_job(laptop):
    add = ("schedule", "add", "nightly", "--cron", RARELY)
    options = ("--push", "--timeout=1h", "--var=X=1", "--artifact=r/*", "--matrix=N=0,1")
    laptop.teleport(*add, *options, "--", "sh", "-c", "exit $N")
    lines = laptop.teleport("schedule", "show", "nightly").stdout.splitlines()
    assert {" ".join(line.split()) for line in lines} > {
        "Branch: teleport/nightly-0-ID teleport/nightly-1-ID, pushed",
        "Timeout: 1h 0m", "Values: X=1", "Artifacts: 'r/*'",
    }  # fmt: skip
    for job in api(laptop).run_schedule("nightly"):
        job.wait()
    assert "failed (2 jobs)" in laptop.teleport("schedule", "list").stdout
    assert "for the repository '" in laptop.teleport(*add, "true", check=False).stderr
