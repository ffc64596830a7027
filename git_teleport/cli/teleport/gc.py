import click

from git_teleport.cli import options, ui
from git_teleport.cli.context import teleport
from git_teleport.units import counted, format_size


@click.command("gc")
@click.option(
    "--older-than", type=options.DURATION, help="Also delete sessions this old, such as 30d."
)
@click.option("-a", "--all", "everywhere", is_flag=True, help="Other repositories' sessions too.")
@click.option("-f", "--force", is_flag=True, help="Also what may be the only copy of a job's work.")
@options.store
@options.dry_run
@options.reporting
def command(
    older_than: float | None,
    everywhere: bool,
    force: bool,
    store_location: str | None,
    dry_run: bool,
) -> None:
    """Delete closed lines, most superseded automatic sessions, and the files that none needs.

    Other sessions are deleted only with --older-than or teleport.expire, and a current one never.
    """
    done = teleport(store_location).gc(older_than, all=everywhere, force=force, dry_run=dry_run)
    ui.emit(done)
    for name, title in zip(done.deleted, done.titles, strict=True):
        ui.receipt(
            "Would delete " if dry_run else "Deleted ", ui.Styled(name, "yellow"), f" {title}"
        )
    for name, reason in done.kept:
        ui.receipt("Kept ", ui.Styled(name, "yellow"), f": {reason}")
    if not dry_run:
        size = format_size(done.freed_bytes)
        ui.receipt(f"Collected {counted(done.files, 'unneeded file')} ({size})")
