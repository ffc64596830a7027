"""Where arriving work goes, and the ways past a refusal. `resume` and `restore` share them."""

import contextlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from git_teleport.errors import Failure, Refusal
from git_teleport.repo.checkout import Checkout

if TYPE_CHECKING:
    from git_teleport.seed.restore.restore import Restore, Restored

Attempt = Literal["refuse", "stash", "worktree", "merge", "trivial merge"]
Way = Literal["merge", "stash", "worktree"]
# Given a refusal and the ways past it, chooses one. None lets the refusal stand.
Ask = Callable[[Refusal, Sequence[Way]], Way | None]

_HINTS = {
    "merge": "--merge to combine both",
    "stash": "--stash to set the changes here aside",
    "worktree": "--worktree to continue in a new work tree beside this one",
}
_IN_THE_WAY = (
    *("dirty", "diverged", "conflict"),
    *("branch_in_use", "branch_conflict", "operation_in_progress"),
)


def chosen_way(
    *, stash: bool, worktree: bool, merge: bool = False, allow_conflicts: bool = False
) -> Way | None:
    if allow_conflicts and not merge:
        raise Failure("usage", "--allow-conflicts needs --merge")
    wanted: dict[Way, bool] = {"merge": merge, "stash": stash, "worktree": worktree}
    ways = [way for way, is_wanted in wanted.items() if is_wanted]
    if len(ways) > 1:
        raise Failure("usage", f"--{ways[0]} and --{ways[1]} cannot be used together")
    return ways[0] if ways else None


def arrive(
    start: Callable[[Attempt], "Restore"],
    checkout: Checkout | None,
    directory: Path | None,
    label: str,
    way: Way | None = None,
    ask: Ask | None = None,
    mergeable: Callable[[Refusal], bool] = lambda _: False,
) -> "Restored":
    """`start` opens the seed anew. `label` goes into the names of a new work tree and branch."""
    if way == "worktree":
        checkout = checkout or Checkout.bare() or Checkout.current()
        return start(way).in_worktree(checkout, directory or _beside(checkout, label), label)
    try:
        restoring = start(way or "refuse")
        if directory:
            return restoring.into(directory)
        return restoring.here(checkout or Checkout.current())
    except Refusal as refusal:
        here = Checkout.rooted_at(directory) if directory else checkout
        if refusal.code not in _IN_THE_WAY or not here:
            raise
        ways: list[Way] = []
        if way != "merge" and refusal.code in ("dirty", "diverged") and mergeable(refusal):
            with contextlib.suppress(Refusal):  # a pull, or the same change, is no conflict
                return start("trivial merge").here(here)
            ways.append("merge")
        if refusal.code == "dirty" and not refusal.hint and not way:
            ways.append("stash")
        if refusal.code == "dirty" and not refusal.hint and way == "merge":
            refusal.hint = "they are on another branch, so send or stash them first"
        ways.append("worktree")
        if ask and (answer := ask(refusal, ways)) in ways:
            return arrive(start, here, None, label, answer, ask)
        flags = ", or ".join(_HINTS[each] for each in ways)
        refusal.hint = f"{refusal.hint}; or use {flags}" if refusal.hint else f"add {flags}"
        raise


def _beside(checkout: Checkout, label: str) -> Path:
    """A bare repository is called NAME.git, or has no name and lies among its work trees."""
    name = checkout.top.name
    if checkout.is_bare:
        name = "" if name.startswith(".") else name.removesuffix(".git")
    return checkout.top.with_name(f"{name}-{label}" if name else label)
