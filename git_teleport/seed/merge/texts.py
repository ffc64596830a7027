"""One file in a merge, judged by counting its lines, which no alignment of a diff changes."""

import difflib
import io
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

_WORDED = re.compile(rb"[\w\x80-\xff]")  # unlike a blank line or a brace, which any edit may have


class MergedText(NamedTuple):
    base: bytes
    ours: bytes
    theirs: bytes
    merged: bytes

    def with_surplus_marked(self) -> bytes | None:
        """With conflict markers around each line that it has once too often. None if none is.

        Among lines that repeat, each side's diff may put the same edit in another place, and git
        then makes both. So two copies count as one edit unless a line that is unique parts them.
        Git also keeps a line that one side has moved, though the other has moved or deleted it.
        """
        texts = [_lines(text) for text in self]
        counts = was, here, there, now = [Counter(text) for text in texts]
        anchors = {line for line in was if all(count[line] == 1 for count in counts)}
        moved = {
            line
            for line in was
            if was[line] == max(here[line], there[line]) == 1
            and now[line] > min(here[line], there[line])
            and _WORDED.search(line)
        }
        base, ours, theirs, merged = (_stretches(text, anchors) for text in texts)
        end = b"\r\n" if b"\r\n" in self.ours else b"\n"
        marked = {
            anchor: _marked(ours[anchor], theirs[anchor], end)
            for anchor, stretch in merged.items()
            if not moved.isdisjoint(stretch)
            or _has_double(base[anchor], ours[anchor], theirs[anchor], stretch)
        }
        if not marked:
            return None
        return b"".join(anchor + b"".join(lines) for anchor, lines in (merged | marked).items())

    def is_faithful(self, files: bytes | None = None) -> bool:
        """Whether it has each line as often as the two sides' changes make it.

        What is staged or committed may also anticipate the merged `files`.
        """
        base, ours, theirs, merged = (Counter(text.splitlines()) for text in self)
        later = None if files is None else Counter(files.splitlines())
        for line in filter(_WORDED.search, {*base, *ours, *theirs, *merged}):
            here, there = ours[line] - base[line], theirs[line] - base[line]
            right = [base[line] + here + there]
            if here * there > 0:  # they may be the same change
                right.append(base[line] + max(here, there, key=abs))
            if later is not None:
                right.append(later[line])
            if not min(right) <= merged[line] <= max(right):
                return False
        return True

    def base_towards(self, shared: bytes, files: bytes) -> bytes:
        """The base, with those edits of `shared` that neither side has yet to stage or commit.

        A side has yet to, if it lacks a line that the merged `files` still have.
        """
        old, new = _lines(self.base), _lines(shared)
        ours, theirs, later = (set(_lines(text)) for text in (self.ours, self.theirs, files))
        either = ours | theirs
        arrived = (ours & theirs) | (either - later)
        made: list[bytes] = []
        for kind, *ends in difflib.SequenceMatcher(None, old, new).get_opcodes():
            gone, come = old[slice(*ends[:2])], new[slice(*ends[2:])]
            made += gone if kind == "equal" else [*_among(gone, either), *_among(come, arrived)]
        return b"".join(made)


def _among(lines: list[bytes], wanted: set[bytes]) -> Iterator[bytes]:
    """A line without words goes with the one before it."""
    is_wanted = next(filter(_WORDED.search, lines), None) in wanted
    for line in lines:
        is_wanted = line in wanted if _WORDED.search(line) else is_wanted
        if is_wanted:
            yield line


def _lines(text: bytes) -> list[bytes]:
    return io.BytesIO(text).readlines()


def _stretches(lines: list[bytes], anchors: set[bytes]) -> dict[bytes, list[bytes]]:
    """What follows each anchor, up to the next."""
    found: dict[bytes, list[bytes]] = {}
    stretch = found[b""] = []
    for line in lines:
        if line in anchors:
            stretch = found[line] = []
        else:
            stretch.append(line)
    return found


def _has_double(
    base: list[bytes], ours: list[bytes], theirs: list[bytes], merged: list[bytes]
) -> bool:
    if not (added := set(ours).intersection(theirs).difference(base)):
        return False
    surplus = Counter(merged) - (Counter(ours) | Counter(theirs))
    return any(map(_WORDED.search, added & surplus.keys()))


def _marked(ours: list[bytes], theirs: list[bytes], end: bytes) -> list[bytes]:
    lines = [b"<<<<<<< ours", *ours, b"=======", *theirs, b">>>>>>> theirs"]
    return [line if line.endswith(b"\n") else line + end for line in lines]
