import sys

import click

from git_teleport.cli import foreground, options, ui
from git_teleport.cli.context import teleport


@click.command("logs")
@click.argument("name", metavar="[ID]", required=False)
@click.option("-f", "--follow", is_flag=True, help="Go on until the job ends.")
@options.store
@options.reporting
def command(name: str | None, follow: bool, store_location: str | None) -> None:
    """Print a job's output. Ctrl-C leaves the job alone."""
    job = teleport(store_location).job(name)
    if ui.output.json:
        ui.emit(job.logs(follow=follow)._asdict())
    else:
        foreground.print_output(job.stream(follow=follow), sys.stdout)
