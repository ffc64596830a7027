import click

from git_teleport.cli import options, ui
from git_teleport.cli.context import teleport
from git_teleport.cli.render.sync import print_synced


@click.command("sync")
@click.option("--all", "every", is_flag=True, help="Every watched repository.")
@options.selecting
@options.store
@options.dry_run
@options.reporting
def command(
    every: bool,
    untracked: bool | None,
    include: tuple[str, ...],
    exclude: tuple[str, ...],
    store_location: str | None,
    dry_run: bool,
) -> None:
    """Exchange every branch, work tree and stash with the store, merging what has changed twice.

    It never switches branches. If a line needs a person it does the others, and exits with 1.
    """
    here = teleport(store_location)
    if every and (include or exclude or untracked is not None):
        raise click.UsageError("--all takes each repository's files as 'watch' was told to")
    if every:
        receipts = []
        for receipt in here.sync_all(dry_run=dry_run):
            print_synced(receipt, dry_run=dry_run, is_one_of_many=True)
            receipts.append(receipt)
        ui.emit({"repositories": receipts})
    else:
        receipts = [
            here.sync(untracked=untracked, include=include, exclude=exclude, dry_run=dry_run)
        ]
        ui.emit(receipts[0])
        print_synced(receipts[0], dry_run=dry_run)
    if any(each.needs_a_person for each in receipts):
        raise click.exceptions.Exit(1)
