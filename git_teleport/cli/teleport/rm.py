import contextlib

import click

from git_teleport.cli import options, ui
from git_teleport.cli.jobs import settle_lost
from git_teleport.errors import NotFound
from git_teleport.jobs.gc import forget
from git_teleport.jobs.state import Job
from git_teleport.model.session import FILE_ID, SESSION_ID
from git_teleport.session.retention import deletable_id
from git_teleport.session.surroundings import surroundings
from git_teleport.stores.base import Store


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
    settle_lost()
    ids = [name if FILE_ID.fullmatch(name) else _session_id(store, name, force) for name in names]
    ids = list(dict.fromkeys(ids))
    for name in ids:
        if not dry_run:
            _delete(store, name)
        ui.receipt("Would delete " if dry_run else "Deleted ", ui.Styled(name, "yellow"))
    ui.emit({"deleted": ids})


def _session_id(store: Store, name: str, force: bool) -> str:
    try:
        return deletable_id(store, name, force=force)
    except NotFound:  # a job that the store was never told of
        if SESSION_ID.fullmatch(name) and Job(name).exists and (force or Job(name).has_ended):
            return name
        raise


def _delete(store: Store, name: str) -> None:
    if FILE_ID.fullmatch(name):
        store.delete_file(name)
        return
    with contextlib.suppress(*([NotFound] if Job(name).exists else [])):
        forget(Job(name))
        store.delete_session(name)
