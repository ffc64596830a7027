"""Where a checkout stands on each line: the table in docs/lines.md."""

from collections.abc import Mapping, Sequence
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from git_teleport.model.descent import DETACHED, Version, joined
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.work_trees import work_trees_at
from git_teleport.seed.positions import Position, Positions
from git_teleport.session.lines import deletion
from git_teleport.session.lines.examination import Examination
from git_teleport.session.lines.held import Held
from git_teleport.session.lines.local_work import LocalWork, settles_a_fork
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
    head: str | None = None
    is_unsent: bool = False  # it has something that the store lacks, whatever the news

    @property
    def has_news(self) -> bool:
        return self.state in (LineState.BEHIND, LineState.DIVERGED)


def standings(
    examined: Checkout | Examination,
    sighting: Sighting,
    trees: Sequence[Checkout] = (),
    *,
    keeps_heads_apart: bool = False,
) -> list[Standing]:
    """The current line first, and then the newest. Branches that were never sent come last.

    Other work trees are looked at if they are among the `trees`, or are on one of those lines.
    See `standing_in` for `keeps_heads_apart`.
    """
    with Examination(examined) if isinstance(examined, Checkout) else examined as done:
        checkout, held, branches = done.checkout, done.held, done.branches
        judge = _Judge(checkout, set(sighting.closed), done.unpushed)
    tips = {line: own for line, own in sighting.by_line().items() if not own[0].is_stash}
    lines = [*tips, *(name for name, each in branches.items() if each.head in judge.unpushed)]
    positions = Positions(checkout)
    recorded = positions.recorded() | positions.among([DETACHED])
    lines += (
        n for n, b in branches.items() if (p := recorded.get(n)) and p.has_wip and p.head == b.head
    )
    if not trees:
        paths = (branches[line].work_tree for line in {*lines} & branches.keys() - {held.line})
        trees = work_trees_at(checkout, map(Path, filter(None, paths)))
    found = [judge.here(held, tips, keeps_heads_apart)] if held.line else []
    for tree in (tree for tree in trees if tree.git_dir != checkout.git_dir):
        there = standing_in(tree, sighting, keeps_heads_apart=True)
        found.append(there._replace(is_current=False, work_tree=str(tree.top)))
    taken = {each.line for each in found if each.is_current or each.line != DETACHED}
    for line in (line for line in dict.fromkeys(lines) if line not in taken):
        head = branches[line].head if line in branches else None
        found.append(judge.away(line, head, recorded.get(line), tips.get(line, [])))
    order = {line: number for number, line in enumerate(dict.fromkeys(lines))}
    return sorted(
        found, key=lambda s: (not s.is_current, order.get(s.line, len(order)), bool(s.work_tree))
    )


def standing_in(tree: Checkout, sighting: Sighting, *, keeps_heads_apart: bool = False) -> Standing:
    """Of the line that it is on.

    All work on no branch is one line. With `keeps_heads_apart`, a detached HEAD hears only of
    work that it has had a part in.
    """
    with Examination(tree) as done:
        held, judge = done.held, _Judge(tree, set(sighting.closed), done.unpushed)
    return judge.here(held, sighting.by_line(), keeps_heads_apart)


