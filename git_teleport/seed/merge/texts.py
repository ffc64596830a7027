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

    def with_doubles_marked(self) -> bytes | None:
        """With conflict markers where it has an edit of both sides' twice. None if it has none.

        Among lines that repeat, each side's diff may put the same edit in another place, and git
        then makes both. So two copies count as one edit unless a line that is unique parts them.
        """
        texts = [_lines(text) for text in self]
        anchors = set.intersection(*({k for k, n in Counter(t).items() if n == 1} for t in texts))
        base, ours, theirs, merged = (_stretches(text, anchors) for text in texts)
        doubled = {
            anchor: _marked(ours[anchor], theirs[anchor])
            for anchor, stretch in merged.items()
            if _has_double(base[anchor], ours[anchor], theirs[anchor], stretch)
        }
        if not doubled:
            return None
        return b"".join(anchor + b"".join(lines) for anchor, lines in (merged | doubled).items())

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


def _marked(ours: list[bytes], theirs: list[bytes]) -> list[bytes]:
    end = b"\r\n" if ours[0].endswith(b"\r\n") else b"\n"
    here, there = (b"".join(s) + (b"" if s[-1].endswith(b"\n") else end) for s in (ours, theirs))
    return [b"<<<<<<< ours" + end, here, b"=======" + end, there, b">>>>>>> theirs" + end]
