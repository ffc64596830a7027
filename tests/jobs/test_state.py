"""This machine and the store come to agree about a job, and `gc` takes only what both can spare."""

import os
import shutil
from pathlib import Path

import pytest

from git_teleport.environments import kinds
from git_teleport.jobs import supervisor
from git_teleport.jobs.state import JobState, all_jobs
from git_teleport.seed.restore.journal import KEPT_RECORDS
from tests.jobs.contract import run, started
from tests.support.hub import HubProcess, eventually
from tests.support.machines import api
from tests.support.repos import Repo, sealed_environment

pytestmark = pytest.mark.slow


@pytest.fixture
def elsewhere(laptop, desktop, tmp_path):
    laptop.env["GIT_TELEPORT_STORE"] = str(tmp_path / "store")
    desktop.env = sealed_environment(tmp_path / "elsewhere", os.environ["PATH"]) | laptop.env
    return desktop


@pytest.mark.parametrize("away_at_launch", [False, True])
def test_a_job_that_ends_while_the_store_is_away_shows_as_ended(
    laptop, desktop, tmp_path, away_at_launch
):
    laptop.git("config", "teleport.retries", "0")
    laptop.write("a", "sent\n")
    with HubProcess(tmp_path / "hub") as hub:
        laptop.env = desktop.env = hub.user().env
        if away_at_launch:
            hub.stop()
        job = started(laptop, f"echo; until [ -e {tmp_path}/go ]; do sleep .05; done; echo x >new")
        hub.stop()
        (tmp_path / "go").touch()
        assert "store" in laptop.json("teleport", "wait", job["id"])["warnings"][0]
        hub.start()
        assert [each["status"] for each in laptop.json("teleport", "list")] == ["completed"]
        desktop.teleport("resume", job["id"])
    assert desktop.read("a") + desktop.read("new") == "sent\nx\n"


def test_a_hub_that_is_away_holds_a_job_up_for_one_retry(laptop, tmp_path):
    laptop.git("config", "teleport.retryDelay", "0.01s")
    with HubProcess(tmp_path / "hub") as hub:
        laptop.env = hub.user().env
    assert laptop.teleport("run", "true").stderr.count("trying again") == 1


def test_a_job_is_recorded_while_it_runs_once_the_store_is_back(laptop, elsewhere, tmp_path):
    laptop.teleport("send")
    (tmp_path / "store").rename(tmp_path / "unmounted")
    job = started(laptop, "echo; sleep 300")
    (tmp_path / "unmounted").rename(tmp_path / "store")
    eventually(lambda: job["id"] in elsewhere.teleport("list").stdout)
    laptop.teleport("cancel", job["id"])


def test_a_result_too_large_for_the_store_still_ends_the_session(laptop, tmp_path):
    with HubProcess(tmp_path / "hub", "--quota", "100K") as hub:
        laptop.env = hub.user().env
        job = run(laptop, "head -c 200000 /dev/urandom >big")
        shown = laptop.json("teleport", "show", job["id"])
    assert shown["status"] == "completed" and "only in" in shown["metadata"]["result"]["notes"][0]
    assert laptop.git("cat-file", "-s", f"{job['branch']}:big") == "200000"


def test_a_local_job_of_another_machine_is_named_as_out_of_reach(laptop, elsewhere):
    job = started(laptop, "echo; sleep 300")
    assert elsewhere.error("teleport", "cancel", job["id"])["code"] == "job_running"
    laptop.teleport("cancel", job["id"])
    assert "is not here" in elsewhere.teleport("logs", job["id"]).stderr


def test_wait_lands_in_a_checkout_that_has_moved(laptop, tmp_path):
    job = run(laptop, "echo x >new", "-b")
    eventually(lambda: laptop.json("teleport", "inbox", "--peek"))
    moved = Repo(laptop.path.rename(tmp_path / "moved"))
    assert moved.git("show", moved.json("teleport", "wait", job["id"])["branch"] + ":new") == "x"


def test_a_supervisor_gives_up_only_after_failures_in_a_row(monkeypatch):
    (job := JobState("abcdefgh")).path.mkdir(parents=True)
    job.unsettle()
    is_reached = [False, True, False, True, False, False, True]

    def attempt(job, descriptors):
        if is_reached.pop(0):
            job.caught_up.touch()

    monkeypatch.setattr(supervisor, "_RETRY_DELAYS", (0, 0))
    monkeypatch.setattr(supervisor, "_attempt", attempt)
    supervisor._keep_trying(job)
    assert is_reached == [True]


def test_one_damaged_job_hides_no_other_and_is_named(laptop):
    bad, good = (run(laptop, "true", "-b") for _ in range(2))
    eventually(lambda: all(job.has_ended for job in all_jobs()))
    Path(bad["output_file"]).with_name("launch").write_text("{")
    told = laptop.teleport("inbox")
    assert good["id"] in told.stdout and bad["id"] in told.stderr
    laptop.teleport("rm", bad["id"])


def test_gc_keeps_a_result_until_it_is_on_a_branch(laptop, elsewhere):
    job = run(laptop, "echo x >new", "-b")
    eventually(lambda: laptop.json("teleport", "inbox", "--peek"))
    for step, machine in (("list", laptop), ("list", elsewhere), ("inbox", laptop)):
        machine.teleport(step)
        done = machine.json("teleport", "gc", "--older-than=0s")
        assert (done["deleted"], [each["name"] for each in done["kept"]]) == ([], [job["id"]])
    laptop.teleport("pull", job["id"])
    assert laptop.json("teleport", "gc", "--older-than=0s")["deleted"] == [job["id"]]
    assert all_jobs() == []


