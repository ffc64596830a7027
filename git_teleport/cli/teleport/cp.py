import sys

import click

from git_teleport.cli import options, ui
from git_teleport.cli.context import teleport
from git_teleport.units import counted, format_size

_MOST_NAMED = 10


@click.command("cp")
@click.argument("source", metavar="[ID]:PATH")
@click.argument("destination", metavar="DEST", type=click.Path())
@click.option("--earlier", is_flag=True, help="Also take what earlier jobs left in its checkout.")
@click.option(
    "-f", "--force", is_flag=True, help="Also replace your edits, and files inside a folder."
)
@options.store
@options.reporting
def command(
    source: str, destination: str, earlier: bool, force: bool, store_location: str | None
) -> None:
    """Fetch a file or a folder from a job's checkout, while it runs or afterwards.

    With - for DEST, a file goes to standard output.
    """
    name, has_colon, path = source.partition(":")
    if not has_colon or "/" in name:
        raise click.UsageError("write ID:PATH, or :PATH for this checkout's latest job")
    if (is_piped := destination == "-") and ui.output.json:
        raise click.UsageError("--json cannot share standard output with the file")
    api, target = teleport(store_location), sys.stdout.buffer if is_piped else destination
    copied = api.copy(name or None, path, target, earlier=earlier, force=force)
    ui.emit(copied)
    amount = f"{counted(copied.files, 'file')} ({format_size(copied.size)})"
    if not is_piped:
        ui.receipt(f"Copied {amount} from job {copied.id} to {copied.destination}")
    for inner, reason in copied.left_behind[:_MOST_NAMED]:
        ui.warn(f"left behind: {inner} ({reason})")
    if more := len(copied.left_behind[_MOST_NAMED:]):
        ui.warn(f"left behind: {more} more, which --json lists")
    for note in copied.notes:
        ui.warn(note)
    if not copied.is_complete:
        raise click.exceptions.Exit(1)
