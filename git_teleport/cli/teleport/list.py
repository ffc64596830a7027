import click

from git_teleport.cli import options, ui
from git_teleport.cli.context import teleport
from git_teleport.cli.render.tables import print_sessions
from git_teleport.model.search import STATES
from git_teleport.session.surroundings import checkout_if_any, surroundings


@click.command("list")
@click.option("-a", "--all", "everything", is_flag=True, help="Other repositories' sessions too.")
@click.option(
    "--limit",
    type=click.IntRange(min=1),
    default=20,
    metavar="N",
    help="Show at most N (default 20).",
)
@click.option(
    "--search", metavar="WORDS", help="Only with these in the title, branch or repository."
)
@click.option(
    "--state",
    "states",
    type=click.Choice(STATES),
    multiple=True,
    metavar="STATE",
    help="Only in this state, such as running or failed.",
)
@options.store
@options.reporting
def command(
    everything: bool,
    limit: int,
    search: str | None,
    states: tuple[str, ...],
    store_location: str | None,
) -> None:
    """List this repository's sessions, newest first."""
    sessions = teleport(store_location).sessions(
        all=everything, limit=limit, search=search, states=states
    )
    if ui.output.json:
        ui.emit(sessions)
    elif sessions:
        with ui.paged():
            print_sessions(sessions, with_repository=everything or not checkout_if_any())
    else:
        checkout, _, store = surroundings(store_location)
        own = checkout and not everything
        which = "matching sessions" if search or states else "sessions"
        ui.status(f"No {which}{' of this repository' if own else ''} in {store.location}")
