"""Agents for tests: transcripts written by hand, stand-ins, and the makers' programs, confined."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

from git_teleport.agents import conversation
from git_teleport.agents.choose import BUILT_IN
from git_teleport.repo.config import Config
from tests.support import model_server
from tests.support.programs import need, system_lacks

AGENTS = tuple(BUILT_IN)
_TIME = "2026-03-04T05:06:07.000Z"
_PORT = 8999  # each run has a network of its own
_PACKAGES = {"claude": "@anthropic-ai/claude-code", "codex": "@openai/codex"}
_CODEX_CONFIG = f"""\
model = "mock"
openai_base_url = "http://127.0.0.1:{_PORT}/v1"
analytics.enabled = false
features.plugins = false
"""


class Transcript:
    """Writes a conversation where the agent would, under the present HOME. Calls can be chained.

    With the id of one that is there, it goes on with that.
    """

    agent = None

    def __init__(self, directory, conversation_id=None):
        self.directory = Path(directory).resolve()
        self.id = conversation_id or str(uuid.uuid4())
        self.path = self._locate(BUILT_IN[self.agent])
        self.path.parent.mkdir(parents=True, exist_ok=True)

    def add(self, record):
        with open(self.path, "a", encoding="utf-8") as file:
            print(json.dumps(record, ensure_ascii=False, separators=(",", ":")), file=file)
        return self

    def records(self):
        return read_records(self.path) if self.path.exists() else []

    def exchange(self, question, answer):
        return self.user(question).assistant(answer)


class ClaudeTranscript(Transcript):
    agent = "claude"

    def _locate(self, agent):
        return agent.folder(self.directory) / f"{self.id}.jsonl"

    def message(self, role, content, message_id=None, **fields):
        parent = next((r["uuid"] for r in reversed(self.records()) if "uuid" in r), None)
        message = {"role": role, "content": content}
        if role == "assistant":
            message |= {"id": message_id or f"msg_{uuid.uuid4().hex}", "model": "mock"}
        chain = {"parentUuid": parent, "isSidechain": False, "uuid": str(uuid.uuid4())}
        where = {"cwd": str(self.directory), "sessionId": self.id, "timestamp": _TIME}
        return self.add(chain | {"type": role, "message": message} | where | fields)

    def user(self, text, **fields):
        return self.message("user", text, **fields)

    def assistant(self, text, **fields):
        return self.message("assistant", [{"type": "text", "text": text}], **fields)

    def thinking(self, text, **fields):
        block = {"type": "thinking", "thinking": text, "signature": "c2lnbmVk"}
        return self.message("assistant", [block], **fields)

    def call(self, call_id, command, **fields):
        block = {"type": "tool_use", "id": call_id, "name": "Bash", "input": {"command": command}}
        return self.message("assistant", [block], **fields)

    def result(self, call_id, output):
        return self.user([{"type": "tool_result", "tool_use_id": call_id, "content": output}])

    def side_file(self, name, content):
        path = self.path.with_suffix("") / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        return path


class CodexTranscript(Transcript):
    agent = "codex"

    def __init__(self, directory, conversation_id=None, **header):
        super().__init__(directory, conversation_id)
        if not self.path.exists():
            where = {"id": self.id, "timestamp": _TIME, "cwd": str(self.directory)}
            program = {"originator": "codex_cli_rs", "cli_version": "0.100.0", "source": "cli"}
            self.record("session_meta", where | program | header)

    def _locate(self, agent):
        name = f"2026/03/04/rollout-2026-03-04T05-06-07-{self.id}.jsonl"
        return next(iter(agent.transcripts_of(self.id)), agent.folder(self.directory) / name)

    def record(self, kind, payload):
        return self.add({"timestamp": _TIME, "type": kind, "payload": payload})

    def item(self, kind, **fields):
        return self.record("response_item", {"type": kind} | fields)

    def user(self, text):
        self.item("message", role="user", content=[{"type": "input_text", "text": text}])
        return self.record("event_msg", {"type": "user_message", "message": text})

    def assistant(self, text):
        content = [{"type": "output_text", "text": text}]
        return self.item("message", role="assistant", content=content)

    def call(self, call_id, command):
        arguments = json.dumps({"cmd": command})
        return self.item("function_call", name="exec_command", arguments=arguments, call_id=call_id)

    def result(self, call_id, output):
        return self.item("function_call_output", call_id=call_id, output=output)


TRANSCRIPTS = {"claude": ClaudeTranscript, "codex": CodexTranscript}


class Machine:
    """A HOME and a directory to work in. Each method makes it the present HOME."""

    def __init__(self, root, monkeypatch):
        self.root, self.home, self.directory = root, root / "home", root / "work"
        self._monkeypatch = monkeypatch
        self.home.mkdir(parents=True)
        self.directory.mkdir()

    def enter(self):
        self._monkeypatch.setenv("HOME", str(self.home))
        return self.directory

    def talk(self, agent, conversation_id=None, **header):
        return TRANSCRIPTS[agent](self.enter(), conversation_id, **header)

    def pack(self, which="auto", *, memory=False, **options):
        directory = self.enter()
        found = conversation.wanted(Config.read(), str(which), directory, memory=memory)
        return conversation.pack(found, self.root / "packed", **options)

    def install(self, packed, **options):
        with conversation.receive(packed.path) as arrival:
            return conversation.install(arrival, self.enter(), **options)


def read_records(path):
    return [json.loads(line) for line in path.read_bytes().splitlines() if line.strip()]


def stand_ins(folder):
    """Put quick imitations of `claude` and `codex` in `folder`, and return a PATH that finds them.

    Headless, each adds a turn to its conversation, prints the real program's events, and runs
    what follows "run:" in the prompt with sh; if that fails, so does the turn. Its answer is
    "Turn N: PROMPT". Every call's arguments are a line of JSON in `folder`/calls.jsonl.
    """
    root = Path(__file__).parents[2]
    for name in AGENTS:
        program = [sys.executable, "-m", __name__, name, folder / "calls.jsonl"]
        _script(folder / name, f'PYTHONPATH={_quoted([root])} exec {_quoted(program)} "$@"')
    return f"{folder}{os.pathsep}{os.environ['PATH']}"


def confined(name, folder, shared):
    """Wrap the maker's program, or skip the test. Returns a PATH that finds it, and its Model.

    It runs with only loopback, where a mock model answers, and with an emptied environment and a
    dummy key. Of this machine it sees the system's programs and `shared`, which must hold
    `folder`, HOME and the working directory.
    """
    program = Path(shutil.which(name) or name).resolve()
    package = next((p for p in program.parents if p.match(f"node_modules/{_PACKAGES[name]}")), None)
    if not package:
        pytest.skip(f"{name} from npm's {_PACKAGES[name]} is not on PATH")
    sandbox = [need("bwrap"), "--unshare-all", "--die-with-parent", "--clearenv"]
    if subprocess.run([*sandbox, "--bind", "/", "/", "true"]).returncode:
        system_lacks("the network namespaces that bwrap makes")
    node = Path(shutil.which("node") or "/usr/bin/node").resolve()
    python = Path(sys.executable).resolve()
    sandbox += ["--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp", "--bind", shared, shared]
    system = ["/usr", "/bin", "/lib", "/lib64", "/etc/alternatives", "/etc/passwd"]
    for path in (*system, sys.base_prefix, node, package, model_server.__file__):
        sandbox += ["--ro-bind-try", path, path]
    for variable, value in {
        "PATH": f"{node.parent}:/usr/bin:/bin",
        "ANTHROPIC_API_KEY": "dummy",
        "ANTHROPIC_BASE_URL": f"http://127.0.0.1:{_PORT}",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "CODEX_API_KEY": "dummy",
    }.items():
        sandbox += ["--setenv", variable, value]
    model = model_server.Model(folder / "model")
    served = [python, "-I", model_server.__file__, model.folder, _PORT, program]
    _script(
        folder / name,
        f'case "$HOME" in {_quoted([shared])}/*) ;; *) echo "not a scratch HOME"; exit 1; esac\n'
        'mkdir -p "$HOME/.codex"\n'
        f'printf %s {_quoted([_CODEX_CONFIG])} >"$HOME/.codex/config.toml"\n'
        f'exec {_quoted(sandbox)} --setenv HOME "$HOME" {_quoted(served)} "$@"',
    )
    return f"{folder}{os.pathsep}{os.environ['PATH']}", model


def _quoted(words):
    return shlex.join(map(str, words))


def _script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


def _stand_in(name, log, *arguments):
    with open(log, "a") as file:
        print(json.dumps([name, *arguments]), file=file)
    if "--" not in arguments:
        return 0
    *options, _, prompt = arguments
    resumed = options[-1].removeprefix("--resume=") if "resume" in " ".join(options[-2:]) else None
    transcript = TRANSCRIPTS[name](Path.cwd(), resumed)
    if resumed and len(transcript.records()) < 2:
        sys.exit(f"no conversation {resumed}")
    turns = (turn for record in transcript.records() for turn in BUILT_IN[name].turns(record))
    answer = f"Turn {1 + sum(turn.role == 'user' for turn in turns)}: {prompt}"
    transcript.user(prompt)

    def emit(kind, **fields):
        print(json.dumps({"type": kind} | fields), flush=True)

    def say(block):
        emit("assistant", message={"content": [block]})

    is_claude, status = name == "claude", 0
    if is_claude:
        emit("system", subtype="init", session_id=transcript.id)
    else:
        emit("thread.started", thread_id=transcript.id)
    if command := prompt.partition("run:")[2].strip():
        transcript.call(call_id := f"call_{uuid.uuid4().hex}", command)
        if is_claude:
            say({"type": "tool_use", "name": "Bash", "input": {"command": command}})
        else:
            emit("item.started", item={"type": "command_execution", "command": command})
        ran = subprocess.run(["sh", "-c", command], capture_output=True, text=True)
        transcript.result(call_id, ran.stdout + ran.stderr)
        status = min(1, abs(ran.returncode))
    transcript.assistant(answer)
    if is_claude:
        say({"type": "text", "text": answer})
        emit("result", is_error=bool(status), result=answer, session_id=transcript.id)
    else:
        emit("item.completed", item={"type": "agent_message", "text": answer})
        emit("turn.failed" if status else "turn.completed", error={"message": answer})
    return status


if __name__ == "__main__":
    sys.exit(_stand_in(*sys.argv[1:]))
