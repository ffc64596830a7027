import json
import os
import subprocess

import pytest

from git_teleport.agents.choose import agent_named, configured_agent
from git_teleport.errors import Failure
from git_teleport.repo.config import Config
from tests.support.agents import stand_ins

AWKWARD = 'it\'s "$(touch x)"; {model} `y`\nsecond line'


def failure_code(action, *arguments, **options):
    with pytest.raises(Failure) as caught:
        action(*arguments, **options)
    return caught.value.code


def shown(report, *events):
    lines = (event if isinstance(event, bytes) else json.dumps(event).encode() for event in events)
    return [text for line in lines for text in report.feed(line + b"\n")]


def test_prompt_is_the_last_argument_and_a_mode_is_always_given(name):
    command = agent_named(name).command(f"--{AWKWARD}", resume="some-id")
    assert command[-2:] == ["--", f"--{AWKWARD}"]
    assert {"--permission-mode=acceptEdits", "--sandbox=workspace-write"} & set(command)


def test_codex_understands_claudes_names_for_modes():
    assert "--sandbox=read-only" in agent_named("codex").command("hello", mode="plan")


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"prompt": " \n"}, "bad_prompt"),
        ({"prompt": "a\0b"}, "bad_prompt"),
        ({"prompt": "é" * 70_000}, "bad_prompt"),
        ({"prompt": "\ud800"}, "bad_prompt"),
        ({"prompt": "hello", "mode": "anything"}, "bad_mode"),
        ({"prompt": "hello", "model": "--yolo"}, "bad_argument"),
        ({"prompt": "hello", "resume": "--last"}, "bad_argument"),
    ],
)
def test_bad_request_is_refused(name, options, code):
    assert failure_code(agent_named(name).command, **options) == code


def test_unknown_agent():
    assert failure_code(configured_agent, Config(b""), "other") == "unknown_agent"


def test_template_is_split_before_it_is_filled_in():
    template = "'my tool' --model {model} --mode={mode} --yes {prompt}"
    agent = configured_agent(Config(f"teleport-agent.mine.command\n{template}\0".encode()), "mine")
    assert agent.command(AWKWARD) == ["my tool", "--yes", AWKWARD]
    full = agent_named(agent.name, agent.template).command("-rf", model="m", mode="safe")
    assert full == ["my tool", "--model", "m", "--mode=safe", "--yes", " -rf"]


@pytest.mark.parametrize(
    "template", ["tool", "tool 'open {prompt}", "sh -c 'tool {prompt}'", "{prompt}", " "]
)
def test_bad_template(template):
    assert failure_code(agent_named, "mine", template) == "bad_config"


def test_mode_is_never_silently_dropped():
    agent = agent_named("mine", "tool {prompt}")
    assert failure_code(agent.command, "hello", mode="plan") == "bad_config"


def test_plain_output_is_made_safe():
    report = agent_named("mine", "tool {prompt}").report()
    assert shown(report, b"\x1b[2Jdone", b"") == ["\\x1b[2Jdone", ""]
    assert report.summary == "\\x1b[2Jdone"


def test_claude_progress():
    def message(kind, block, **fields):
        return {"type": kind, "message": {"content": [block]}} | fields

    report = agent_named("claude").report()
    assert shown(
        report,
        {"type": "system", "subtype": "init", "session_id": "../not-an-id"},
        message("assistant", {"type": "thinking", "thinking": "hm"}),
        message("assistant", {"type": "tool_use", "name": "Read", "input": {"file_path": "a"}}),
        message("user", {"type": "tool_result", "is_error": True, "content": "no\nfile"}),
        message("assistant", {"type": "text", "text": "aside"}, parent_tool_use_id="1"),
        b"from stderr",
        {"type": "new-kind"},
        message("assistant", {"type": "text", "text": "Two\nlines\x07"}),
        {"type": "result", "result": "Two\nlines\x07", "permission_denials": [{}]},
    ) == [
        "> Read: a",
        "  failed: no",
        "from stderr",
        "Two",
        "lines\\x07",
        "tool calls that the permission mode refused: 1",
    ]
    assert (report.summary, report.conversation_id) == ("Two\nlines\\x07", None)


def test_codex_progress():
    def item(stage, kind, **fields):
        return {"type": f"item.{stage}", "item": {"type": kind} | fields}

    report = agent_named("codex").report()
    assert shown(
        report,
        item("started", "command_execution", command="make\ntest"),
        item("completed", "command_execution", exit_code=2),
        item("completed", "file_change", changes=[{"kind": "update", "path": "a.py"}]),
        {"type": "error", "message": "out of quota"},
        {"type": "turn.failed", "error": {"message": "out of quota"}},
    ) == ["> run: make test", "  failed: exit status 2", "> update: a.py", "out of quota"]
    assert (report.failed, report.summary) == (True, "out of quota")


def test_stand_in_holds_a_conversation(name, here, tmp_path):
    agent, environment = agent_named(name), {"PATH": stand_ins(tmp_path / "bin")}

    def run(prompt, **options):
        command, report = agent.command(prompt, **options), agent.report()
        result = subprocess.run(
            command, cwd=here.enter(), env=os.environ | environment, capture_output=True
        )
        shown(report, *result.stdout.splitlines())
        assert report.failed == bool(result.returncode)
        return report

    first = run("run: touch made")
    second = run("run: false", resume=first.conversation_id)
    assert (here.directory / "made").exists()
    assert (second.summary, second.failed) == ("Turn 2: run: false", True)
    assert here.pack().conversation_id == first.conversation_id == second.conversation_id
