import click

from git_teleport.cli import options, ui
from git_teleport.cli.context import surroundings
from git_teleport.session.tidying import deletable_id
from git_teleport.stores.records import FILE_ID


@click.command("rm")
@click.argument("names", metavar="ID...", nargs=-1, required=True)
@click.option(
    "-f", "--force", is_flag=True, help="Delete a job's session even if it has not ended."
)
@options.store
@options.dry_run
@options.reporting
def command(names: tuple[str, ...], force: bool, store_location: str | None, dry_run: bool) -> None:
    """Delete sessions, or files that 'git seed upload' stored."""
    store = surroundings(store_location).store
    ids = [
        name if FILE_ID.fullmatch(name) else deletable_id(store, name, force=force)
        for name in names
    ]
    ids = list(dict.fromkeys(ids))
    for name in ids:
        if not dry_run:
            (store.delete_file if FILE_ID.fullmatch(name) else store.delete_session)(name)
        ui.receipt("Would delete " if dry_run else "Deleted ", ui.Styled(name, "yellow"))
    ui.emit({"deleted": ids})
