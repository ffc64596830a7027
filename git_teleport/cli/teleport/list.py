import itertools

import click

from git_teleport.cli import options, ui
from git_teleport.cli.context import surroundings
from git_teleport.cli.jobs import settle_lost
from git_teleport.cli.sessions import print_sessions, session_json
from git_teleport.session.find import sessions_of


@click.command("list")
@click.option("-a", "--all", "everything", is_flag=True, help="Other repositories' sessions too.")
@click.option(
    "--limit",
    type=click.IntRange(min=1),
    default=20,
    metavar="N",
    help="Show at most N (default 20).",
)
@options.store
@options.reporting
def command(everything: bool, limit: int, store_location: str | None) -> None:
    """List this repository's sessions, newest first."""
    settle_lost()
    checkout, _, store = surroundings(store_location)
    own = None if everything else checkout
    found = sessions_of(store, own) if own else store.sessions()
    sessions = list(itertools.islice(found, limit))
    if ui.output.json:
        ui.emit([session_json(session, store) for session in sessions])
    elif sessions:
        with ui.paged():
            print_sessions(sessions, with_repository=not own)
    else:
        ui.status(f"No sessions{' of this repository' if own else ''} in {store.location}")
