import contextlib

import click

from git_teleport.cli import foreground, job_options, options
from git_teleport.cli.context import teleport


@click.command("attach")
@click.argument("name", metavar="[ID]", required=False)
@job_options.forwarding
@options.store
@options.reporting
def command(name: str | None, ports: tuple[str, ...], store_location: str | None) -> None:
    """Bring a job to the foreground: show its output, take its result, and exit as it does.

    Ctrl-C cancels the job. Ctrl-Z, or closing the terminal, leaves it running.
    A job with a terminal gets those keys itself, and Ctrl-] leaves it.
    """
    job = teleport(store_location).job(name)
    with job.state.watched(), job.forward(*ports) if ports else contextlib.nullcontext():
        foreground.attend([job], {})
