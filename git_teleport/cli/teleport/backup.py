"""git teleport backup"""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from git_teleport.cli import options, ui
from git_teleport.cli.teleport.serve import with_storage
from git_teleport.hub.settings import Storage
from git_teleport.units import counted, format_size

if TYPE_CHECKING:
    from git_teleport.hub.backup import Copied

_directory = click.argument(
    "directory", metavar="BACKUP", type=click.Path(file_okay=False, path_type=Path)
)


@click.group("backup")
def command() -> None:
    """Back up a hub, or restore one, whichever database and blob store it uses."""


@command.command()
@_directory
@with_storage(blobs=True)
@options.reporting
def create(place: Storage, directory: Path) -> None:
    """Copy the hub, as it is at one moment, to the new directory BACKUP. It may be running."""
    from git_teleport.hub import backup

    _report("Backed up", backup.create(place, directory, ui.progress), f"to {directory}")


@command.command()
@_directory
@with_storage(blobs=True)
@options.reporting
def restore(place: Storage, directory: Path) -> None:
    """Copy BACKUP into a hub that has no users yet."""
    from git_teleport.hub import backup

    _report("Restored", backup.restore(directory, place, ui.progress), f"from {directory}")


def _report(action: str, copied: "Copied", where: str) -> None:
    amount = f"{counted(copied.sessions, 'session')} and {counted(copied.files, 'file')}"
    ui.receipt(f"{action} {amount} ({format_size(copied.size)}) {where}")
    ui.emit(copied)
    for file_id in copied.damaged_files:
        ui.warn(f"'{file_id}' was incomplete or altered already; its work must be sent again")
