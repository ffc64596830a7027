"""The escape sequences that matter when a terminal joins a program late, or leaves it early."""

import re
from collections.abc import Iterable, Iterator

from git_teleport.units import KIB

# Ctrl-], also as kitty's and xterm's extended keyboards report it.
DETACH_KEY = re.compile(rb"\x1d|\x1b\[93;5u|\x1b\[27;5;93~")
_REPLAYED = 64 * KIB
_LONGEST_SETTING = 40
_PLAIN_TEXT = b"\x1b[m"
# A terminal would type its answer to a program that has stopped waiting for one.
_QUESTION = re.compile(
    rb"\x1b\[([>=?]?[0-9;]*[nc]|\??[0-9;]*\$p|>[0-9]*q|\?u|(1[0-9]|2[01])t)"
    rb"|\x1b\][0-9a-z;]*\?(\x07|\x1b\\)|\x1bP[+$]q[^\x1b]*\x1b\\"
)
_PRIVATE_MODE = re.compile(rb"\x1b\[\?([0-9;]+)([hl])")
_ON_AT_FIRST = (b"7", b"25")  # wrapping, and the cursor
# Cursor keys, the second screen, the mouse, focus reports and bracketed paste.
_OFF_AT_FIRST = b"1 47 1047 1049 1000 1002 1003 1004 1005 1006 1015 2004".split()
# What sets each of the others, and what undoes it.
_SETTINGS = {
    re.compile(rb"\x1b=|(\x1b>)"): b"\x1b>",  # the keypad
    re.compile(rb"\x1b\[>[0-9]+u|(\x1b\[<[0-9]*u)"): b"\x1b[<u",  # kitty's keyboard
    re.compile(rb"\x1b\[>4;[12]m|(\x1b\[>4;?0?m)"): b"\x1b[>4m",  # xterm's
    re.compile(rb"\x1b\[[0-9]+;[0-9]+r|(\x1b\[r)"): b"\x1b7\x1b[r\x1b8",  # the scrolling region
}


class Modes:
    """How a program's output has left a terminal different."""

    def __init__(self) -> None:
        self._changed: dict[bytes, bytes] = {}  # from what undoes each to what set it
        self._end = b""

    def note(self, chunk: bytes) -> None:
        text = self._end + chunk
        self._end = text[-_LONGEST_SETTING:]
        if b"\x1b" not in text:
            return
        for numbers, letter in _PRIVATE_MODE.findall(text):
            for number in numbers.split(b";"):
                if number in _ON_AT_FIRST or number in _OFF_AT_FIRST:
                    mode, usual = b"\x1b[?" + number, b"h" if number in _ON_AT_FIRST else b"l"
                    self._set(mode + usual, None if letter == usual else mode + letter)
        for pattern, undoing in _SETTINGS.items():
            for match in pattern.finditer(text):
                self._set(undoing, None if match[1] else match[0])

    def redoing(self) -> bytes:
        return b"".join(self._changed.values())

    def undoing(self) -> bytes:
        return b"".join(reversed(self._changed)) + _PLAIN_TEXT

    @property
    def is_in_mid_line(self) -> bool:
        return self._end[-1:] not in b"\n"

    def _set(self, undoing: bytes, setting: bytes | None) -> None:
        if setting:
            self._changed[undoing] = setting
        else:
            self._changed.pop(undoing, None)


def replay(chunks: Iterable[bytes], backlog: int) -> Iterator[bytes]:
    """Of the first `backlog` bytes only the end, in the modes that the rest had set."""
    modes, kept, is_cut = Modes(), b"", False
    for chunk in chunks:
        if backlog > 0:
            kept, chunk, backlog = kept + chunk[:backlog], chunk[backlog:], backlog - len(chunk)
            if len(kept) > _REPLAYED:
                modes.note(kept[:-_REPLAYED])
                kept, is_cut = kept[-_REPLAYED:], True
            if backlog <= 0:
                start = kept.find(b"\n") + 1 if is_cut else 0
                modes.note(kept[:start])
                yield modes.redoing() + _QUESTION.sub(b"", kept[start:])
        yield chunk
