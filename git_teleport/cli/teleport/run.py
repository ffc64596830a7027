import click

from git_teleport.cli import foreground, job_options, options
from git_teleport.cli.context import teleport
from git_teleport.environments.kinds import all_settings
from git_teleport.jobs.options import RunOptions


@click.command("run", context_settings={"allow_interspersed_args": False})
@click.argument("command", metavar="[--] [COMMAND...]", nargs=-1)
@click.option("--env", metavar="NAME", help="Where to run (default: teleport.env, or local).")
@job_options.lifecycle
@job_options.interaction
@click.option("--matrix", multiple=True, metavar="NAME=A,B", help="Run one job for each value.")
@job_options.for_settings([each for each in all_settings() if each.is_per_job])
@click.option("-m", "--message", metavar="TITLE", help="The job's title.")
@click.option("--revision", metavar="REV", help="Run on this commit, not on the work tree.")
@click.option("--source", is_flag=True, help="Have the host fetch the history from the remote.")
@click.option("--branch", metavar="NAME", help="The branch for the result.")
@click.option("--no-branch", is_flag=True, help="Make no branch for the result.")
@click.option("--reuse-branch", is_flag=True, help="Fast-forward the current branch instead.")
@click.option("--push", is_flag=True, help="Push the result to the remote.")
@click.option(
    "--artifact", "artifacts", multiple=True, metavar="GLOB", help="Bring back these ignored files."
)
@click.option("--pr", metavar="OWNER/REPO#N", help="The pull request that the job is about.")
@click.option("--agent", metavar="NAME", help="Run a coding agent: claude, codex, or one of yours.")
@click.option("-p", "--prompt", metavar="TEXT", help="What the agent is to do.")
@job_options.for_agents
@click.option("--transcript", metavar="WHICH", help="The conversation that the agent continues.")
@click.option("--redact", is_flag=True, help="Mask secrets in the conversation that is sent.")
@options.sizing
@options.selecting
@options.store
@options.dry_run
@options.reporting
@job_options.as_run_options
def command(wanted: RunOptions, background: bool, store_location: str | None) -> None:
    """Run a command or a coding agent on a snapshot, and get its changes back as a branch.

    Ctrl-C cancels the job. Ctrl-Z, or closing the terminal, leaves it running.
    """
    foreground.launch(teleport(store_location), wanted, background=background)
