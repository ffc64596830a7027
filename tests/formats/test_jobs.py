"""Jobs that a release ran, from its job folders and from its records in a store."""

import pytest

from git_teleport import disk
from tests.support.repos import Repo, sealed_environment

pytestmark = pytest.mark.samples("jobs-*")


@pytest.fixture
def ids(unpacked):
    listed = Repo(unpacked.path / "laptop").json("teleport", "list")
    return {each["title"].split()[0]: each["id"] for each in listed}


def test_its_job_folders_open(unpacked, ids):
    laptop = Repo(unpacked.path / "laptop")
    [unread] = laptop.json("teleport", "inbox")
    assert (unread["id"], unread["exit_code"], unread["branch"]) == (
        ids["unread"],
        3,
        "teleport/unread-7",
    )
    assert laptop.teleport("logs", ids["pulled"]).stdout == "first\n"
    spared = laptop.json("teleport", "gc", "--older-than=0s", "-n")["kept"]
    assert [each["name"] for each in spared] == [ids["unread"]]
    laptop.teleport("pull", "--apply", ids["unread"])
    assert (laptop.read("second"), laptop.read("a")) == ("7\n", "a\nedit\n")


@pytest.mark.samples("jobs-1.*")
def test_a_job_that_its_own_supervisor_still_follows_is_left_to_that(unpacked, ids, home):
    folder = home / ".local/share/git-teleport/jobs" / ids["unread"]
    for later in ("launch", "supervisor.lock", "ended"):
        (folder / later).unlink(missing_ok=True)
    laptop = Repo(unpacked.path / "laptop")
    with disk.locked(folder / "keeper.lock"):
        waited = laptop.error("teleport", "wait", "--timeout=1s", ids["unread"])
        assert waited["code"] == "job_running" and (folder / "ticket").exists()
        (folder / "ended").touch()
    assert laptop.json("teleport", "pull", ids["unread"])["exit_code"] == 3


@pytest.mark.slow
def test_its_records_open_on_another_machine(unpacked, ids, monkeypatch):
    desktop = Repo(unpacked.path / "desktop")
    monkeypatch.setenv("HOME", sealed_environment(unpacked.path / "elsewhere", "")["HOME"])
    context = desktop.json("teleport", "show", ids["unread"])["session_context"]
    assert (context["command"][0], context["matrix"]) == ("sh", {"N": "7"})
    desktop.git("config", "teleport-agent.noter.command", "sh -c 'echo \"$0\" >>notes' {prompt}")
    second = desktop.json("teleport", "say", ids["agent"], "turn two")
    assert desktop.git("show", f"{second['branch']}:notes") == "turn one\nturn two"
    desktop.teleport("resume", ids["pulled"])
    assert (desktop.read("first"), desktop.read("a")) == ("first\n", "a\nedit\n")
