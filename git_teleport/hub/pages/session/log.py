"""A session's log, a stretch at a time, read backward from any place in it.

A place is an event's number and an offset in its bytes, as one integer.
"""

import json
from typing import NamedTuple

from markupsafe import Markup

from git_teleport.hub import events
from git_teleport.hub.pages.session.terminal import ESCAPE, Terminal
from git_teleport.hub.state import Hub
from git_teleport.model.events import Message, Output, bytes_of, parse_event
from git_teleport.text import printable
from git_teleport.units import KIB, MIB

PLACES = 1 << 26  # in an event, which is more than any has bytes
_MOST_BYTES, _MOST_LINES = 256 * KIB, 2000  # of a stretch
_MOST_READ, _COST_OF_EVENT = 16 * MIB, KIB  # for it, since events may hold little output or none
_CONTEXT = 8 * KIB  # before a stretch, where its colour may have been set
_OPEN_ROWS = 40  # that later output may still redraw


class Stretch(NamedTuple):
    floor: int  # the place that it was to reach back to
    start: int  # that it does
    settled: Markup
    open_from: int | None  # where the rest starts, which is drawn again when more comes
    open: Markup


class _Output(NamedTuple):
    content: bytes
    marks: list[tuple[int, int]]  # where each event starts in `content`, and as a place

    def place_of(self, offset: int) -> int:
        start, place = max(m for m in self.marks if m[0] <= offset) if offset else self.marks[0]
        return place + offset - start

    def offset_of(self, place: int) -> int:
        earlier = [each for each in self.marks if each[1] <= place]
        return earlier[-1][0] + place - earlier[-1][1] if earlier else 0


def place_after(number: int) -> int:
    return (number + 1) * PLACES


def stretch(hub: Hub, session_pk: int, floor: int, end: int, *, is_tail: bool) -> Stretch:
    output = _output_before(hub, session_pk, floor, end)
    if not output.marks or floor >= end:
        return Stretch(floor, floor, Markup(), floor if is_tail else None, Markup())
    content, first = output.content, output.offset_of(floor)
    offset = _start_in(content, first, is_whole=output.marks[0][1] <= floor)
    is_whole = offset == first and output.marks[0][1] <= floor
    start = floor if is_whole else output.place_of(offset)
    screen = Terminal(content[offset:], content[max(0, offset - _CONTEXT) : offset])
    if not is_tail:  # a line that was cut at a return is redrawn in the next stretch
        last = -1 if content.endswith(b"\r") else None
        return Stretch(floor, start, screen.html(0, last), None, Markup())
    rows = screen.rows[: max(1, len(screen.rows) - _OPEN_ROWS)]
    row, skipped = max((n, each.offset) for n, each in enumerate(rows) if each.offset is not None)
    open_from = output.place_of(offset + skipped) if row else start
    return Stretch(floor, start, screen.html(0, row), open_from, screen.html(row))


def text_of(body: str) -> bytes:
    """What a script has added is shown too."""
    match parse_event(event := json.loads(body)):
        case Output(text):
            return bytes_of(text)
        case Message(role, text):
            return _aside(f"{role}: {text}")
        case None if '"type":"control_request"' not in body:
            return _aside(json.dumps(event.get("data") or event, ensure_ascii=False)[:2000])
    return b""


def _aside(text: str) -> bytes:
    return b"\x1b[2m%s\x1b[22m\n" % printable(text, keep="\n\t").encode()


def _output_before(hub: Hub, session_pk: int, floor: int, end: int) -> _Output:
    pieces: list[tuple[int, bytes]] = []
    size = context = read = 0
    for number, body in events.backward(hub, session_pk, (end - 1) // PLACES):
        place = number * PLACES
        pieces.append((place, text := text_of(body)[: end - place]))
        size, read = size + len(text), read + len(body) + _COST_OF_EVENT
        context += min(len(text) + 64, max(0, floor - place))
        if context > _CONTEXT or size > _MOST_BYTES + _CONTEXT or read > _MOST_READ:
            break
    marks, size = [], 0
    for place, text in reversed(pieces):
        marks.append((size, place))
        size += len(text)
    return _Output(b"".join(text for _, text in reversed(pieces)), marks)


def _start_in(content: bytes, first: int, *, is_whole: bool) -> int:
    """At the start of a line if there is one, and never inside a character or an escape."""
    start = max(first, len(content) - _MOST_BYTES)
    if content.count(b"\n", start) > _MOST_LINES:
        start = len(content.rsplit(b"\n", _MOST_LINES)[0])
    if start == first and is_whole:
        return start
    for mark in (b"\n", b"\r"):
        if (found := content.find(mark, start, len(content) - 2)) >= 0:
            return found + 1
    for escape in ESCAPE.finditer(content, max(first, start - _CONTEXT)):
        if escape.end() > start:
            start = min(start, escape.start())
            break
    for _ in range(3):
        start -= first < start < len(content) and content[start] & 0xC0 == 0x80
    return start