@pytest.mark.parametrize("option", ["--no-branch", "--artifact=weights"])
def test_gc_keeps_what_no_branch_holds_until_it_is_applied(laptop, option):
    laptop.write(".gitignore", "weights\n")
    job = run(laptop, "echo x | tee new weights", option)
    [kept] = laptop.json("teleport", "gc", "--older-than=0s")["kept"]
    assert f"pull --apply {job['id']}" in kept["reason"]
    laptop.teleport("pull", "--apply", job["id"])
    assert laptop.json("teleport", "gc", "--older-than=0s")["deleted"] == [job["id"]]


@pytest.mark.parametrize("is_redone", [False, True])
def test_gc_keeps_a_result_whose_applying_was_undone_however_long_ago(laptop, is_redone):
    here = api(laptop)
    job = here.job(run(laptop, "echo x >new", "--no-branch")["id"])
    job.pull(apply=True), job.pull(apply=True)
    for _ in range(1 + is_redone):
        here.undo()
    assert (laptop.path / "new").exists() == is_redone
    other = here.job(run(laptop, "echo x >other", "--no-branch")["id"])
    for _ in range(KEPT_RECORDS + 1):
        other.pull(apply=True)
        (laptop.path / "other").unlink()
    assert (job.id in here.gc(0).deleted) == is_redone


@pytest.mark.parametrize(
    "steps", [["1", "--drop 1"], ["2"], ["2", "1"], ["1", "3"], ["1", "1", "1"], ["2", "2"]]
)
def test_gc_keeps_the_results_that_undo_has_taken_out_of_the_work_tree(laptop, steps):
    ids = {name: run(laptop, f"echo x >{name}", "--no-branch")["id"] for name in ("one", "two")}
    for job_id in ids.values():
        api(laptop).job(job_id).pull(apply=True)
    for step in steps:
        laptop.teleport("undo", *step.split())
    in_tree = {job_id for name, job_id in ids.items() if (laptop.path / name).exists()}
    assert set(api(laptop).gc(0).deleted) == in_tree


def test_changes_that_are_on_no_branch_are_not_called_none(laptop):
    ids = [run(laptop, script, "--no-branch", "-b")["id"] for script in ("echo x >new", "true")]
    eventually(lambda: len(api(laptop).inbox(peek=True)) == 2)
    assert laptop.teleport("status").stdout.count("no changes") == 1
    for form in (("--peek", "--format=agent"), ()):
        told = laptop.teleport("inbox", *form).stdout
        assert [f"pull --apply {job_id}" in told for job_id in ids] == [True, False]


def test_rm_says_so_when_it_cannot_stop_the_job(laptop, elsewhere):
    job = started(laptop, "echo; sleep 300")
    assert "may go on" in elsewhere.teleport("rm", "--force", job["id"]).stderr
    laptop.teleport("cancel", job["id"])


def test_gc_frees_a_job_whose_session_went_from_another_machine(laptop, elsewhere):
    elsewhere.teleport("rm", run(laptop, "echo x >new")["id"])
    laptop.teleport("gc")
    assert len(all_jobs()) == 1
    laptop.teleport("gc", "--older-than=0s")
    assert all_jobs() == []


def test_one_repositorys_expiry_reaches_no_other(laptop, origin, tmp_path):
    shutil.copytree(origin, tmp_path / "same-template.git")
    other = Repo.clone(tmp_path / "same-template.git", tmp_path / "other")
    kept = laptop.json("teleport", "send")["id"]
    own = other.json("teleport", "send")["id"]
    other.git("config", "teleport.expire", "0s")
    assert other.json("teleport", "gc", "--all")["deleted"] == []
    assert other.json("teleport", "gc")["deleted"] == [own]
    assert other.json("teleport", "gc", "--all", "--older-than=0s")["deleted"] == [kept]


def test_gc_deletes_an_idle_checkout_with_ignored_files_only_by_force(laptop, desktop, home):
    laptop.write(".gitignore", "weights\n")
    run(laptop, "touch weights")
    run(desktop, "true")
    for idle in home.glob(".cache/git-teleport/checkouts/*/1/idle"):
        os.utime(idle, (0, 0))
    [kept] = laptop.json("teleport", "gc")["kept"]
    assert list(home.glob(".cache/**/checkout")) == [Path(kept["name"])]
    laptop.teleport("gc", "--force")
    assert list(home.glob(".cache/**/checkout")) == []


NEW_KIND = """
from git_teleport.environments.definition import EnvironmentSetting
from git_teleport.environments.hosted import HostedEnvironment
from git_teleport.environments.shell import Here

class NiceEnvironment(HostedEnvironment):
    summary = "Run jobs here, at a lower priority."
    settings = (EnvironmentSetting("niceness", "N", "By how much.", is_per_job=True),)

    def __init__(self, definition):
        super().__init__(definition)
        self.shell, prefix = Here(), ["nice", "-n", definition.get("niceness")]
        self.shell.host_command = lambda **how: [*prefix, *Here().host_command(**how)]
"""


def test_a_new_kind_of_environment_takes_one_module_and_one_line(laptop, tmp_path):
    source = Path(kinds.__file__).parents[1]
    copy = Path(shutil.copytree(source, tmp_path / "lib/git_teleport")) / "environments"
    (copy / "nice.py").write_text(NEW_KIND)
    listed = (
        (copy / "kinds.py").read_text().replace("KINDS = {", 'KINDS = {"nice": "NiceEnvironment",')
    )
    (copy / "kinds.py").write_text(listed)
    laptop.env["PYTHONPATH"] = str(tmp_path / "lib")
    laptop.teleport("env", "add", "--nice", "--niceness=3", "slow")
    levels = [
        run(laptop, "nice", "--env=slow", *more)["summary"] for more in ([], ["--niceness=5"])
    ]
    assert [int(level) - os.nice(0) for level in levels] == [3, 5]
