"""What git-teleport needs from an agent: `Agent` to run it, `Portable` to move its conversation."""

import json
import re
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, ClassVar, Literal, NamedTuple

from git_teleport.agents import jsonl
from git_teleport.agents.jsonl import Record
from git_teleport.errors import Failure
from git_teleport.text import printable

UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
OURS = "gitTeleport"  # the key that marks a record we appended
NO_RESULT = (
    "No result: the conversation was moved to another machine before this call returned. "
    "It may or may not have taken effect."
)
CALLED, FAILED = "> ", "  failed: "  # start the lines of a `Report` that tell of tools
MAX_PROMPT_SIZE = 120_000  # Linux allows 128 KiB in one argument
_BRIEF_LENGTH = 200
_RESULT_LINES = 5
_DETAIL_LENGTH = 20_000
_TELLING_ARGUMENTS = ("command", "cmd", "file_path", "pattern", "query", "url", "description")


class Turn(NamedTuple):
    """`text` is safe for a terminal, and may have several lines. A page must still escape it."""

    role: Literal["user", "assistant", "tool_call", "tool_result", "notice"]
    text: str
    timestamp: str = ""  # as the agent wrote it
    detail: str = ""  # more of a call or a result than `text` has room for
    failed: bool = False


class Part(NamedTuple):
    """One file of a conversation."""

    name: str  # relative to `Portable.folder`
    path: Path
    size: int | None = None  # if only the start of it belongs to the conversation


class Report:
    """A headless run's output, turned into lines for people. This one takes it for plain text."""

    def __init__(self) -> None:
        self.conversation_id: str | None = None
        self.summary = ""  # the agent's last words, or why it failed
        self.failed = False  # by its own account; its exit status counts too

    def feed(self, line: bytes) -> list[str]:
        """Take one line of output, and return any lines to show for it, safe for a terminal."""
        text = readable(line.decode(errors="replace").rstrip())
        self.summary = text or self.summary
        return text.split("\n")


class EventReport(Report, ABC):
    """For an agent that prints JSON events. Other lines, such as its stderr, pass through."""

    def feed(self, line: bytes) -> list[str]:
        if "type" not in (event := jsonl.parse(line)):
            return Report().feed(line)
        shown = [part for text in self.read(event) if text for part in readable(text).split("\n")]
        self.summary = readable(self.summary)
        return shown

    def note_id(self, value: object) -> None:
        if re.fullmatch(UUID, jsonl.as_text(value)):
            self.conversation_id = str(value)

    @abstractmethod
    def read(self, event: Record) -> Iterable[str]: ...


class Agent(ABC):
    name: str
    template: str | None = None  # its command in git config, unless it is built in
    key_variables: tuple[str, ...] = ()  # where it looks for an API key

    @abstractmethod
    def job_mode(self, requested: str | None) -> str | None:
        """The permission mode that a job gets, in the agent's words. Refuses an unknown one."""

    def command(
        self,
        prompt: str,
        *,
        model: str | None = None,
        mode: str | None = None,
        resume: str | None = None,
        tools: Sequence[str] = (),
    ) -> list[str]:
        """One headless turn. Run it in the checkout, with no shell and stdin at /dev/null.

        `resume` is the id of a conversation that was held, or installed, in that directory.
        It may use `tools` without asking.
        """
        check_prompt(prompt)
        for word in filter(None, (model, mode, resume, *tools)):
            if word.startswith("-") or not word.isprintable():
                raise Failure(
                    "bad_argument",
                    f"'{word}' cannot be a model, a mode, a tool or a conversation's id",
                    hint="check the options of 'git teleport run'",
                )
        program, *arguments = self._command(prompt, model, self.job_mode(mode), resume)
        return [program, *(self._allowing(tools) if tools else ()), *arguments]

    def _allowing(self, tools: Sequence[str]) -> list[str]:
        message = f"{self.name} cannot be given a list of allowed tools"
        raise Failure("bad_argument", message, hint="leave it out, and choose a permission mode")

    @abstractmethod
    def _command(
        self, prompt: str, model: str | None, mode: str | None, resume: str | None
    ) -> list[str]: ...

    def report(self) -> Report:
        """A fresh reader for the output of `command`."""
        return Report()


