import os
import sys

import click

from git_teleport.cli import console, foreground, options, ui
from git_teleport.cli.context import teleport


@click.command("shell", cls=options.DashedCommand)
@click.argument("name", metavar="[ID]", required=False)
@click.argument("words", metavar="[-- COMMAND...]", nargs=-1)
@options.store
@options.reporting
def command(name: str | None, words: tuple[str, ...], store_location: str | None) -> None:
    """Open a shell, or run a command, in a job's checkout, while the job runs or after it.

    It exits as the shell does. The job's -e variables are not set.
    """
    job, stream = teleport(store_location).job(name), sys.stderr if ui.output.json else sys.stdout
    screen = console.own_screen() if os.isatty(0) and stream.isatty() else None
    with job.shell(words, terminal=screen) as shell:
        if screen:
            ui.status(f"In {shell.directory} on {shell.host}")
            console.lend(shell, shell.stream(), stream, can_detach=False)
        else:
            console.pass_on_input(shell)
            foreground.print_output(shell.stream(), stream, sys.stderr)
    for note in shell.notes:
        ui.warn(note)
    fields = ("host", "directory", "exit_code", "notes")
    ui.emit({"id": job.id} | {field: getattr(shell, field) for field in fields})
    raise click.exceptions.Exit(shell.exit_code or 0)
