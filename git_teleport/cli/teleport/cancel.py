import click

from git_teleport.cli import jobs, options, ui
from git_teleport.jobs.watching import wait_for

_PATIENCE = 60


@click.command("cancel")
@click.argument("name", metavar="ID")
@options.store
@options.reporting
def command(name: str, store_location: str | None) -> None:
    """Stop a job and every process that it started. What it has changed still comes back."""
    job = jobs.find_job(name, store_location)
    had_ended = job.has_ended
    job.cancel()
    if not wait_for(job, _PATIENCE):
        ui.warn(f"job {job.id} was asked to stop, but has not yet")
    notification = job.notification()
    ui.emit(notification)
    if job.has_ended:
        ui.receipt(*jobs.headline(notification), " (it had already ended)" if had_ended else "")
    if notification.branch and not job.taken().branch:
        ui.receipt(f"Take them with: git teleport pull {job.id}")
