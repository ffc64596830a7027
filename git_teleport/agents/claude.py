"""Claude Code. It keeps `projects/FOLDER/ID.jsonl`, whose records chain by `parentUuid`."""

import html
import os
import re
import uuid
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, ClassVar

from git_teleport.agents import base, jsonl
from git_teleport.agents.base import OURS, UUID, Part, Turn
from git_teleport.agents.claude_folders import FOLDER_LENGTH, folder_name, memory_folder, projects
from git_teleport.agents.jsonl import Record, as_object, as_objects, as_text

SIDE_FOLDERS = ("subagents", "tool-results")
_CHAINED = ("user", "assistant", "system", "attachment")
_THINKING = ("thinking", "redacted_thinking")
_NOT_TYPED = ("<local-command-", "<system-reminder>", "<ide_", "<command-name>/exit<")


class Claude(base.Portable):
    name = "claude"
    title = "Claude Code"
    key_variables = ("ANTHROPIC_API_KEY",)
    current_variable = "CLAUDE_CODE_SESSION_ID"
    modes: ClassVar = {
        mode: mode
        for mode in ("default", "plan", "acceptEdits", "auto", "dontAsk", "bypassPermissions")
    } | {"manual": "default"}

    def _command(
        self, prompt: str, model: str | None, mode: str | None, resume: str | None
    ) -> list[str]:
        return [
            *("claude", "--print", "--output-format=stream-json", "--verbose"),
            f"--permission-mode={mode}",
            *([f"--model={model}"] if model else []),
            *([f"--resume={resume}"] if resume else []),
            "--",
            prompt,
        ]

    def _allowing(self, tools: Sequence[str]) -> list[str]:
        return [f"--allowedTools={tool}" for tool in tools]

    def report(self) -> base.Report:
        return _ClaudeReport()

    def continue_command(self, conversation_id: str, directory: Path, mode: str) -> list[str]:
        return ["claude", "--resume", conversation_id, "--permission-mode", self.mode(mode)]

    def home(self) -> Path:
        return projects().parent

    def memos(self, transcript: Path, conversation_id: str, checkout: Path) -> dict[str, Path]:
        folders, plans = self.memo_folders(checkout), self.plan_names(transcript)
        found = {
            f"plans/{path.name}": path
            for path in folders["plans"].glob("*.md")
            if plans and plans.fullmatch(path.name)
        }
        for folder, inner, names in os.walk(memory := folders["memory"]):
            names += (name for name in inner if Path(folder, name).is_symlink())
            paths = (Path(folder, name) for name in names)
            found |= {f"memory/{path.relative_to(memory)}": path for path in paths}
        return found

    def memo_folders(self, directory: Path) -> dict[str, Path]:
        return {"plans": self.home() / "plans", "memory": memory_folder(directory)}

    def plan_names(self, transcript: Path) -> re.Pattern[str] | None:
        with jsonl.opened(transcript) as file:
            slugs = (as_text(record.get("slug")) for record in jsonl.records_backward(file))
            slug = next(filter(re.compile(r"\w+(-\w+)+").fullmatch, slugs), None)
        return re.compile(rf"{slug}(-agent-\w+)?\.md") if slug else None

    def folder(self, directory: Path) -> Path:
        return projects() / folder_name(str(directory))

    def transcripts_near(self, directory: Path) -> Iterable[Path]:
        found = projects().glob(f"{folder_name(str(directory))[:FOLDER_LENGTH]}*/*.jsonl")
        return (path for path in found if re.fullmatch(UUID, path.stem))

    def transcripts_of(self, conversation_id: str) -> Iterable[Path]:
        return projects().glob(f"*/{conversation_id}.jsonl")

    def identify(self, transcript: Path) -> str | None:
        with jsonl.opened(transcript) as file:
            last = next(filter(_is_message, jsonl.records_backward(file)), None)
        if not last:
            return None
        # Its name comes first: a conversation kept beside another has that one's id in its records.
        ids = (transcript.stem, as_text(last.get("sessionId")), str(uuid.uuid4()))
        return next(name for name in ids if re.fullmatch(UUID, name))

    def directory_of(self, transcript: Path) -> Path | None:
        # `cwd` follows the agent's shell about, and many paths share one folder's name.
        folder = transcript.parent.name[:FOLDER_LENGTH]
        with jsonl.opened(transcript) as file:
            for record in filter(_is_message, jsonl.records_backward(file)):
                if folder_name(cwd := as_text(record.get("cwd")))[:FOLDER_LENGTH] == folder:
                    return Path(cwd)
        return None

    def parts(self, transcript: Path, conversation_id: str) -> list[Part]:
        beside = transcript.parent
        found = (
            Path(folder, name)
            for side in SIDE_FOLDERS
            for folder, _, names in os.walk(beside / conversation_id / side)
            for name in names
        )
        files = sorted(path for path in found if path.is_file() and not path.is_symlink())
        sides = [Part(str(path.relative_to(beside)), path) for path in files]
        return [Part(f"{conversation_id}.jsonl", transcript), *sides]

    def allows(self, name: str, conversation_id: str, *, main: bool) -> bool:
        if main:
            return name == f"{conversation_id}.jsonl"
        return name.startswith(tuple(f"{conversation_id}/{side}/" for side in SIDE_FOLDERS))

    def renamed(self, parts: list[Part], conversation_id: str) -> list[Part]:
        new_id = base.next_id(conversation_id)
        return [part._replace(name=part.name.replace(conversation_id, new_id, 1)) for part in parts]

    def leftovers(self, tail: Iterable[bytes]) -> list[bytes] | None:
        # Merely leaving the program adds records, such as a title or the cost so far.
        kept = []
        for line in tail:
            record = jsonl.parse(line)
            if OURS not in record and any(self.turns(record)):
                return None
            if record and not record.keys() & {"uuid", "leafUuid", OURS}:
                kept.append(line.rstrip(b"\n") + b"\n")
        return kept

    def closing(
        self, transcript: IO[bytes], conversation_id: str, directory: Path, notice: str
    ) -> Iterator[Record]:
        parent, unanswered = _end_of_chain(transcript)
        if (saved := self.folder(directory) / conversation_id / "tool-results").is_dir():
            notice += f"\nTool output that was saved to files is now in {saved}."
        result = {"type": "tool_result", "content": base.NO_RESULT, "is_error": True}
        ours = {"sessionId": conversation_id, "permissionMode": "default", OURS: True}
        for content in [*([result | {"tool_use_id": call}] for call in unanswered), notice]:
            yield {
                "parentUuid": parent,
                "isSidechain": False,
                "type": "user",
                "message": {"role": "user", "content": content},
                "uuid": (parent := str(uuid.uuid4())),
                "timestamp": base.now(),
                "userType": "external",
                "cwd": str(directory),
                **ours,
            }
        yield {"type": "last-prompt", "leafUuid": parent, "sessionId": conversation_id, OURS: True}
        yield {"type": "permission-mode", **ours}

    def after_redaction(self, lines: Iterable[tuple[bytes, bool]]) -> Iterator[bytes]:
        """Thinking is signed over all that came before it, so the API would now reject it."""
        redacted = False
        parent_of_dropped: dict[str, object] = {}
        for line, changed in lines:
            redacted |= changed
            record = jsonl.parse(line) if redacted else {}
            mended = record | {
                key: parent_of_dropped[record[key]]
                for key in ("parentUuid", "logicalParentUuid", "leafUuid")
                if as_text(record.get(key)) in parent_of_dropped
            }
            blocks = _blocks(record) if record.get("type") == "assistant" else []
            kept = [block for block in blocks if block.get("type") not in _THINKING]
            if blocks and not kept:
                parent_of_dropped[str(record.get("uuid"))] = mended.get("parentUuid")
                continue
            if kept != blocks:
                mended["message"] = record["message"] | {"content": kept}
            yield line if mended == record else jsonl.encode(mended)

    def turns(self, record: Record) -> Iterator[Turn]:
        when = as_text(record.get("timestamp"))
        if record.get("subtype") == "compact_boundary" and not record.get("isSidechain"):
            yield Turn("notice", "The conversation was compacted.", when)
        if not _is_message(record) or record.get("isMeta") or record.get("isCompactSummary"):
            return
        for block in _blocks(record):
            kind, text = block.get("type"), _text(block)
            if kind == "tool_use":
                yield base.call_turn(as_text(block.get("name")), block.get("input"), when)
            elif kind == "tool_result":
                yield base.result_turn(_output(block), when, failed=bool(block.get("is_error")))
            elif text and record["type"] == "assistant":
                yield Turn("assistant", text, when)
            elif text and not text.startswith(_NOT_TYPED):
                is_ours = OURS in record
                yield from [Turn("notice", text, when)] if is_ours else _in_users_name(text, when)


