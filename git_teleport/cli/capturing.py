"""What the verbs that take a snapshot share: their options, and their receipt."""

import os
import shlex
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from git_teleport.cli import options, ui
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.status import PendingStatus

if TYPE_CHECKING:
    from git_teleport.seed.assemble import Seed
    from git_teleport.seed.capture.capture import Capture

_MOST_NAMED = 20

sizing = options.combined(
    click.option(
        "--scope",
        type=click.Choice(["auto", "all", "head", "squashed"]),
        help="How much history to take; auto is the most that fits.",
    ),
    click.option("--max-size", type=options.SIZE, help="The largest seed to write (default 100M)."),
)


def take_snapshot(
    checkout: Checkout,
    untracked: bool | None,
    include: Sequence[str],
    exclude: Sequence[str],
    *,
    outputs: Iterable[Path] = (),
) -> "Capture":
    """`outputs` are our own files and stores, which must not end up inside themselves."""
    pending = PendingStatus(checkout)  # git runs while the rest is imported
    from git_teleport.seed.capture.capture import capture
    from git_teleport.seed.capture.selection import Selection

    wishes = Selection.typed_in_cwd(checkout, untracked, include, exclude)
    captured = capture(pending, wishes._replace(outputs=tuple(outputs)))
    for pathspec, typed in zip(wishes.include, include, strict=True):
        if not any(character in pathspec for character in ":*?[") and not os.path.lexists(typed):
            ui.warn(f"there is no '{typed}' to include")
    return captured


def seed_json(seed: "Seed", captured: "Capture") -> dict[str, Any]:
    snapshot = seed.manifest.snapshot
    return {
        "scope": seed.manifest.scope,
        "has_wip": snapshot.has_wip or any(seed.manifest.counts[1:]),
        "bundle_size_bytes": seed.size,
        "left_behind": captured.all_left_behind(),
        "counts": seed.manifest.counts,
        "notes": seed.manifest.notes,
    }


def summary_lines(seed: "Seed", captured: "Capture", scope: str, notes: Sequence[str]) -> list[str]:
    from git_teleport.cli.describing import work_summary

    lines = [work_summary(seed.manifest), *notes]
    if scope == "squashed":
        lines.append("history is squashed: older commits stay behind")
    return [f"  {line}" for line in [*lines, *left_behind_lines(captured)]]


def left_behind_lines(captured: "Capture") -> list[str]:
    from git_teleport.seed.capture import selection

    lines = []
    left = captured.all_left_behind()
    # Those that the user asked to leave come last, so that they cannot crowd out a surprise.
    left.sort(key=lambda each: each.reason in (selection.EXCLUDED, selection.UNTRACKED))
    for path, reason in left if ui.output.verbose else left[:_MOST_NAMED]:
        shown = os.path.relpath(os.fsdecode(captured.checkout.path(path)))
        if reason in (selection.CREDENTIAL, selection.HIDDEN_EDIT, selection.IGNORED):
            reason += f"; add --include {shlex.quote(shown)} to send it"
        lines.append(f"left behind: {shown} ({reason})")
    if len(lines) < len(left):
        lines.append(f"and {len(left) - len(lines)} more left behind; -v lists them")
    return lines
