"""An agent's turns as its log tells them, until the job ends and brings the conversation itself.

The log is all that every kind of environment sends while a job runs. It has the agent's words, a
line for each call and each failure, and the messages that were taken on.
"""

import itertools
import json
import re
from collections.abc import Iterator, Sequence

from git_teleport.agents.base import CALLED, FAILED, Turn
from git_teleport.hub import events
from git_teleport.hub.state import Hub
from git_teleport.model.events import Output, parse_event
from git_teleport.runner.steering import ACKNOWLEDGED, CONTINUED
from git_teleport.units import KIB

_MOST_READ, _MOST_TURNS = 128 * KIB, 100
_CALL = re.compile(rf"{CALLED}([\w.-]+(: .*)?)")


def newest(hub: Hub, session_pk: int, first: int, last: int) -> tuple[list[Turn], bool]:
    """Among the events of those numbers, and whether there are earlier ones."""
    pieces, size = [], 0
    for _, body in events.backward(hub, session_pk, last, first):
        if isinstance(event := parse_event(json.loads(body)), Output):
            pieces.append(event._replace(text=event.text[size - _MOST_READ :]))
        if (size := size + len(body)) >= _MOST_READ:
            break
    found = list(_turns_in(pieces[::-1]))
    is_cut = size >= _MOST_READ or len(found) > _MOST_TURNS
    return found[-_MOST_TURNS:], is_cut


def _turns_in(pieces: Sequence[Output]) -> Iterator[Turn]:
    """The rest of standard error, such as the setup's output, is no part of a conversation."""
    for is_stderr, run in itertools.groupby(pieces, lambda each: each.is_stderr):
        lines = "".join(each.text for each in run).split("\n")
        yield from _messages(lines) if is_stderr else _answers(lines)


def _messages(lines: Sequence[str]) -> Iterator[Turn]:
    for number, line in enumerate(lines):
        if found := ACKNOWLEDGED.match(line):
            later = (lines[n] for n in range(number + 1, len(lines)))
            rest = itertools.takewhile(lambda each: each.startswith(CONTINUED), later)
            said = [line[found.end() :], *(each.removeprefix(CONTINUED) for each in rest)]
            yield Turn("user", "\n".join(said))


def _answers(lines: Sequence[str]) -> Iterator[Turn]:
    words, is_fenced = list[str](), False
    for line in lines:
        is_fenced ^= line.lstrip().startswith("```")
        if is_fenced or not (tool := _tool_turn(line)):
            words.append(line)
            continue
        yield from _spoken(words)
        yield tool
        words = []
    yield from _spoken(words)


def _tool_turn(line: str) -> Turn | None:
    if line.startswith(FAILED):
        return Turn("tool_result", line.removeprefix(FAILED), failed=True)
    return Turn("tool_call", call[1]) if (call := _CALL.fullmatch(line)) else None


def _spoken(lines: Sequence[str]) -> list[Turn]:
    return [Turn("assistant", text)] if (text := "\n".join(lines).strip()) else []
