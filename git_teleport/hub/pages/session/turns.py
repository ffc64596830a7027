"""A conversation, some turns at a time, from its end."""

from collections import deque
from collections.abc import Iterable
from typing import NamedTuple

from markupsafe import Markup

from git_teleport.agents import conversation
from git_teleport.agents.base import Turn, readable
from git_teleport.errors import Failure
from git_teleport.hub.pages.session.typesetter import Passage, Typesetter

_MOST_TURNS, _MOST_CHARACTERS, _LONGEST_TURN = 150, 300_000, 100_000


class ShownTurns(NamedTuple):
    first: int  # the number of turns before these
    turns: list[tuple[Turn, Markup | None]]  # with what an agent said as HTML
    problem: str = ""


def excerpt(packed: Iterable[bytes], before: int | None, typesetter: Typesetter) -> ShownTurns:
    kept: deque[Turn] = deque()
    first, size, problem = 0, 0, ""
    try:
        for number, turn in enumerate(conversation.turns(packed)):
            if number == before:
                break
            kept.append(turn := _shortened(turn))
            size += len(turn.text) + len(turn.detail)
            while len(kept) > _MOST_TURNS or size > _MOST_CHARACTERS:
                oldest = kept.popleft()
                first, size = first + 1, size - len(oldest.text) - len(oldest.detail)
    except Failure as failure:
        problem = failure.message
    marked = as_prose([turn.text if turn.role == "assistant" else "" for turn in kept], typesetter)
    return ShownTurns(first, [*zip(kept, marked, strict=True)], problem)


def as_prose(texts: Iterable[str], typesetter: Typesetter) -> list[Markup | None]:
    found = typesetter.html_of([Passage(None, readable(text)) for text in texts])
    return [Markup(readable(html)) if html else None for html in found]  # &#x202e; is a control too


def _shortened(turn: Turn) -> Turn:
    if (extra := len(turn.text) - _LONGEST_TURN) <= 0:
        return turn
    note = f"… {extra:,} more characters, which 'git teleport show --transcript' prints"
    return turn._replace(text=f"{turn.text[:_LONGEST_TURN]}\n\n{note}")
