"""A conversation, some turns at a time, from its end."""

import json
import os
import tempfile
import weakref
from array import array
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from markupsafe import Markup

from git_teleport.agents import conversation
from git_teleport.agents.base import Turn, readable
from git_teleport.errors import Failure
from git_teleport.hub.pages.session.typesetter import Passage, Typesetter

_MOST_TURNS, _MOST_CHARACTERS, _LONGEST_TURN = 150, 300_000, 100_000
_MOST_RECENT = 4


class ShownTurns(NamedTuple):
    first: int  # the number of turns before these
    turns: list[tuple[Turn, Markup | None]]  # with what an agent said as HTML
    problem: str = ""


class TurnFile:
    """A conversation's turns in a nameless file. The packed one can be read only from its start."""

    def __init__(self, packed: Iterable[bytes]) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 (it goes with its last reader)
        weakref.finalize(self, self._file.close)
        self._starts, self.problem = array("Q", [0]), ""
        try:
            for turn in conversation.turns(packed):
                size = self._file.write(json.dumps(_shortened(turn), ensure_ascii=False).encode())
                self._starts.append(self._starts[-1] + size)
        except Failure as failure:
            self.problem = failure.message
        self._file.flush()

    def __len__(self) -> int:
        return len(self._starts) - 1

    def __getitem__(self, number: int) -> Turn:
        start, end = self._starts[number : number + 2]
        return Turn(*json.loads(os.pread(self._file.fileno(), end - start, start)))


_recent: dict[str, TurnFile] = {}  # by the packed file's digest, oldest first


def unpacked(sha256: str, packed: Iterable[bytes]) -> TurnFile:
    """`packed` is read only if it has not been lately."""
    if (talk := _recent.pop(sha256, None)) is None:
        talk = TurnFile(packed)
    if not talk.problem:  # which may pass
        _recent[sha256] = talk
    for old in list(_recent)[:-_MOST_RECENT]:
        _recent.pop(old, None)
    return talk


def excerpt(talk: TurnFile, before: int | None, typesetter: Typesetter) -> ShownTurns:
    end = len(talk) if before is None else min(before, len(talk))
    kept, size = list[Turn](), 0
    for number in range(end - 1, max(0, end - _MOST_TURNS) - 1, -1):
        turn = talk[number]
        if (size := size + len(turn.text) + len(turn.detail)) > _MOST_CHARACTERS:
            break
        kept.append(turn)
    problem = talk.problem if before is None else ""
    return ShownTurns(end - len(kept), typeset(kept[::-1], typesetter), problem)


def typeset(turns: Sequence[Turn], typesetter: Typesetter) -> list[tuple[Turn, Markup | None]]:
    marked = as_prose([turn.text if turn.role == "assistant" else "" for turn in turns], typesetter)
    return [*zip(turns, marked, strict=True)]


def as_prose(texts: Iterable[str], typesetter: Typesetter) -> list[Markup | None]:
    found = typesetter.html_of([Passage(None, readable(text)) for text in texts])
    return [Markup(readable(html)) if html else None for html in found]  # &#x202e; is a control too


def _shortened(turn: Turn) -> Turn:
    if (extra := len(turn.text) - _LONGEST_TURN) <= 0:
        return turn
    note = f"… {extra:,} more characters, which 'git teleport show --transcript' prints"
    return turn._replace(text=f"{turn.text[:_LONGEST_TURN]}\n\n{note}")
