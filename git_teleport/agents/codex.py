"""Codex. It keeps `sessions/YYYY/MM/DD/rollout-TIME-ID.jsonl`, whatever the directory.

Its SQLite index remembers those files' names and how far it has read them. We never write the
index, so a file that Codex has written may only grow.
"""

import contextlib
import os
import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from pathlib import Path
from typing import IO, ClassVar

from git_teleport import caller
from git_teleport.agents import base, jsonl
from git_teleport.agents.base import OURS, UUID, Part, Turn
from git_teleport.agents.jsonl import Record, as_object, as_objects, as_text
from git_teleport.errors import NotFound

# After a rewind, a conversation goes on in a new file that has an id of its own too.
_FILE = rf"rollout-(\d{{4}})-(\d\d)-(\d\d)T\d\d-\d\d-\d\d-({UUID})(?:_{UUID})?\.jsonl"
_CALLS = ("function_call", "custom_tool_call")
_RESULTS = ("function_call_output", "custom_tool_call_output")
_FAILED = re.compile(r"^(Exit code:|Process exited with code) -?[1-9]", re.M)
_NOT_TYPED = re.compile(r"# AGENTS\.md instructions|<(skill|[a-z]+_\w+)[ >].*</\1>\Z", re.S)


class Codex(base.Portable):
    name = "codex"
    title = "Codex"
    key_variables = ("CODEX_API_KEY", "OPENAI_API_KEY")
    current_variable = "CODEX_THREAD_ID"
    modes: ClassVar = {
        **dict.fromkeys(("read-only", "default", "plan"), "read-only"),
        **dict.fromkeys(("workspace-write", "acceptEdits"), "workspace-write"),
        **dict.fromkeys(("danger-full-access", "bypassPermissions"), "danger-full-access"),
    }

    def _command(
        self, prompt: str, model: str | None, mode: str | None, resume: str | None
    ) -> list[str]:
        return [
            *("codex", "exec", "--json", "--cd=.", f"--sandbox={mode}"),
            '--config=approval_policy="never"',  # nobody is there to approve more than the mode
            *([f"--model={model}"] if model else []),
            *(["resume", resume] if resume else []),
            "--",
            "- " if prompt == "-" else prompt,  # which would mean stdin
        ]

    def report(self) -> base.Report:
        return _CodexReport()

    def continue_command(self, conversation_id: str, directory: Path, mode: str) -> list[str]:
        permissions = ["--sandbox", self.mode(mode), "--ask-for-approval", "on-request"]
        return ["codex", "resume", conversation_id, "-C", str(directory), *permissions]

    def home(self) -> Path:
        return _home()

    def memos(self, transcript: Path, conversation_id: str, checkout: Path) -> dict[str, Path]:
        """Its plan is in the transcript. Of its memory, only the summary is the conversation's own.

        That has no `memo_folders`, since Codex deletes a summary which its index does not have.
        """
        found = {}
        for folder in (
            self.aside(conversation_id) / "memory",
            _home() / "memories/rollout_summaries",
        ):
            for path in folder.glob("*.md"):
                with contextlib.suppress(OSError), open(path, "rb") as file:
                    if re.search(rf"(?m)^thread_id: {conversation_id}".encode(), file.read(1024)):
                        found[f"memory/{path.name}"] = path
        return found

    def folder(self, directory: Path) -> Path:
        return _home() / "sessions"

    def transcripts_near(self, directory: Path) -> Iterable[Path]:
        return _rollouts("*", archived=False)

    def transcripts_of(self, conversation_id: str) -> Iterable[Path]:
        return _rollouts(f"*-{conversation_id}*")

    def identify(self, transcript: Path) -> str | None:
        conversation_id = as_text(_header(transcript).get("id"))
        return conversation_id if re.fullmatch(UUID, conversation_id) else None

    def directory_of(self, transcript: Path) -> Path | None:
        with jsonl.opened(transcript) as file:
            if "subagent" in as_object(_first_payload(file).get("source")):
                return None
            for record in jsonl.records_backward(file):
                is_context = record.get("type") in ("turn_context", "session_meta")
                context = record.get("payload" if is_context else OURS)
                if cwd := as_text(as_object(context).get("cwd")):
                    return Path(cwd)
        return None

    def parts(self, transcript: Path, conversation_id: str) -> list[Part]:
        header = _header(transcript)
        parts = [Part(_name(transcript, header), transcript)]
        # A fork holds only its own turns, and says how much of another file comes before them.
        while earlier := as_object(header.get("history_base")):
            rollout_id, size = as_text(earlier.get("thread_id")), earlier.get("end_byte_offset")
            found = _rollouts(f"*{rollout_id}") if re.fullmatch(UUID, rollout_id) else []
            if not found or type(size) is not int or found[0] in (part.path for part in parts):
                raise NotFound(
                    f"the conversation continues '{rollout_id}', which is not in '{_home()}'",
                    hint="set CODEX_HOME to the folder that holds both",
                )
            header = _header(found[0])
            parts.append(Part(_name(found[0], header), found[0], size))
        return parts

    def allows(self, name: str, conversation_id: str, *, main: bool) -> bool:
        match = re.fullmatch(rf"\d{{4}}/\d\d/\d\d/{_FILE}", name, re.ASCII)
        return bool(match and (match[4] == conversation_id or not main))

    def renamed(self, parts: list[Part], conversation_id: str) -> list[Part]:
        ids = {found for part in parts for found in re.findall(UUID, part.name)}

        def translate(text: str) -> str:
            return re.sub(UUID, lambda m: base.next_id(m[0]) if m[0] in ids else m[0], text)

        for part in parts:  # ids are all of one length, so byte offsets stay true
            with open(part.path, "r+b") as file:
                line = next((line for line in jsonl.lines(file) if line.strip()), b"")
                file.seek(-len(line), os.SEEK_CUR)
                file.write(translate(line.decode("latin-1")).encode("latin-1"))
        return [part._replace(name=translate(part.name)) for part in parts]

    def is_taken(self, parts: list[Part], conversation_id: str, directory: Path) -> bool:
        paths = [self.folder(directory) / part.name for part in parts]
        twins = {twin for path in paths for twin in _rollouts(f"*{path.stem[-36:]}")}
        same_id = set(self.transcripts_of(conversation_id))
        if (twins | same_id) - set(paths) or (same_id and paths[0] not in same_id):
            return True  # rewound, archived or compressed: the index would find the other file
        # Another checkout on this machine keeps its conversation, which may be running.
        held_in = self.directory_of(paths[0]) if same_id else None
        return bool(held_in and os.path.isdir(held_in) and not held_in.samefile(directory))

    def leftovers(self, tail: Iterable[bytes]) -> list[bytes] | None:
        return [] if all(OURS in jsonl.parse(line) for line in tail) else None

    def closing(
        self, transcript: IO[bytes], conversation_id: str, directory: Path, notice: str
    ) -> Iterator[Record]:
        ordinal = next(jsonl.records_backward(transcript), {}).get("ordinal")
        content = [{"type": "input_text", "text": notice}]
        message = {"type": "message", "role": "user", "content": content}
        added = [("response_item", item) for item in (*_missing_results(transcript), message)]
        added.append(("event_msg", _settings(transcript, conversation_id, directory)))
        for count, (kind, payload) in enumerate(added, 1):
            yield {
                "timestamp": base.now(),
                **({"ordinal": ordinal + count} if isinstance(ordinal, int) else {}),
                "type": kind,
                "payload": payload,
                OURS: {"cwd": str(directory)},
            }

    def continues_side_files(self, first: Record) -> bool:
        return bool(as_object(first.get("payload")).get("history_base"))

    def turns(self, record: Record) -> Iterator[Turn]:
        when, item = as_text(record.get("timestamp")), as_object(record.get("payload"))
        if record.get("type") == "compacted":
            yield Turn("notice", "The conversation was compacted.", when)
        if record.get("type") != "response_item":  # events only repeat these
            return
        if item.get("type") in _CALLS:
            given = as_text(item.get("arguments", item.get("input")))
            arguments = jsonl.parse(given.encode(errors="replace")) or given
            yield base.call_turn(as_text(item.get("name")), arguments, when)
        elif item.get("type") == "web_search_call":
            yield base.call_turn("web_search", item.get("action"), when)
        elif item.get("type") in _RESULTS:
            output = as_text(item.get("output")) or "\n".join(_texts(item.get("output")))
            head, found, rest = output.partition("\nOutput:\n")
            is_run = bool(found) and "Wall time: " in head
            failed = is_run and bool(_FAILED.search(head))
            yield base.result_turn(rest if is_run else output, when, failed=failed)
        for text in _texts(item.get("content")):
            if item.get("role") == "assistant":
                yield Turn("assistant", text, when)
            elif item.get("role") == "user" and not _NOT_TYPED.match(text):
                yield Turn("notice" if OURS in record else "user", text, when)


