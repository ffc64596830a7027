import click

from git_teleport.cli import foreground, job_options, options
from git_teleport.cli.context import teleport
from git_teleport.jobs.options import RunOptions
from git_teleport.jobs.state import known_job
from git_teleport.model.session import SESSION_ID


@click.command("say")
@click.argument("name", metavar="[ID]")
@click.argument("prompt", metavar="TEXT", required=False)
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
    api = teleport(store_location)
    if wanted.prompt is None:
        if SESSION_ID.fullmatch(name) and (not name.isalpha() or known_job(name)):
            raise click.UsageError(f"what is job {name} to be told?")
        name, wanted = api.job().id, wanted._replace(prompt=name)
    foreground.launch(api, wanted, background=background, after=name)
