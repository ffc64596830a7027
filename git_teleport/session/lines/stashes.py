"""Where a repository stands on each stash. Only `sync` sends or takes one."""

import re
from typing import NamedTuple

from git_teleport.model.descent import STASHES
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.stashes import StashEntry, stash_list
from git_teleport.seed.positions import Position, Positions
from git_teleport.session.lines import deletion
from git_teleport.session.lines.exclusions import is_excluded, is_of_excluded_branch
from git_teleport.session.lines.standing import LineState
from git_teleport.session.lines.tips import Sighting, Tip

_LINE = re.compile(rf"{STASHES}([0-9a-f]{{40}}|[0-9a-f]{{64}})")


class StashStanding(NamedTuple):
    """Its being dropped here is `unsent`, and its being dropped elsewhere leaves it `behind`."""

    line: str
    state: LineState
    entry: StashEntry | None
    position: Position | None
    tips: list[Tip]  # those that the state is about


def stash_standings(
    checkout: Checkout, sighting: Sighting
) -> tuple[list[StashEntry], list[StashStanding]]:
    """The stash list; and the standings, of the oldest first. What is excluded has none."""
    if is_excluded(checkout.config, "stash"):
        return [], []
    present, by_line = stash_list(checkout), sighting.by_line()
    entries = {STASHES + entry.oid: entry for entry in reversed(present)}
    lines = dict.fromkeys([*filter(_LINE.fullmatch, reversed(by_line)), *entries])
    positions = Positions(checkout).recorded() if lines else {}
    return present, [
        _standing(line, entries.get(line), positions.get(line), by_line.get(line, []))
        for line in lines
        if not (line in entries and is_of_excluded_branch(checkout.config, entries[line]))
    ]


def _standing(
    line: str, entry: StashEntry | None, position: Position | None, tips: list[Tip]
) -> StashStanding:
    head, stored = entry and entry.oid, [tip for tip in tips if not tip.ends_line]
    news = deletion.untaken(head, position, tips)
    if (ending := deletion.deletion_of(head, position, tips)) and not news:
        state, about = LineState.BEHIND if position else LineState.CLOSED, [ending]
    elif entry and (stored or (position and deletion.is_stored(position, tips))):
        state, about = LineState.SYNCED if stored else LineState.CLOSED, stored
    elif news:
        state, about = LineState.BEHIND, news
    else:
        state, about = LineState.UNSENT if entry or stored else LineState.CLOSED, stored
    return StashStanding(line, state, entry, position, about)