class _CodexReport(base.EventReport):
    def feed(self, line: bytes) -> list[str]:
        return [] if line.startswith(b"Reading additional input") else super().feed(line)

    def read(self, event: Record) -> Iterator[str]:
        item = as_object(event.get("item"))
        match event["type"], item.get("type"):
            case "thread.started", _:
                self.note_id(event.get("thread_id"))
            case "turn.failed", _:
                self.failed = True
                self.summary = as_text(as_object(event.get("error")).get("message"))
            case "error", _:
                yield as_text(event.get("message"))
            case "item.started", "command_execution":
                yield base.CALLED + base.brief_call("run", item)
            case "item.started", "mcp_tool_call":
                yield base.CALLED + base.brief_call(
                    as_text(item.get("tool")), item.get("arguments")
                )
            case "item.completed", "command_execution" if item.get("exit_code"):
                yield f"{base.FAILED}exit status {item['exit_code']}"
            case "item.completed", "web_search":
                yield base.CALLED + base.brief_call("search", item)
            case "item.completed", "file_change":
                for change in as_objects(item.get("changes")):
                    yield base.CALLED + base.brief_call(
                        as_text(change.get("kind")), change.get("path")
                    )
            case "item.completed", "error":
                yield f"warning: {as_text(item.get('message'))}"
            case "item.completed", "agent_message":
                self.summary = as_text(item.get("text")).strip()
                yield self.summary


