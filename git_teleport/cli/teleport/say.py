import click

from git_teleport.cli import foreground, job_options, options
from git_teleport.cli.context import teleport
from git_teleport.jobs.options import RunOptions


@click.command("say")
@click.argument("name", metavar="ID")
@click.argument("prompt", metavar="TEXT")
@job_options.lifecycle
@job_options.for_agents
@options.store
@options.reporting
@job_options.as_run_options
def command(name: str, wanted: RunOptions, background: bool, store_location: str | None) -> None:
    """Give a finished agent job its next turn, as a new job on the state that it ended with.

    The variables of -e are never stored, so give them again.
    """
    foreground.launch(teleport(store_location), wanted, background=background, after=name)
