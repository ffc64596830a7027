"""A comparison as the templates want it: a list of files, and the lines of each."""

import itertools
import os
import re
import shlex
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from markupsafe import Markup

from git_teleport.hub.pages.session.typesetter import Passage, Typesetter
from git_teleport.model.preview import ChangedFile, Comparison, Preview
from git_teleport.repo.trees import GITLINK, SYMLINK
from git_teleport.text import printable
from git_teleport.units import KIB, format_size

Side = Literal["work", "staged", "job"]
FILES_AT_ONCE = 1000
_LINES_AT_ONCE, _LONGEST_LINE = 1000, 4000
_MOST_UNFOLDED, _LARGEST_UNFOLDED, _ROOM_FOR_UNFOLDED = 20, 16 * KIB, 48 * KIB
_HUNK = re.compile(r"@@ -([0-9]{1,9})\S* \+([0-9]{1,9})\S* @@")
_KINDS = {"+": "added", "-": "removed", " ": "context", "": "context"}
# These reorder the text beside them, or hide in it.
_INVISIBLE = re.compile("[\u061c\u200b\u200e\u200f\u2060\ufeff]")


class Line(NamedTuple):
    kind: str  # "added", "removed", "context" or "note"
    text: str
    old: int | None = None
    new: int | None = None


class FileDiff(NamedTuple):
    lines: list[Line]
    next_line: int | None  # where more of them start
    remaining: int


class ShownChanges(NamedTuple):
    side: Side
    comparison: Comparison
    preview: Preview
    command: tuple[str, ...]  # that shows them whole

    def command_for(self, file: ChangedFile | None = None) -> str:
        """To be run at the top of a clone."""
        paths = [os.fsdecode(p) for p in (file.old_path, file.path) if p] if file else []
        paths = [f":(literal){p}" if re.search(r"^:|[*?[\\]", p) else p for p in paths]
        is_typeable = paths and all(visible(path) == path and path.isprintable() for path in paths)
        exact = ["--binary"] if file and file.gap == "large" and self.side != "staged" else []
        return shlex.join([*self.command, *exact, *(["--", *paths] if is_typeable else [])])

    def unfolded(self, typesetter: Typesetter) -> dict[int, FileDiff]:
        """The first few that are short, by their numbers."""
        numbers, room = [], _ROOM_FOR_UNFOLDED
        for number, file in enumerate(self.comparison.files[:_MOST_UNFOLDED]):
            if 0 < (size := file.end - file.start) <= min(room, _LARGEST_UNFOLDED):
                numbers.append(number)
                room -= size
        return dict(zip(numbers, self.diffs(numbers, 0, typesetter), strict=True))

    def diffs(self, numbers: Sequence[int], first: int, typesetter: Typesetter) -> list[FileDiff]:
        files = [self.comparison.files[number] for number in numbers]
        diffs = [_diff(self.preview.patches[file.start : file.end], first) for file in files]
        versions = [
            (os.path.basename(printable(file.path))[-200:], diff.lines, places)
            for file, diff in zip(files, diffs, strict=True)
            for places in _versions(diff.lines)
        ]
        passages = [
            Passage(name, "".join(f"{lines[place].text}\n" for place in places))
            for name, lines, places in versions
        ]
        for (_, lines, places), html in zip(versions, typesetter.html_of(passages), strict=True):
            if html and len(marked := html.split("\n")[:-1]) == len(places):
                for place, text in zip(places, marked, strict=True):
                    lines[place] = lines[place]._replace(text=Markup(text))
        return diffs


def visible(text: str | bytes) -> str:
    return _INVISIBLE.sub(lambda found: ascii(found[0])[1:-1], printable(text, keep="\t"))


def remarks_on(file: ChangedFile) -> Iterator[str]:
    if file.state != "modified":
        yield file.state
    if kind := {GITLINK: "submodule", SYMLINK: "link"}.get(file.new_mode or file.old_mode):
        yield kind
    if file.old_mode and file.new_mode and file.old_mode != file.new_mode:
        yield f"mode {file.old_mode:o} → {file.new_mode:o}"
    if file.added is None and not file.gap:
        yield "binary"
    if file.added is None and file.size is not None:
        yield format_size(min(max(file.size, 0), 1 << 60))


def _diff(hunks: bytes, first: int) -> FileDiff:
    texts = hunks.removesuffix(b"\n").split(b"\n") if hunks else []
    lines, old, new, end = [], 0, 0, first + _LINES_AT_ONCE
    for number, raw in enumerate(texts[:end]):
        text = raw.removesuffix(b"\r").decode(errors="surrogateescape")
        if not (kind := _KINDS.get(mark := text[:1])):
            line = Line("note", text)
            old, new = map(int, hunk.groups()) if (hunk := _HUNK.match(text)) else (old, new)
        else:
            line = Line(kind, text[1:], None if mark == "+" else old, None if mark == "-" else new)
            old, new = old + (mark != "+"), new + (mark != "-")
        if number >= first:
            lines.append(line._replace(text=_shortened(line.text)))
    return FileDiff(lines, end if end < len(texts) else None, len(texts) - end)


def _shortened(text: str) -> str:
    extra = len(text) - _LONGEST_LINE
    return visible(text[:_LONGEST_LINE]) + (f"… {extra:,} more characters" if extra > 0 else "")


def _versions(lines: Sequence[Line]) -> Iterator[list[int]]:
    """The places of the lines that a lexer should read together: each hunk, before and after."""
    starts = [0, *(n for n, line in enumerate(lines) if line.kind == "note"), len(lines)]
    for start, end in itertools.pairwise(starts):
        kinds = {place: lines[place].kind for place in range(start, end)}
        for own in ("removed", "added") if "removed" in kinds.values() else ("added",):
            yield [place for place, kind in kinds.items() if kind in (own, "context")]
