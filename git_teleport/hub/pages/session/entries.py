"""Events as the templates want them. Any of them may be malformed or opaque."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from git_teleport.model.events import Diff, Message, Output, parse_event
from git_teleport.shapes import Json

_TERMINAL_CODES = re.compile(r"\x1b\[[0-9;?]{0,64}[A-Za-z]")
_HUNK = re.compile(r"@@ -([0-9]{1,9})\S* \+([0-9]{1,9})\S* @@")
_MOST_DIFF_LINES = 20_000
_LONGEST_RAW_EVENT = 20_000


class Line(NamedTuple):
    kind: str  # "added", "removed", "context" or "note"
    text: str
    old: int | None = None
    new: int | None = None


class FileDiff(NamedTuple):
    name: str
    lines: list[Line]

    def count_of(self, kind: str) -> int:
        return sum(line.kind == kind for line in self.lines)


class ShownEvent(NamedTuple):
    """One event, or a run of output events."""

    kind: str  # "output", "diff", "message" or "other"
    label: str = ""
    text: str = ""
    files: tuple[FileDiff, ...] = ()
    truncated: bool = False


def entries(bodies: Iterable[str]) -> Iterator[ShownEvent]:
    output: list[str] = []
    for body in bodies:
        entry = _entry(json.loads(body))
        if entry.kind == "output":
            output.append(entry.text)
            continue
        if output:
            yield _output(output)
            output = []
        yield entry
    if output:
        yield _output(output)


def _output(texts: list[str]) -> ShownEvent:
    return ShownEvent(
        "output", text=re.sub(r"\r\n?", "\n", _TERMINAL_CODES.sub("", "".join(texts)))
    )


def _entry(event: Json) -> ShownEvent:
    match parse_event(event):
        case Output(text):
            return ShownEvent("output", text=text)
        case Diff(patch, truncated):
            lines = patch.removesuffix("\n").split("\n", _MOST_DIFF_LINES) if patch else []
            is_cut = truncated or len(lines) > _MOST_DIFF_LINES
            return ShownEvent("diff", files=_file_diffs(lines[:_MOST_DIFF_LINES]), truncated=is_cut)
        case Message(role, text):
            return ShownEvent("message", role, text)
    data = event["data"] if isinstance(event.get("data"), dict) else {}
    raw = json.dumps(data or event, indent=2, ensure_ascii=False)[:_LONGEST_RAW_EVENT]
    return ShownEvent("other", str(data.get("type") or event.get("type") or "event")[:80], raw)


def _file_diffs(patch: list[str]) -> tuple[FileDiff, ...]:
    files: list[FileDiff] = []
    old = new = None  # the next line numbers, once a hunk has begun
    for text in patch:
        if text.startswith("diff --") or not files:
            files.append(FileDiff(_file_name(text), []))
            old = new = None
        lines, mark, text = files[-1].lines, text[:1], text.removesuffix("\r")
        if hunk := _HUNK.match(text):
            old, new = int(hunk[1]), int(hunk[2])
            lines.append(Line("note", text))
        elif old is None or new is None or mark not in "+- ":
            if not text.startswith(("diff --", "index ", "--- ", "+++ ")):
                lines.append(Line("note", text))
        else:
            kind = {"+": "added", "-": "removed"}.get(mark, "context")
            numbers = (None if mark == "+" else old, None if mark == "-" else new)
            lines.append(Line(kind, text, *numbers))
            old, new = old + (mark != "+"), new + (mark != "-")
    return tuple(files)


def _file_name(header: str) -> str:
    """Unless it was renamed, a header names a file twice, whatever spaces are in the name."""
    if not header.startswith("diff --git "):
        return "changes"
    names = header.removeprefix("diff --git ")
    first, second = names[: len(names) // 2], names[len(names) // 2 + 1 :]
    if first.replace("a/", "b/", 1) == second:
        return first.replace("a/", "", 1)
    return names.replace("a/", "", 1).replace(" b/", " → ", 1)
