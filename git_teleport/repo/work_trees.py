"""The work trees of one repository."""

import contextlib
from pathlib import Path

from git_teleport.errors import Failure
from git_teleport.repo.checkout import Checkout


def work_trees(checkout: Checkout) -> list[Checkout]:
    """Its own first. Those that are gone, or on a disk that is not mounted, are left out."""
    found = [] if checkout.is_bare else [checkout]
    if not any(checkout.common_dir.glob("worktrees/*")):
        return found
    for line in checkout.git.text("worktree", "list", "--porcelain", "-z").split("\0"):
        if line.startswith("worktree ") and (top := Path(line[9:])) != checkout.top:
            with contextlib.suppress(Failure):
                other = Checkout.rooted_at(top)
                # A copy of a repository still lists the original's.
                if other and other.common_dir == checkout.common_dir:
                    found += [other] if other.git_dir != checkout.git_dir else []
    return found