class _Judge(NamedTuple):
    checkout: Checkout
    closed: set[str]
    unpushed: set[str]

    def here(self, held: Held, by_line: Mapping[str, list[Tip]], is_apart: bool) -> Standing:
        position, tips = Positions(self.checkout).get(held.line), by_line.get(held.line, [])
        if is_apart and held.line == DETACHED:
            has_work = held.has_wip or held.is_as_marked or held.head in self.unpushed
            known = position.version.keys() if position and has_work else set()
            tips = [tip for tip in tips if not known.isdisjoint(tip.version)]
        return self.standing(held, position, tips)._replace(is_current=True)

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
        if deletion.is_deleted_here(head, position):
            news = [t for t in standing.news if t in deletion.untaken(head, position, tips)]
            state = LineState.BEHIND if news else LineState.CLOSED
            return standing._replace(state=state, news=news, is_unsent=False)
        if position and position.has_wip and head:
            is_lost = is_as_marked and not deletion.is_stored(position, tips)
            if is_lost or not (is_as_marked or position.is_parked):
                state = LineState.DIVERGED if standing.news else LineState.UNSENT
                return standing._replace(state=state, is_unsent=True)
        is_open = standing.tip and self._is_open(standing.tip)
        if tips and not is_open and standing.state == LineState.SYNCED:  # though it has nothing
            return standing._replace(state=LineState.CLOSED)
        has_edits = is_open and not standing.news and standing.tip and standing.tip.has_wip
        # If the branch went on with them in the work tree, they have been committed or dropped.
        is_left = is_as_marked or not position or position.is_parked
        return standing._replace(is_parked=bool(has_edits and is_left))

    def standing(self, held: Held, position: Position | None, tips: list[Tip]) -> Standing:
        equal = [tip for tip in tips if _equals(held, tip)]
        ours = LocalWork.of(
            held, position, is_unpushed=held.head in self.unpushed, is_a_tip=bool(equal)
        )
        untaken = [tip for tip in tips if not tip.point.is_within(ours.taken)]
        # To have the same files is as good as having taken it, unless more than files came.
        equals = joined(
            *(t.point.inherited for t in untaken if t in equal and not self._brings_more(t))
        )
        if position and position.is_parked and not ours.is_parked:  # the edits have come back
            equals = joined(equals, equal[0].point.inherited)
        news = [t for t in untaken if not t.point.is_within(equals) and self._is_news(t, ours)]
        news.sort(key=lambda tip: not (tip.has_wip or tip.has_own_commits))
        open_tips = list(filter(self._is_open, tips))
        is_unsent = not equal and ours.is_unsent(tips, open_tips)
        if any(tip not in equal and tip.point.is_within(ours.taken) for tip in open_tips):
            is_unsent = is_unsent or settles_a_fork(ours.taken, tips)
        tip, is_parked = next(iter(equal or open_tips or tips), None), ours.is_parked
        if ahead := [each for each in news if each in equal or ours.gives_way_to(each)]:
            state, tip = LineState.BEHIND, ahead[0]
        elif news:
            state, tip = LineState.DIVERGED, news[0]
        elif is_unsent:
            state = LineState.UNSENT
            # Git took the edits away, by a stash or a switch, and the tip still has them.
            if open_tips and open_tips[0].head == held.head and not held.has_wip:
                is_parked = open_tips[0].has_wip
        else:
            state = LineState.CLOSED if ours.is_unfinished and not open_tips else LineState.SYNCED
        return Standing(
            held.line,
            state,
            tip,
            news,
            is_parked=is_parked,
            equals=equals,
            head=held.head,
            is_unsent=is_unsent,
        )

    def _is_news(self, tip: Tip, ours: LocalWork) -> bool:
        if self._is_open(tip):
            return _equals(ours.held, tip) or not self._is_contained(tip, ours)
        return ours.is_finished_by(tip)

    def _brings_more(self, tip: Tip) -> bool:
        if tip.has_conversation or not tip.carried_names:
            return tip.has_conversation
        from git_teleport.session.carry.inventory import news_among

        return bool(news_among(self.checkout, [tip], tip.line))

    def _is_open(self, tip: Tip) -> bool:
        return not (tip.ends_line or tip.id in self.closed)

    def _is_contained(self, tip: Tip, ours: LocalWork) -> bool:
        """It is only commits, which came here through git. One that continues ours is news."""
        head = ours.held.head
        if tip.has_wip or not (tip.head and head) or ours.is_behind(tip):
            return False
        is_ahead = head != tip.head and head in tip.commits
        return not is_ahead and self.checkout.is_ancestor(tip.head, head)


def _equals(held: Held, tip: Tip) -> bool:
    if held.fingerprint and tip.fingerprint:
        return held.fingerprint == tip.fingerprint
    return held.head == tip.head and not (held.has_wip or tip.has_wip or tip.ends_line)