def _home() -> Path:
    return Path(caller.environ().get("CODEX_HOME") or caller.home() / ".codex")


def _rollouts(pattern: str, *, archived: bool = True) -> list[Path]:
    places = ["sessions/*/*/*", *(["archived_sessions"] if archived else [])]
    found = (path for at in places for path in _home().glob(f"{at}/rollout-{pattern}.jsonl*"))
    return sorted(path for path in found if re.fullmatch(rf"{_FILE}(\.zst)?", path.name))


def _header(transcript: Path) -> Record:
    with jsonl.opened(transcript) as file:
        return _first_payload(file)


def _first_payload(file: IO[bytes]) -> Record:
    first = next(jsonl.records(file), {})
    return as_object(first.get("payload")) if first.get("type") == "session_meta" else {}


def _name(transcript: Path, header: Record) -> str:
    """Where a transcript belongs, even if it was copied out under another name."""
    match = re.match(_FILE, transcript.name)
    if match and match[4] == header.get("id"):
        return f"{match[1]}/{match[2]}/{match[3]}/{match[0]}"
    try:
        started = datetime.fromisoformat(as_text(header.get("timestamp")))
    except ValueError:
        started = datetime.now()
    return f"{started:%Y/%m/%d/rollout-%Y-%m-%dT%H-%M-%S}-{header.get('id')}.jsonl"


def _missing_results(transcript: IO[bytes]) -> list[Record]:
    """For the calls since the user last spoke. Codex makes up the results of earlier ones."""
    answered, missing = set(), []
    for record in jsonl.records_backward(transcript):
        item = as_object(record.get("payload"))
        kind, call = item.get("type"), as_text(item.get("call_id"))
        if record.get("type") == "compacted" or item.get("role") == "user":
            break
        if kind in _RESULTS:
            answered.add(call)
        elif kind in _CALLS and call not in answered:
            missing.append({"type": f"{kind}_output", "call_id": call, "output": base.NO_RESULT})
    return missing[::-1]


def _settings(transcript: IO[bytes], conversation_id: str, directory: Path) -> Record:
    """Codex resumes with the last settings that it finds: directory, sandbox, approvals and all."""
    transcript.seek(0)
    provider, model = as_text(_first_payload(transcript).get("model_provider")), ""
    for record in jsonl.records_backward(transcript):
        payload = as_object(record.get("payload"))
        last = payload if record.get("type") == "turn_context" else payload.get("thread_settings")
        if model := as_text(as_object(last).get("model")):
            break
    everything = {"path": {"type": "special", "value": {"kind": "root"}}, "access": "read"}
    settings = {
        "model": model,
        "model_provider_id": provider or "openai",
        "collaboration_mode": {"mode": "default", "settings": {"model": model}},
        "cwd": str(directory),
        "runtime_workspace_roots": [str(directory)],
        "approval_policy": "on-request",
        "approvals_reviewer": "user",
        "requested_approvals_reviewer": "user",
        "permission_profile": {
            "type": "managed",
            "file_system": {"type": "restricted", "entries": [everything]},
            "network": "restricted",
        },
    }
    return {
        "type": "thread_settings_applied",
        "thread_id": conversation_id,
        "thread_settings": settings,
    }


def _texts(content: object) -> Iterator[str]:
    for block in as_objects(content):
        if block.get("type") == "input_image":
            yield "[image]"
        elif text := as_text(block.get("text")).strip():
            yield text
