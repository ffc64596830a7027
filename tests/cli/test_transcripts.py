"""A conversation travelling with the work, through the commands."""

import json

import pytest

from tests.support.agents import ClaudeTranscript, CodexTranscript, stand_ins
from tests.support.repos import sealed_environment
from tests.support.seeds import TOKEN


@pytest.fixture
def elsewhere(desktop, home, tmp_path):
    """`desktop`, with a home of its own and the same store."""
    (tmp_path / "agents").mkdir()
    desktop.env = sealed_environment(tmp_path / "other-home", stand_ins(tmp_path / "agents"))
    desktop.env["GIT_TELEPORT_STORE"] = str(home / ".local/share/git-teleport/store")
    return desktop


@pytest.mark.slow
@pytest.mark.parametrize("kind", [ClaudeTranscript, CodexTranscript])
def test_it_arrives_with_every_byte_and_can_be_launched(laptop, elsewhere, tmp_path, kind):
    transcript = kind(laptop.path).exchange("the question", "the answer")
    laptop.write(".env", "stays")
    assert (
        "transcript"
        not in laptop.json("teleport", "show", laptop.json("teleport", "send")["id"])["metadata"]
    )
    session = laptop.json("teleport", "send", "--transcript", "auto")["id"]
    assert "the answer" in elsewhere.teleport("show", "--transcript", session).stdout
    installed = elsewhere.json("teleport", "resume", "--launch", session)["transcript"]
    with open(installed["path"], "rb") as file:
        arrived = file.read()
    assert installed["path"].startswith(elsewhere.env["HOME"])
    assert arrived.startswith(transcript.path.read_bytes()) and b".env" in arrived
    assert transcript.id in json.loads((tmp_path / "agents/calls.jsonl").read_text())


def test_a_refused_resume_installs_nothing(laptop, elsewhere, tmp_path):
    ClaudeTranscript(laptop.path).exchange("question", "answer")
    laptop.write("a", "theirs")
    laptop.teleport("send", "--transcript", "claude")
    elsewhere.write("a", "mine")
    assert elsewhere.error("teleport", "resume")["code"] == "dirty"
    assert not (tmp_path / "other-home/.claude").exists()


def test_a_secret_in_it_stops_the_send_until_it_is_redacted(laptop):
    ClaudeTranscript(laptop.path).exchange(f"use {TOKEN}", "done")
    assert laptop.error("teleport", "send", "--transcript=auto")["code"] == "secret_in_transcript"
    assert laptop.json("teleport", "list") == []
    session = laptop.json("teleport", "send", "--transcript=auto", "--redact")["id"]
    shown = laptop.teleport("show", "--transcript", session).stdout
    assert "done" in shown and TOKEN not in shown
