import click

from git_teleport.cli import options, ui
from git_teleport.cli.jobs import settle_lost
from git_teleport.jobs.gc import sweep
from git_teleport.jobs.state import Job
from git_teleport.model.session import Collected
from git_teleport.session.retention import expired
from git_teleport.session.surroundings import surroundings
from git_teleport.units import counted, format_size


@click.command("gc")
@click.option(
    "--older-than", type=options.DURATION, help="Also delete sessions this old, such as 30d."
)
@options.store
@options.dry_run
@options.reporting
def command(older_than: float | None, store_location: str | None, dry_run: bool) -> None:
    """Delete the files that no session needs.

    Sessions themselves are deleted only with --older-than or teleport.expire.
    """
    _, config, store = surroundings(store_location)
    if older_than is None and config.get("teleport.expire"):
        older_than = config.duration("teleport.expire", 0)
    settle_lost()
    old = [] if older_than is None else list(expired(store, older_than))
    for session in old:
        if not dry_run:
            store.delete_session(session.id)
            Job(session.id).delete()
        ui.receipt(
            "Would delete " if dry_run else "Deleted ",
            ui.Styled(session.id, "yellow"),
            f" {session.title}",
        )
    if not dry_run:
        sweep(older_than)
    freed = Collected() if dry_run else store.collect()
    ui.emit(
        {
            "deleted": [session.id for session in old],
            "files": freed.files,
            "freed_bytes": freed.size,
        }
    )
    if not dry_run:
        ui.receipt(f"Collected {counted(freed.files, 'unneeded file')} ({format_size(freed.size)})")
