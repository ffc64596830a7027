import shlex

import click

from git_teleport.cli import options, seed_files, ui
from git_teleport.cli.context import teleport
from git_teleport.cli.render.receipts import print_contents
from git_teleport.units import format_size


@click.command("create")
@click.argument("file")
@options.sizing
@click.option("--since", multiple=True, metavar="REV", help="Leave out the history that REV has.")
@options.selecting
@seed_files.force
@options.dry_run
@options.reporting
def command(
    file: str,
    scope: str | None,
    max_size: int | None,
    since: tuple[str, ...],
    untracked: bool | None,
    include: tuple[str, ...],
    exclude: tuple[str, ...],
    force: bool,
    dry_run: bool,
) -> None:
    """Write this checkout's history, index, edits and untracked files to FILE ("-" for stdout)."""
    written = teleport().create_seed(
        seed_files.destination(file),
        scope=scope,
        max_size=max_size,
        since=since,
        untracked=untracked,
        include=include,
        exclude=exclude,
        force=force,
        dry_run=dry_run,
    )
    ui.emit(written)
    size = format_size(written.bundle_size_bytes)
    ui.receipt(
        f"{'Would write' if dry_run else 'Wrote'} {'a seed' if file == '-' else file} ",
        f"from {written.position} ({size}, scope {written.scope})",
    )
    print_contents(written)
    if file != "-" and not dry_run:
        place = "" if since else " DIR"
        ui.receipt(f"Restore with: git seed restore {shlex.quote(file)}{place}")
