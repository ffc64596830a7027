import click

from git_teleport.cli import options
from git_teleport.cli.overview import show_status


@click.command("status")
@click.option("-a", "--all", "every", is_flag=True, help="Lines that are closed too.")
@click.option("--offline", is_flag=True, help="Go by what was last seen of the store.")
@options.store
@options.reporting
def command(every: bool, offline: bool, store_location: str | None) -> None:
    """Show for each branch whether its work is sent, and whether there is newer work."""
    show_status(store_location, every=every, offline=offline)
