"""A stack of branches that has been rewritten moves together, or not at all."""

from collections.abc import Sequence

from git_teleport.errors import Refusal
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.git import lines as as_input
from git_teleport.repo.refnames import short_name
from git_teleport.seed.merge.states import committed, merge_states
from git_teleport.seed.restore.merge_plan import published_commits
from git_teleport.session.lines.standing import Standing
from git_teleport.session.sync.branches import ShelvedBranch
from git_teleport.session.sync.checked_out import CheckedOutLine
from git_teleport.session.sync.exchange import Exchange

SyncingLine = CheckedOutLine | ShelvedBranch


def rehearse(checkout: Checkout, lines: Sequence[CheckedOutLine]) -> None:
    """Work trees are written in turn, so the first must know whether the last can follow."""
    standings = [each.standing for each in lines]
    for line in lines:
        if _stacked_with(checkout, [line.standing], standings):
            line.rehearse()


def hold(checkout: Checkout, lines: Sequence[SyncingLine]) -> None:
    """Hold back each line that would part from one which is stuck."""
    stuck = [each.standing for each in lines if each.is_stuck]
    moving = {each.standing.line: each for each in lines if not each.report.error}
    waiting = _stacked_with(checkout, stuck, [each.standing for each in moving.values()])
    for line, cause in waiting.items():
        message = f"it was rebased along with '{short_name(cause)}', and waits for that"
        moving[line].report.fail(Refusal("stacked", message, hint="see to that, and sync again"))
        moving[line].hold_back()


def rejoin(exchange: Exchange, lines: Sequence[SyncingLine]) -> None:
    """Merged one by one, an upper branch gets copies of its own of a lower one's commits."""
    moved = [each for each in lines if each.old_head and each.new_head not in (None, each.old_head)]
    if exchange.dry_run or len(moved) < 2:
        return
    below = {each: _below(exchange.checkout, each, moved) for each in moved if each.is_merged}
    heights = {each: len(below.get(each, ())) for each in moved}
    for upper in sorted(below, key=heights.__getitem__):
        for lower in sorted(below[upper], key=heights.__getitem__):
            with upper.report.failing_alone():
                _put_on(exchange, upper, lower)


def _below(
    checkout: Checkout, upper: SyncingLine, others: Sequence[SyncingLine]
) -> list[SyncingLine]:
    """Those that it was built on before the sync."""
    revisions = as_input([*(each.old_head or "" for each in others), f"^{upper.old_head}"])
    beside = set(checkout.git.text("rev-list", "--stdin", stdin=revisions).split())
    return [each for each in others if each is not upper and each.old_head not in beside]


def _put_on(exchange: Exchange, upper: SyncingLine, lower: SyncingLine) -> None:
    """Only if it has all of the lower one's changes already, so that no file changes."""
    objects, published = exchange.objects, published_commits(exchange.refs, ())
    ours, theirs = (committed(objects, e.new_head, upper.standing.line) for e in (upper, lower))
    joined = merge_states(objects, None, ours, theirs, published, {}).snapshot
    is_same = joined.head_tree == ours.head_tree and not joined.conflicts
    if is_same and joined.head and joined.head != ours.head:
        upper.rewrite(joined.head)


def _stacked_with(
    checkout: Checkout, stuck: Sequence[Standing], moving: Sequence[Standing]
) -> dict[str, str]:
    """For each of the `moving` lines that must wait, the `stuck` one that it waits for."""
    waiting = {each.line: each.line for each in stuck}
    pending = list(stuck)
    while pending:
        one = pending.pop()
        for other in (each for each in moving if each.line not in waiting):
            if _would_part(checkout, one, other) or _would_part(checkout, other, one):
                waiting[other.line] = waiting[one.line]
                pending.append(other)
    return {line: cause for line, cause in waiting.items() if line != cause}


def _would_part(checkout: Checkout, lower: Standing, upper: Standing) -> bool:
    if not (lower.head and upper.head and lower.news and upper.news):
        return False
    tip = lower.tip or lower.news[0]
    is_kept = lower.head in (tip.head, *tip.commits) or any(
        checkout.is_ancestor(lower.head, newer) for newer in (tip.head, tip.default_tip) if newer
    )
    return not is_kept and checkout.is_ancestor(lower.head, upper.head)