class _ClaudeReport(base.EventReport):
    def read(self, event: Record) -> Iterator[str]:
        if event.get("parent_tool_use_id"):  # a subagent's
            return
        self.note_id(event.get("session_id"))
        if event["type"] == "result":
            yield from self._finish(event)
        elif event.get("subtype") == "api_retry":
            yield f"retrying after {event.get('error_status') or 'an error'} from the model's API"
        for block in _blocks(event):
            if block.get("type") == "tool_use":
                yield base.CALLED + base.brief_call(as_text(block.get("name")), block.get("input"))
            elif block.get("is_error"):
                yield base.FAILED + base.brief_result(_output(block)).partition("\n")[0]
            elif event["type"] == "assistant" and (text := _text(block)):
                self.summary = text
                yield text

    def _finish(self, event: Record) -> Iterator[str]:
        self.failed = bool(event.get("is_error"))
        errors = event.get("errors")
        said = as_text(event.get("result")).strip() or (
            "\n".join(map(str, errors)) if isinstance(errors, list) else ""
        )
        if said and base.readable(said) != self.summary:
            self.summary = said
            yield said
        if denied := len(as_objects(event.get("permission_denials"))):
            yield f"tool calls that the permission mode refused: {denied}"


def _end_of_chain(transcript: IO[bytes]) -> tuple[str | None, list[str]]:
    """The last record's uuid, and the calls in the model's last message that have no result."""
    leaf, message_id = None, None
    answered: set[str] = set()
    unanswered: list[str] = []
    for record in jsonl.records_backward(transcript):
        if record.get("type") not in _CHAINED or record.get("isSidechain"):
            continue
        leaf = leaf or as_text(record.get("uuid")) or None
        blocks = _blocks(record)
        results = {as_text(b["tool_use_id"]) for b in blocks if "tool_use_id" in b}
        if record["type"] == "assistant":  # one message is written as a record for each block
            this_id = as_text(as_object(record.get("message")).get("id"))
            if message_id not in (None, this_id):
                break
            message_id = this_id
            calls = [as_text(b.get("id")) for b in blocks if b.get("type") == "tool_use"]
            unanswered[:0] = [call for call in calls if call not in answered]
        elif record["type"] == "user" and not results and not record.get("isMeta"):
            break  # a result must follow its call at once, so earlier calls cannot be closed
        answered |= results
    return leaf, unanswered


