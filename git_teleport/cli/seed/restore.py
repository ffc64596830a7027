from pathlib import Path

import click

from git_teleport.cli import options, seed_files, ui
from git_teleport.cli.context import ask_way, teleport
from git_teleport.cli.render.receipts import print_arrival


@click.command("restore")
@click.argument("file")
@click.argument("directory", metavar="[DIR]", type=click.Path(path_type=Path), required=False)
@options.ways_forward
@options.dry_run
@options.reporting
def command(file: str, directory: Path | None, stash: bool, worktree: bool, dry_run: bool) -> None:
    """Recreate the work in FILE ("-" for stdin) in a new DIR, or in the current checkout."""
    receipt = teleport().restore_seed(
        seed_files.source(file),
        directory,
        stash=stash,
        worktree=worktree,
        dry_run=dry_run,
        ask=ask_way,
    )
    ui.emit(receipt)
    print_arrival(receipt, "restore", "the seed" if file == "-" else file, dry_run=dry_run)
