"""The makers' own programs, each in a network namespace with only a mock model in it."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from git_teleport.agents.base import NO_RESULT
from git_teleport.agents.choose import BUILT_IN
from tests.support.agents import confined, read_records

pytestmark = pytest.mark.service
TOKEN = "ghp_" + "a1B2c3" * 6


class Program:
    def __init__(self, name, tmp_path):
        self.agent = BUILT_IN[name]
        self.path, self.model = confined(name, tmp_path / "bin", tmp_path)

    def start(self, machine, command):
        subprocess.run(["git", "init", "-q", machine.enter()], check=True)
        return subprocess.run(
            command,
            cwd=machine.directory,
            env=os.environ | {"PATH": self.path},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=100,
        )

    def run(self, machine, prompt, *replies, status=0, **options):
        self.model.will(*replies)
        result = self.start(machine, self.agent.command(prompt, **options))
        assert result.returncode == status, result.stdout
        report = self.agent.report()
        report.shown = [text for line in result.stdout.splitlines() for text in report.feed(line)]
        return report

    def assert_model_saw(self, *texts):
        request = self.model.last_turn()
        history = json.dumps(request.get("messages") or request["input"])
        position = 0
        for text in texts:
            assert text in history[position:]
            position = history.index(text, position)
        return history


@pytest.fixture
def program(name, tmp_path):
    return Program(name, tmp_path)


def test_job_goes_there_and_back(program, here, there):
    first = program.run(here, "--first $(question)", {"run": "echo one >a"}, "First answer.")
    assert (here.directory / "a").read_text() == "one\n"
    assert (first.summary, first.failed) == ("First answer.", False)
    assert any(line.startswith("> ") and "echo one >a" in line for line in first.shown)

    arrived = there.install(here.pack(), left_behind=[".env"])
    assert arrived.conversation_id == first.conversation_id
    replies = {"run": "echo two >b"}, "Second answer."
    second = program.run(there, "second", *replies, resume=first.conversation_id, model="other")
    assert (there.directory / "b").read_text() == "two\n"
    assert second.conversation_id == first.conversation_id
    assert program.model.last_turn()["model"] == "other"
    earlier = ["--first $(question)", "echo one >a", "First answer.", str(there.directory), ".env"]
    program.assert_model_saw(*earlier, "second")

    back = here.install(there.pack())
    assert back.outcome == "extended"
    program.run(here, "third", resume=back.conversation_id)
    program.assert_model_saw(*earlier, "Second answer.", "[git-teleport]", "third")


def test_both_conversations_can_be_continued(program, here, there):
    original = program.run(here, "shared start").conversation_id
    there.install(here.pack())
    program.run(there, "only there", resume=original)
    program.run(here, "only here", resume=original)
    beside = here.install(there.pack())
    assert beside.outcome == "both"

    report = program.run(here, "go on", resume=beside.conversation_id)
    assert "only here" not in program.assert_model_saw("shared start", "only there", "go on")
    assert report.conversation_id == beside.conversation_id
    assert here.pack().conversation_id == beside.conversation_id
    program.run(here, "go on", resume=original)
    assert "only there" not in program.assert_model_saw("shared start", "only here", "go on")


def test_interrupted_and_redacted_conversation_resumes(program, name, here, there):
    talk = here.talk(name).user(f"use {TOKEN}")
    if name == "claude":
        talk.thinking("signed thought")
    talk.assistant("Will do.").call("call_1", "sleep 100")
    with open(talk.path, "a") as file:
        file.write('{"half":"writ')
    program.run(there, "update", resume=there.install(here.pack(redact=True)).conversation_id)
    seen = program.assert_model_saw("ghp_REDACTED", "Will do.", "sleep 100", NO_RESULT, "update")
    assert TOKEN not in seen
    assert "signed thought" not in seen


def test_permissions_are_not_inherited(program, name, here, there):
    wide = {"claude": "acceptEdits", "codex": "danger-full-access"}[name]
    program.run(here, "start", mode=wide)
    arrived = there.install(here.pack())
    without_a_mode = {"claude": ["-p", "--resume"], "codex": ["exec", "resume"]}[name]
    program.model.will({"run": "echo x >x"})
    command = [name, *without_a_mode, arrived.conversation_id, "write"]
    assert not program.start(there, command).returncode
    program.assert_model_saw("start", "write", "echo x >x")
    assert not [*here.directory.glob("x"), *there.directory.glob("x")]


def test_refused_request_is_reported(program, here):
    error = {"error": {"type": "invalid_request_error", "message": "no such thing"}}
    report = program.run(here, "-", *[{"status": 400, "body": error}] * 50, status=1)
    assert report.failed
    assert "no such thing" in report.summary


def test_long_and_unusual_directory(program, here, there):
    there.directory = there.directory / ("é🎉 " * 20) / ("x" * 150)
    there.directory.mkdir(parents=True)
    first = program.run(here, "early words")
    arrived = there.install(here.pack())
    program.run(there, "later words", resume=first.conversation_id)
    program.assert_model_saw("early words", "later words")
    assert b"later words" in arrived.path.read_bytes()
    program.run(there, "a new one")
    assert there.pack().conversation_id != first.conversation_id


@pytest.mark.parametrize("name", ["codex"])
def test_codex_fork_brings_what_it_was_forked_from(program, here, there):
    parent = program.run(here, "in the parent").conversation_id
    assert not program.start(here, ["codex", "exec", "fork", parent, "in the fork"]).returncode
    packed = here.pack()
    assert packed.conversation_id != parent
    program.run(there, "go on", resume=there.install(packed).conversation_id)
    program.assert_model_saw("in the parent", "in the fork", "go on")
    program.run(here, "meanwhile", resume=packed.conversation_id)
    program.run(here, "last", resume=here.install(there.pack()).conversation_id)
    assert "meanwhile" not in program.assert_model_saw("in the parent", "go on", "last")


@pytest.mark.parametrize("name", ["claude"])
@pytest.mark.parametrize("is_own", [True, False])
def test_claude_finds_its_plan_and_only_its_owners_memory(program, here, there, is_own):
    def named(pattern):
        """The path that the program gave the model last."""
        return Path(re.findall(rf"/[\w/.-]+/{pattern}", json.dumps(program.model.last_turn()))[-1])

    first = program.run(here, "plan it", mode="plan")
    plan, index = named(r"plans/[\w-]+\.md"), named("memory/") / "MEMORY.md"
    for path, text in ((plan, "step one\n"), (index, "- the build needs zig\n")):
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
    arrived = there.install(here.pack(memory=True), is_own=is_own)

    for mode in ("default", "plan"):
        program.run(there, "go on", resume=first.conversation_id, mode=mode)
    attached = (record.get("attachment", {}) for record in read_records(arrived.path))
    *_, found = (each for each in attached if each.get("type") == "plan_mode")
    assert found["planExists"]
    assert Path(found["planFilePath"]) == there.home / plan.relative_to(here.home)
    program.run(there, "a new conversation")
    assert ("needs zig" in json.dumps(program.model.last_turn())) == is_own
