"""What `resume` and `restore` share: where the work goes, and the ways past a refusal."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import click

from git_teleport.cli import options, ui
from git_teleport.errors import Refusal
from git_teleport.repo.checkout import Checkout

if TYPE_CHECKING:
    from git_teleport.seed.restore.restore import Restored, Restoring

WhenDirty = Literal["refuse", "stash"]
_WORKTREE = "--worktree to continue in a new work tree beside this one"
_STASH = "--stash to set them aside"
_IN_THE_WAY = ("dirty", "diverged", "branch_in_use", "branch_conflict", "operation_in_progress")

ways_forward = options.combined(
    click.option("--stash", is_flag=True, help="Stash whatever is in the way."),
    click.option("--worktree", is_flag=True, help="Use a new linked work tree."),
)


def arrive(
    start: Callable[[WhenDirty], "Restoring"],
    checkout: Checkout | None,
    directory: Path | None,
    label: str,
    *,
    stash: bool,
    worktree: bool,
    can_repeat: bool = True,
) -> "Restored":
    """`start` opens the seed anew. `label` goes into the names of a new work tree and branch."""
    if stash and worktree:
        raise click.UsageError("--stash and --worktree cannot be used together")
    if worktree:
        checkout = checkout or Checkout.current()
        beside = checkout.top.with_name(f"{checkout.top.name}-{label}")
        return start("refuse").in_worktree(checkout, directory or beside, label)
    try:
        restoring = start("stash" if stash else "refuse")
        return (
            restoring.into(directory)
            if directory
            else restoring.here(checkout or Checkout.current())
        )
    except Refusal as refusal:
        here = Checkout.rooted_at(directory) if directory else checkout
        if refusal.code not in _IN_THE_WAY or not here:
            raise
        can_stash = refusal.code == "dirty" and not refusal.hint and not stash
        if not (can_repeat and ui.can_prompt()):
            ways = ", or ".join([_STASH, _WORKTREE] if can_stash else [_WORKTREE])
            refusal.hint = f"{refusal.hint}, or add {ways}" if refusal.hint else f"add {ways}"
            raise
        ui.report(refusal, "error")
        choices = ["stash", "worktree", "quit"][0 if can_stash else 1 :]
        answer = click.prompt("Go on with", type=click.Choice(choices), default="quit", err=True)
        if answer == "quit":
            raise click.exceptions.Exit(1) from None
        return arrive(
            start, here, None, label, stash=answer == "stash", worktree=answer == "worktree"
        )
