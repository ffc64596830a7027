"""Where a checkout stands on each line: the table in docs/lines.md."""

from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from git_teleport.errors import Failure
from git_teleport.model.descent import DETACHED, Version, joined
from git_teleport.repo.checkout import Checkout
from git_teleport.seed.positions import Position, Positions
from git_teleport.session.lines.held import Held, held_in
from git_teleport.session.lines.tips import Sighting, Tip


class LineState(StrEnum):
    SYNCED = "synced"
    UNSENT = "unsent"
    BEHIND = "behind"
    DIVERGED = "diverged"
    CLOSED = "closed"  # merged, removed, or deleted here


class Standing(NamedTuple):
    line: str
    state: LineState
    tip: Tip | None  # the one to take, or else the newest
    news: list[Tip]  # the tips that the work here does not descend from
    is_current: bool = False
    is_parked: bool = False  # `tip` has edits that no work tree here has
    work_tree: str | None = None  # the other one that has the branch out
    equals: Version = {}  # noqa: RUF012 (never mutated) tips that it equals without descending

    @property
    def has_news(self) -> bool:
        return self.state in (LineState.BEHIND, LineState.DIVERGED)


class _Branch(NamedTuple):
    head: str
    work_tree: str


def standings(checkout: Checkout, sighting: Sighting) -> list[Standing]:
    """The current line first, and then the newest. Branches that were never sent come last."""
    fields = "--format=%(refname)%00%(objectname)%00%(worktreepath)%00"
    with (
        checkout.git.start("for-each-ref", fields, "refs/heads/") as listing,
        checkout.git.start(
            "rev-list",
            "--ignore-missing",
            "HEAD",
            "--branches",
            "--not",
            "--remotes",
            "--max-count=100000",
            "--",
        ) as walk,
    ):
        held = Held("", None) if checkout.is_bare else held_in(checkout)
        words = listing.output().decode(errors="surrogateescape").split("\0")
        unpushed = set(walk.output().decode().split())
    names = (name.lstrip("\n") for name in words[:-1:3])
    branches = dict(zip(names, map(_Branch, words[1::3], words[2::3]), strict=True))
    by_line: dict[str, list[Tip]] = {held.line: []} if held.line else {}
    for tip in sighting.tips:
        by_line.setdefault(tip.line, []).append(tip)
    by_line |= {
        name: [] for name, b in branches.items() if name not in by_line and b.head in unpushed
    }
    judge, positions, found = (
        _Judge(checkout, set(sighting.closed), unpushed),
        Positions(checkout).all(),
        [],
    )
    for line, tips in by_line.items():
        branch, position = branches.get(line), positions.get(line)
        if line == held.line:
            found.append(judge.standing(held, position, tips)._replace(is_current=True))
        elif branch and branch.work_tree and (other := _work_tree_at(branch.work_tree)):
            standing = judge.standing(held_in(other), Positions(other).get(line), tips)
            found.append(standing._replace(line=line, work_tree=branch.work_tree))
        else:
            found.append(judge.away(line, branch.head if branch else None, position, tips))
    return found


def _work_tree_at(path: str) -> Checkout | None:
    try:
        return Checkout.rooted_at(Path(path))
    except Failure:
        return None


class _Judge(NamedTuple):
    checkout: Checkout
    closed: set[str]
    unpushed: set[str]

    def away(
        self, line: str, head: str | None, position: Position | None, tips: list[Tip]
    ) -> Standing:
        """A line that no work tree is on, so that only its branch can have changed."""
        if line == DETACHED and position:
            head = position.head
        is_as_marked = bool(position and position.head == head)
        held = Held(line, head, is_as_marked=is_as_marked)
        standing = self.standing(
            held, position and position._replace(has_wip=False, is_parked=False), tips
        )
        if position and position.head and not head and not standing.news:  # deleted here
            return standing._replace(state=LineState.CLOSED)
        is_open = standing.tip and self._is_open(standing.tip)
        if tips and not is_open and standing.state == LineState.SYNCED:
            return standing._replace(state=LineState.CLOSED)
        return standing._replace(
            is_parked=bool(is_open and not standing.news and standing.tip and standing.tip.has_wip)
        )

    def standing(self, held: Held, position: Position | None, tips: list[Tip]) -> Standing:
        equal = [tip for tip in tips if _equals(held, tip)]
        is_parked = bool(position and position.is_parked and not equal)
        own = position.version if position and not is_parked else {}
        equals = joined(*(tip.point.inherited for tip in equal if not tip.point.is_within(own)))
        version = joined(own, equals)
        news = [
            tip
            for tip in tips
            if self._is_open(tip) and not tip.point.is_within(version)
            if not self._is_contained(tip, held, position)
        ]
        news.sort(key=lambda tip: not (tip.has_wip or tip.has_own_commits))
        had_wip = position and position.has_wip and not is_parked
        is_bare = not (held.has_wip or had_wip or held.head in self.unpushed)
        is_unchanged = held.is_as_marked or (
            is_parked and position is not None and position.head == held.head and not held.has_wip
        )
        newest = next(iter(news or equal or [*filter(self._is_open, tips)] or tips), None)
        if not news:
            is_stored = position and any(position.point.is_within(tip.version) for tip in tips)
            is_synced = equal or (is_unchanged and is_stored) or is_bare
            state = LineState.SYNCED if is_synced else LineState.UNSENT
        elif ahead := [
            t for t in news if is_bare or self._continues(t, held, position, is_unchanged)
        ]:
            state, newest = LineState.BEHIND, ahead[0]
        else:
            state = LineState.DIVERGED
        return Standing(held.line, state, newest, news, is_parked=is_parked, equals=equals)

    def _is_open(self, tip: Tip) -> bool:
        return not (tip.ends_line or tip.id in self.closed)

    def _continues(
        self, tip: Tip, held: Held, position: Position | None, is_unchanged: bool
    ) -> bool:
        if position and is_unchanged and position.is_behind(tip.point):
            return True
        if held.latest in tip.ancestors:  # it went by way of a job
            return True
        is_fresh = not (held.has_wip or (position and position.head))
        return is_fresh and (held.head == tip.head or held.head in tip.commits)

    def _is_contained(self, tip: Tip, held: Held, position: Position | None) -> bool:
        """It is only commits, which came here through git. One that continues ours is news."""
        if (
            tip.has_wip
            or not (tip.head and held.head)
            or (position and position.is_behind(tip.point))
        ):
            return False
        return self.checkout.is_ancestor(tip.head, held.head)


def _equals(held: Held, tip: Tip) -> bool:
    if held.fingerprint and tip.fingerprint:
        return held.fingerprint == tip.fingerprint
    return held.head == tip.head and not (held.has_wip or tip.has_wip or tip.ends_line)
