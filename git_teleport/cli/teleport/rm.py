import click

from git_teleport.cli import options, ui
from git_teleport.cli.context import teleport


@click.command("rm")
@click.argument("names", metavar="BRANCH|ID...", nargs=-1, required=True)
@click.option(
    "-f", "--force", is_flag=True, help="Delete a job's session even if it has not ended."
)
@options.store
@options.dry_run
@options.reporting
def command(names: tuple[str, ...], force: bool, store_location: str | None, dry_run: bool) -> None:
    """Delete sessions, all those of a branch, or files that 'git seed upload' stored."""
    ids = teleport(store_location).remove(*names, force=force, dry_run=dry_run)
    for name in ids:
        ui.receipt("Would delete " if dry_run else "Deleted ", ui.Styled(name, "yellow"))
    ui.emit({"deleted": ids})
