import click

from git_teleport.cli import foreground, job_options, options
from git_teleport.cli.context import teleport
from git_teleport.environments.kinds import all_settings
from git_teleport.jobs.options import RunOptions


class JobCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Click drops the '--' that tells the command `test` from the job of that name."""
        typed, rest = list(args), super().parse_args(ctx, args)
        words = ctx.params.get("command")
        before = typed[: len(typed) - len(words)] if isinstance(words, tuple) else typed
        ctx.params["may_name_job"] = before[-1:] != ["--"]
        return rest


@click.command("run", cls=JobCommand, context_settings={"allow_interspersed_args": False})
@click.argument("command", metavar="[JOB [ARGUMENT...] | [--] COMMAND...]", nargs=-1)
@click.option("--env", metavar="NAME", help="Where to run (default: teleport.env, or local).")
@job_options.lifecycle
@job_options.interaction
@click.option("--watch", is_flag=True, help="Run again whenever your work changes.")
@job_options.for_files
@job_options.for_containers
@click.option("--matrix", multiple=True, metavar="NAME=A,B", help="Run one job for each value.")
@job_options.for_settings([each for each in all_settings() if each.is_per_job])
@click.option("-m", "--message", metavar="TITLE", help="The job's title.")
@click.option("--revision", metavar="REV", help="Run on this commit, not on the work tree.")
@click.option("--no-setup", is_flag=True, help="Skip the [setup] of .teleport.toml.")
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
def command(wanted: RunOptions, background: bool, watch: bool, store_location: str | None) -> None:
    """Run a command or a coding agent on a snapshot, and get its changes back as a branch.

    JOB is one that .teleport.toml names. After '--', the first word is always a command.
    Ctrl-C cancels the job. Ctrl-Z, or closing the terminal, leaves it running.
    """
    if not watch:
        foreground.launch(teleport(store_location), wanted, background=background)
    elif background:
        raise click.UsageError("--watch cannot go with --background")
    else:
        foreground.launch_on_change(teleport(store_location), wanted)
