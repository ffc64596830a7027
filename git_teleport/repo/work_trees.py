"""The work trees of one repository."""

import contextlib
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from git_teleport.errors import Failure
from git_teleport.repo.checkout import Checkout


class ListedWorkTree(NamedTuple):
    top: Path
    branch: str | None
    lock_reason: str | None


def listed_work_trees(checkout: Checkout) -> list[ListedWorkTree]:
    """As git has them, whether or not they are there. Empty if there is only the main one."""
    if not any(checkout.common_dir.glob("worktrees/*")):
        return []
    records = checkout.git.text("worktree", "list", "--porcelain", "-z").split("\0\0")[:-1]
    fields = (dict(line.partition(" ")[::2] for line in each.split("\0")) for each in records)
    return [ListedWorkTree(Path(f["worktree"]), f.get("branch"), f.get("locked")) for f in fields]


def work_trees(checkout: Checkout) -> list[Checkout]:
    """Its own first."""
    others = work_trees_at(checkout, (each.top for each in listed_work_trees(checkout)))
    return others if checkout.is_bare else [checkout, *others]


def work_trees_at(checkout: Checkout, tops: Iterable[Path]) -> list[Checkout]:
    """Not its own, nor those that are gone or on a disk that is not mounted."""
    found = []
    for top in tops:
        with contextlib.suppress(Failure):
            other = Checkout.rooted_at(top) if top != checkout.top else None
            # A copy of a repository still lists the original's.
            if other and other.common_dir == checkout.common_dir:
                found += [other] if other.git_dir != checkout.git_dir else []
    return found
