"""Where a checkout stands on each line: the table in docs/lines.md."""

from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from git_teleport.errors import Failure
from git_teleport.model.descent import DETACHED, Version, joined
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.git import Process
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
    with _start_listing(checkout) as listing, _start_unpushed(checkout) as walk:
        held = Held("", None) if checkout.is_bare else held_in(checkout)
        branches, unpushed = _branches_in(listing.output()), set(walk.output().decode().split())
    by_line: dict[str, list[Tip]] = {held.line: []} if held.line else {}
    for tip in sighting.tips:
        by_line.setdefault(tip.line, []).append(tip)
    for name, branch in branches.items():
        if branch.head in unpushed:
            by_line.setdefault(name, [])
    judge, positions = _Judge(checkout, set(sighting.closed), unpushed), Positions(checkout).all()

    def standing_on(line: str, tips: list[Tip]) -> Standing:
        branch, position = branches.get(line), positions.get(line)
        if line == held.line:
            return judge.standing(held, position, tips)._replace(is_current=True)
        if branch and branch.work_tree and (other := _work_tree_at(branch.work_tree)):
            there = judge.standing(held_in(other), Positions(other).get(line), tips)
            return there._replace(line=line, work_tree=branch.work_tree)
        return judge.away(line, branch.head if branch else None, position, tips)

    return [standing_on(line, tips) for line, tips in by_line.items()]


def _start_listing(checkout: Checkout) -> Process:
    fields = "--format=%(refname)%00%(objectname)%00%(worktreepath)%00"
    return checkout.git.start("for-each-ref", fields, "refs/heads/")


def _branches_in(listing: bytes) -> dict[str, _Branch]:
    words = listing.decode(errors="surrogateescape").split("\0")
    names = (name.lstrip("\n") for name in words[:-1:3])
    return dict(zip(names, map(_Branch, words[1::3], words[2::3]), strict=True))


def _start_unpushed(checkout: Checkout) -> Process:
    revisions = ("HEAD", "--branches", "--not", "--remotes", "--")
    return checkout.git.start("rev-list", "--ignore-missing", "--max-count=100000", *revisions)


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
        if tips and not is_open and standing.state == LineState.SYNCED:  # though it has nothing
            return standing._replace(state=LineState.CLOSED)
        has_edits = is_open and not standing.news and standing.tip and standing.tip.has_wip
        # If the branch went on with them in the work tree, they have been committed or dropped.
        is_left = is_as_marked or not position or position.is_parked
        return standing._replace(is_parked=bool(has_edits and is_left))

    def standing(self, held: Held, position: Position | None, tips: list[Tip]) -> Standing:
        equal = [tip for tip in tips if _equals(held, tip)]
        is_parked = bool(position and position.is_parked and not equal)
        taken = position.version if position and not is_parked else {}
        untaken = [tip for tip in tips if not tip.point.is_within(taken)]
        # To have the same files is as good as having taken it, unless more than files came.
        equals = joined(
            *(t.point.inherited for t in untaken if t in equal and not self._brings_more(t))
        )
        news = [
            tip
            for tip in untaken
            if not tip.point.is_within(equals) and self._is_news(tip, held, position)
        ]
        news.sort(key=lambda tip: not (tip.has_wip or tip.has_own_commits))
        had_wip = position and position.has_wip and not is_parked
        is_unfinished = held.has_wip or held.head in self.unpushed
        has_nothing = not (is_unfinished or had_wip)
        is_unchanged = held.is_as_marked or (
            is_parked and position is not None and position.head == held.head and not held.has_wip
        )
        if news:
            ahead = [
                tip
                for tip in news
                if has_nothing or tip in equal or self._continues(tip, held, position, is_unchanged)
            ]
            state = LineState.BEHIND if ahead else LineState.DIVERGED
            return Standing(
                held.line, state, (ahead or news)[0], news, is_parked=is_parked, equals=equals
            )
        open_tips = list(filter(self._is_open, tips))
        newest = next(iter(equal or open_tips or tips), None)
        is_stored = position and any(position.point.is_within(tip.version) for tip in tips)
        if position and position.is_direct and open_tips and not is_stored:
            has_nothing = False  # the store still offers what has been dropped here
        if not (has_nothing or equal or (is_unchanged and is_stored)):
            state = LineState.UNSENT
            # Git took the edits away, by a stash or a switch, and the tip still has them.
            if open_tips and open_tips[0].head == held.head and not held.has_wip:
                is_parked = open_tips[0].has_wip
        else:
            state = LineState.CLOSED if is_unfinished and not open_tips else LineState.SYNCED
        return Standing(held.line, state, newest, [], is_parked=is_parked, equals=equals)

    def _is_news(self, tip: Tip, held: Held, position: Position | None) -> bool:
        if self._is_open(tip):
            return _equals(held, tip) or not self._is_contained(tip, held, position)
        # It finished the edits here, which would otherwise be in the way of a pull.
        is_stale = held.is_as_marked and position and position.has_wip
        is_finished = not (tip.ends_line or tip.has_wip)
        return bool(is_stale and is_finished and position and position.is_behind(tip.point))

    def _brings_more(self, tip: Tip) -> bool:
        if tip.has_conversation or not tip.carried_names:
            return tip.has_conversation
        from git_teleport.session.carry.inventory import news_among

        return bool(news_among(self.checkout, [tip], tip.line))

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
