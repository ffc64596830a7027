import sys
from collections.abc import Iterable
from pathlib import Path

import click

from git_teleport.cli import options, ui
from git_teleport.cli.context import ask_passphrase, teleport

_STYLES = {"+++": "bold", "---": "bold", "dif": "bold", "@@ ": "cyan", "+": "green", "-": "red"}


@click.command("diff", cls=options.DashedCommand)
@click.argument("session_id", metavar="[BRANCH|ID]", required=False)
@click.argument("paths", metavar="[-- PATH...]", nargs=-1)
@click.option("--stat", is_flag=True, help="Show only how much each file changed.")
@click.option("--uncommitted", is_flag=True, help="Leave out what the unpushed commits changed.")
@click.option("--here", is_flag=True, help="Show how its files differ from the work here.")
@click.option("--job", is_flag=True, help="Show only what a job changed.")
@click.option("--binary", is_flag=True, help="Write an exact patch for 'git apply'.")
@options.identity
@options.store
@options.reporting
def command(
    session_id: str | None,
    paths: tuple[str, ...],
    stat: bool,
    uncommitted: bool,
    here: bool,
    job: bool,
    binary: bool,
    identities: tuple[Path, ...],
    store_location: str | None,
) -> None:
    """Show a session's unpushed commits, edits and untracked files as one patch."""
    is_exact = binary and not sys.stdout.isatty()
    receipt = teleport(store_location).diff(
        session_id,
        paths,
        stat=stat,
        uncommitted=uncommitted,
        here=here,
        binary=binary,
        job=job,
        read=None if ui.output.json else sys.stdout.buffer.writelines if is_exact else _print_patch,
        identities=identities,
        passphrase=ask_passphrase,
    )
    ui.emit(receipt)


def _print_patch(lines: Iterable[bytes]) -> None:
    with ui.paged():
        for raw in lines:
            line = raw.decode(errors="surrogateescape").removesuffix("\n").removesuffix("\r")
            style = _STYLES.get(line[:3]) or _STYLES.get(line[:1])
            ui.say(ui.Styled(line, style) if style else line)
