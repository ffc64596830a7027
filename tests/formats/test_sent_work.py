"""What a release wrote, every later one must open. Add samples here; never change one."""

from pathlib import Path

import pytest

from tests.schedules.steps import body
from tests.support.agents import AGENTS
from tests.support.hub import User
from tests.support.repos import Repo


def assert_is_the_sample(repo):
    assert repo.git("rev-parse", "HEAD") == "8afc78feb488b387d2005d04a0a146daacd7d096"
    assert repo.git("status", "--short", "--branch").splitlines() == [
        "## main",
        "UU a",
        "AM b",
        " A intent",
        " m lib",
        "?? link",
        "?? u.txt",
    ]
    files = repo.files()
    assert (files["u.txt"][1], files["link"]) == (b"crlf\r\n", "a")
    assert (repo.read("b"), repo.read("lib/f")) == ("staged\nunstaged\n", "lib\nedit\n")
    assert repo.git("log", "-1", "--format=%s", "MERGE_HEAD") == "side"


def assert_store_works(here):
    """It lists and resumes what the release sent, loses nothing to gc, and takes new work."""
    [session] = here.json("teleport", "list")
    assert session["title"] == "a paused merge"
    assert here.json("teleport", "gc")["files"] == 0
    here.teleport("resume", "--into", "new")
    assert_is_the_sample(new := Repo(here.path / "new", here.env))
    later = new.json("teleport", "send")["id"]
    assert {each["id"] for each in here.json("teleport", "list")} == {later, session["id"]}


@pytest.mark.samples("*.seed")
def test_a_released_seed_restores(tmp_path, sample):
    Repo(tmp_path).seed("verify", sample)
    Repo(tmp_path).seed("restore", sample, "new")
    assert_is_the_sample(Repo(tmp_path / "new"))


@pytest.mark.samples("store-*")
def test_a_released_directory_store_works(unpacked):
    assert_store_works(unpacked)


@pytest.mark.samples("encrypted-*")
def test_a_released_encrypted_directory_store_works(unpacked):
    unpacked.git("config", "--global", "teleport.encrypt", "true")
    unpacked.env["GIT_TELEPORT_KEY_FILE"] = str(unpacked.path / "key")
    assert_store_works(unpacked)


@pytest.mark.samples("remote-*")
def test_a_released_git_remote_store_works(unpacked):
    unpacked.env["GIT_TELEPORT_STORE"] = f"remote:{unpacked.path}/store.git"
    unpacked.env["GIT_TELEPORT_KEY_FILE"] = str(unpacked.path / "key")
    assert_store_works(unpacked)


@pytest.mark.samples("handover-*")
def test_a_released_handover_opens_with_its_plan_and_memory(unpacked):
    sent = unpacked.git("ls-remote", "store.git", "*/sessions/*")[-8:]
    options = ("--store", "remote:./store.git", "--identity", "key", "--into", "new")
    memos = unpacked.json("teleport", "resume", sent, *options)["transcript"]["memory"]
    assert_is_the_sample(Repo(unpacked.path / "new"))
    assert [Path(each["path"]).read_text() for each in memos] == ["- naïve\n", "1. merge\n"]


@pytest.mark.samples("hub-*")
@pytest.mark.slow
def test_a_released_hub_keeps_its_tokens_sessions_and_shares(unpacked, start_hub):
    store = {"GIT_TELEPORT_STORE": start_hub(data=unpacked.path / "hub").url}
    ann, bob = (
        Repo(unpacked.path, store | {"GIT_TELEPORT_TOKEN": unpacked.read(f"{name}.token").strip()})
        for name in ("ann", "bob")
    )
    [session] = ann.json("teleport", "list")
    for text, found in ((session["title"].upper(), [session["id"]]), ("nothing like it", [])):
        listed = bob.json("teleport", "list", "--all", "--search", text, "--state", "sent")
        assert [each["id"] for each in listed] == found
    owner = User("ann", ann.env["GIT_TELEPORT_TOKEN"], store["GIT_TELEPORT_STORE"])
    [tip] = owner.request("GET", "/v1/sessions?open=true").json()["data"]
    assert tip["id"] == session["id"]
    bob.teleport("resume", session["id"], "--into", "shared")
    assert_is_the_sample(Repo(unpacked.path / "shared"))
    assert_store_works(ann)
    ann_online = User("ann", ann.env["GIT_TELEPORT_TOKEN"], store["GIT_TELEPORT_STORE"])
    assert ann_online.request("POST", "/v1/schedules", json=body()).ok
    assert ann_online.request("POST", "/v1/schedules/nightly/run").json()["history"]


@pytest.mark.samples("conversations-*")
@pytest.mark.parametrize("agent", AGENTS)
def test_a_released_conversation_is_shown_and_installed(unpacked, agent):
    [sent] = [each["id"] for each in unpacked.json("teleport", "list") if each["title"] == agent]
    said = ["why the naïve merge?", "it was quicker"]
    shown = unpacked.teleport("show", "--transcript", sent).stdout
    resumed = unpacked.json("teleport", "resume", sent, "--into", "new")
    assert_is_the_sample(Repo(unpacked.path / "new"))
    transcript = Path(resumed["transcript"]["path"])
    assert all(words in shown and words in transcript.read_text() for words in said)
    assert transcript.read_text().count('"call_1"') == 2  # the waiting call has been answered
    if agent == "claude":
        assert (
            transcript.with_suffix("") / "tool-results/long.txt"
        ).read_text() == "saved output\n"