def _is_message(record: Record) -> bool:
    is_said = record.get("type") in ("user", "assistant") and "message" in record
    return is_said and not record.get("isSidechain")


def _blocks(record: Record) -> list[Record]:
    return _content(as_object(record.get("message")))


def _content(holder: Record) -> list[Record]:
    content = holder.get("content")
    return [{"type": "text", "text": content}] if isinstance(content, str) else as_objects(content)


def _text(block: Record) -> str:
    if block.get("type") in ("image", "document"):
        return f"[{block['type']}]"
    return as_text(block.get("text")).strip()


def _output(result: Record) -> str:
    return "\n".join(map(_text, _content(result)))


def _in_users_name(text: str, when: str) -> Iterator[Turn]:
    """The program stores much besides the user's words under that role, as markup."""

    def field(name: str) -> str:
        return text.partition(f"<{name}>")[2].partition(f"</{name}>")[0]

    if text.startswith(("<bash-input>", "<bash-stdout>", "<bash-stderr>")):
        if command := field("bash-input"):
            yield base.call_turn("The user's shell", command, when)
        if output := f"{field('bash-stdout').rstrip()}\n{field('bash-stderr')}".strip():
            yield base.result_turn(html.unescape(output), when)
    elif text.startswith("<task-notification>"):
        summary = html.unescape(field("summary")) or "A background task has ended."
        yield Turn("notice", summary, when, failed=field("status") == "failed")
    elif text.startswith("[Request interrupted by user"):
        yield Turn("notice", "The user interrupted.", when)
    elif text.startswith("<command-"):
        yield Turn("user", f"{field('command-name')} {field('command-args')}".strip() or text, when)
    else:
        yield Turn("user", text, when)
