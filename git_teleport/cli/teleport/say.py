import click

from git_teleport.cli import foreground, job_options, options
from git_teleport.cli.context import teleport
from git_teleport.jobs.options import RunOptions


@click.command("say")
@click.argument("name", metavar="ID")
@click.argument("prompt", metavar="TEXT")
@click.option("--interrupt", is_flag=True, help="Cut the turn that is under way short.")
@job_options.lifecycle
@job_options.for_agents
@options.store
@options.reporting
@job_options.as_run_options
def command(name: str, wanted: RunOptions, background: bool, store_location: str | None) -> None:
    """Give an agent its next turn: in its job if that still runs, or else in a new one.

    The variables of -e are never stored, so give them again for a job that may have ended.
    """
    foreground.launch(teleport(store_location), wanted, background=background, after=name)
