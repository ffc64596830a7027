import click

from git_teleport.cli import foreground, job_options, options
from git_teleport.cli.context import teleport
from git_teleport.environments.kinds import all_settings
from git_teleport.jobs.options import RunOptions


@click.command("rerun")
@click.argument("name", metavar="[ID]", required=False)
@click.option("--env", metavar="NAME", help="Where to run (default: where it ran).")
@job_options.lifecycle
@job_options.for_files
@job_options.for_containers
@job_options.for_settings([each for each in all_settings() if each.is_per_job])
@options.sizing
@options.store
@options.dry_run
@options.reporting
@job_options.as_run_options
def command(
    name: str | None, wanted: RunOptions, background: bool, store_location: str | None
) -> None:
    """Repeat a job on the work that it was given, whatever the work tree holds now.

    The variables of -e are never stored, so give them again.
    """
    api = teleport(store_location)
    foreground.launch(api, wanted, background=background, repeat=name or api.job().id)