class Portable(Agent):
    """An agent whose conversations can be carried. A transcript is a conversation's main file."""

    title: str
    current_variable: str  # names the conversation, for the commands that the agent runs
    modes: ClassVar[Mapping[str, str]]  # each name we accept, and the agent's own for it

    def job_mode(self, requested: str | None) -> str:
        return self.mode(requested or "acceptEdits")

    def mode(self, name: str) -> str:
        if name not in self.modes:
            raise Failure(
                "bad_mode",
                f"{self.title} has no permission mode '{name}'",
                hint=f"use one of {', '.join(self.modes)}",
            )
        return self.modes[name]

    @abstractmethod
    def continue_command(self, conversation_id: str, directory: Path, mode: str) -> list[str]:
        """Continue at a terminal. The mode is always given, or the transcript's would apply."""

    @abstractmethod
    def home(self) -> Path:
        """The agent's own folder, for all directories."""

    def aside(self, conversation_id: str) -> Path:
        """For memos that the agent is not to load by itself."""
        return self.home() / "git-teleport" / conversation_id

    @abstractmethod
    def memos(self, transcript: Path, conversation_id: str, checkout: Path) -> dict[str, Path]:
        """The conversation's plans and memory, by the names that they travel under."""

    def memo_folders(self, directory: Path) -> dict[str, Path]:
        """Where the agent looks for "plans" and "memory", if they may be written there."""
        return {}

    def plan_names(self, transcript: Path) -> re.Pattern[str] | None:
        """Of the conversation's own plans, in a folder that all conversations share."""
        return None

    @abstractmethod
    def folder(self, directory: Path) -> Path:
        """Where the agent looks for the conversations of `directory`."""

    @abstractmethod
    def transcripts_near(self, directory: Path) -> Iterable[Path]:
        """At least those held in or below `directory`."""

    @abstractmethod
    def transcripts_of(self, conversation_id: str) -> Iterable[Path]: ...

    @abstractmethod
    def identify(self, transcript: Path) -> str | None:
        """The conversation's id. None if this is not one of the agent's transcripts."""

    @abstractmethod
    def directory_of(self, transcript: Path) -> Path | None:
        """Where it was last held. None for a subagent's."""

    @abstractmethod
    def parts(self, transcript: Path, conversation_id: str) -> list[Part]:
        """The transcript, then its side files."""

    @abstractmethod
    def allows(self, name: str, conversation_id: str, *, main: bool) -> bool:
        """Whether an arriving conversation may have a file of this name."""

    @abstractmethod
    def renamed(self, parts: list[Part], conversation_id: str) -> list[Part]:
        """Turn our own copy of a conversation into the one called `next_id(conversation_id)`."""

    def is_taken(self, parts: list[Part], conversation_id: str, directory: Path) -> bool:
        """Whether something other than these files' content stops them from going here."""
        return False

    @abstractmethod
    def leftovers(self, tail: Iterable[bytes]) -> list[bytes] | None:
        """The lines to keep when a longer conversation replaces `tail`. None if it must not."""

    @abstractmethod
    def closing(
        self, transcript: IO[bytes], conversation_id: str, directory: Path, notice: str
    ) -> Iterator[Record]:
        """Records to append: results for the calls that have none, then the notice."""

    def continues_side_files(self, first: Record) -> bool:
        """Whether the side files hold the conversation's earlier turns, latest first."""
        return False

    def after_redaction(self, lines: Iterable[tuple[bytes, bool]]) -> Iterator[bytes]:
        """Mend a transcript, given each line and whether it was changed."""
        return (line for line, _ in lines)

    @abstractmethod
    def turns(self, record: Record) -> Iterator[Turn]:
        """What a record adds to the main conversation. The text is not yet `readable`."""


def check_prompt(prompt: str) -> None:
    is_text = prompt.strip() and not re.search("[\0\ud800-\udfff]", prompt)
    if not is_text or len(prompt.encode()) > MAX_PROMPT_SIZE:
        raise Failure(
            "bad_prompt",
            f"a prompt must be UTF-8 text of 1 to {MAX_PROMPT_SIZE:,} bytes",
            hint="put a longer one in a file in the checkout, and ask the agent to read it",
        )


def next_id(conversation_id: str) -> str:
    """The id for a second conversation of the same id. Arriving again finds the same one."""
    return str(uuid.uuid5(uuid.UUID(conversation_id), "git-teleport"))


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def readable(text: str) -> str:
    return printable(text.replace("\r\n", "\n"), keep="\n\t")


def call_turn(tool: str, arguments: object, when: str) -> Turn:
    def shown(value: object) -> str:
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)

    named, brief = jsonl.as_object(arguments), brief_call(tool, arguments)
    whole = "\n".join(f"{key}: {shown(value)}" for key, value in named.items())
    whole = whole if len(named) > 1 else shown(next(iter(named.values()), arguments or ""))
    return Turn("tool_call", brief, when, "" if brief.endswith(whole) else _ends_of(whole))


def result_turn(output: str, when: str, *, failed: bool = False) -> Turn:
    brief, whole = brief_result(output), output.strip()
    return Turn("tool_result", brief, when, "" if brief == whole else _ends_of(whole), failed)


def _ends_of(text: str) -> str:
    if (extra := len(text) - _DETAIL_LENGTH) <= 0:
        return text
    half = _DETAIL_LENGTH // 2
    return f"{text[:half]}\n... {extra:,} characters are left out ...\n{text[-half:]}"


def brief_call(tool: str, arguments: object) -> str:
    """A tool call on one line."""
    named = jsonl.as_object(arguments)
    subject = next((named[key] for key in _TELLING_ARGUMENTS if key in named), arguments)
    text = subject if isinstance(subject, str) else json.dumps(subject, ensure_ascii=False)
    return _clipped(f"{tool}: {' '.join(text[: 4 * _BRIEF_LENGTH].split())}" if subject else tool)


def brief_result(output: str) -> str:
    *first, rest = [*output.strip().split("\n", _RESULT_LINES), ""][: _RESULT_LINES + 1]
    more = ["... and {} more".format(rest.count("\n") + 1)] if rest else []
    return "\n".join([*map(_clipped, first), *more])


def _clipped(line: str) -> str:
    return line if len(line) <= _BRIEF_LENGTH else f"{line[: _BRIEF_LENGTH - 3]}..."
