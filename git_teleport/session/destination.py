"""Where arriving work goes, and the ways past a refusal. `resume` and `restore` share them."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from git_teleport.errors import Failure, Refusal
from git_teleport.repo.checkout import Checkout

if TYPE_CHECKING:
    from git_teleport.seed.restore.restore import Restore, Restored

WhenDirty = Literal["refuse", "stash"]
Way = Literal["stash", "worktree"]
# Given a refusal and the ways past it, chooses one. None lets the refusal stand.
Ask = Callable[[Refusal, Sequence[Way]], Way | None]

_HINTS = {
    "stash": "--stash to set them aside",
    "worktree": "--worktree to continue in a new work tree beside this one",
}
_IN_THE_WAY = ("dirty", "diverged", "branch_in_use", "branch_conflict", "operation_in_progress")


def chosen_way(*, stash: bool, worktree: bool) -> Way | None:
    if stash and worktree:
        raise Failure("usage", "--stash and --worktree cannot be used together")
    return "stash" if stash else "worktree" if worktree else None


def arrive(
    start: Callable[[WhenDirty], "Restore"],
    checkout: Checkout | None,
    directory: Path | None,
    label: str,
    way: Way | None = None,
    ask: Ask | None = None,
) -> "Restored":
    """`start` opens the seed anew. `label` goes into the names of a new work tree and branch."""
    if way == "worktree":
        checkout = checkout or Checkout.bare() or Checkout.current()
        return start("refuse").in_worktree(checkout, directory or _beside(checkout, label), label)
    try:
        restoring = start("stash" if way else "refuse")
        if directory:
            return restoring.into(directory)
        return restoring.here(checkout or Checkout.current())
    except Refusal as refusal:
        here = Checkout.rooted_at(directory) if directory else checkout
        if refusal.code not in _IN_THE_WAY or not here:
            raise
        can_stash = refusal.code == "dirty" and not refusal.hint and not way
        ways: list[Way] = ["stash", "worktree"] if can_stash else ["worktree"]
        if ask and (answer := ask(refusal, ways)) in ways:
            return arrive(start, here, None, label, answer, ask)
        flags = ", or ".join(_HINTS[each] for each in ways)
        refusal.hint = f"{refusal.hint}, or add {flags}" if refusal.hint else f"add {flags}"
        raise


def _beside(checkout: Checkout, label: str) -> Path:
    """A bare repository is called NAME.git, or has no name and lies among its work trees."""
    name = checkout.top.name
    if checkout.is_bare:
        name = "" if name.startswith(".") else name.removesuffix(".git")
    return checkout.top.with_name(f"{name}-{label}" if name else label)
