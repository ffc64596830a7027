"""A stack of branches that has been rewritten moves together, or not at all."""

from collections.abc import Sequence

from git_teleport.repo.checkout import Checkout
from git_teleport.session.lines.standing import Standing


def stacked_with(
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
