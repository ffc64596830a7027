"""Putting seeds and arrivals into words."""

import os
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

from git_teleport.cli import ui
from git_teleport.repo.refnames import short_name
from git_teleport.units import counted

if TYPE_CHECKING:
    from git_teleport.seed.manifest import Manifest, Snapshot
    from git_teleport.seed.restore.restore import Restored


def position(snapshot: "Snapshot") -> str:
    branch = snapshot.working_branch
    return short_name(branch) if branch else f"detached {(snapshot.head or '')[:12]}"


def work_summary(manifest: "Manifest") -> str:
    parts = [str(manifest.counts)] if manifest.header_digest else ["a plain git bundle"]
    if manifest.submodules:
        parts.append(counted(len(manifest.submodules), "submodule"))
    if manifest.lfs:
        parts.append(counted(len(manifest.lfs), "LFS object"))
    if manifest.snapshot.operation:
        parts.append(f"a paused {manifest.snapshot.operation.name}")
    return ", ".join(parts)


def arrival_json(restored: "Restored") -> dict[str, Any]:
    snapshot = restored.snapshot
    return {
        "directory": str(restored.directory),
        "branch": short_name(snapshot.branch) if snapshot.branch else None,
        "head": snapshot.head,
        "scope": restored.manifest.scope,
        "has_wip": snapshot.has_wip,
        "changed": restored.changed,
        "left_behind": restored.manifest.left_behind,
        "notes": restored.notes,
    }


def print_arrival(restored: "Restored", verb: str, subject: str, *, dry_run: bool) -> None:
    """`verb` is in the present tense, and ends in "e"."""
    manifest = restored.manifest
    directory = _way_to(restored.directory)
    place = f"on {position(restored.snapshot)}" + (f" in {directory}" if directory else "")
    if not restored.changed:
        ui.receipt(f"Already up to date with {subject} {place}")
        return
    ui.receipt(f"Would {verb}" if dry_run else f"{verb.capitalize()}d", f" {subject} {place}")
    ui.receipt(f"  {work_summary(manifest)}")
    if manifest.scope == "squashed" and manifest.shallow:
        ui.receipt("  history is squashed: older commits stayed behind")
    for note in restored.notes:
        ui.receipt(f"  {note}")
    for path, reason in manifest.left_behind[: ui.MOST_DETAILS]:
        ui.receipt(f"  stayed on the sender: {os.fsdecode(path)} ({reason})")
    if dry_run:
        return
    if directory:
        ui.receipt(f"Go there with: cd {shlex.quote(directory)}")
    elif restored.undoable:
        ui.receipt("Take it back with: git teleport undo")


def _way_to(directory: Path) -> str:
    """Empty if we are in it."""
    try:
        return "" if Path.cwd().is_relative_to(directory) else os.path.relpath(directory)
    except FileNotFoundError:  # the arrival removed the folder that we were run in
        return ""
