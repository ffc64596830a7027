import click

from git_teleport.cli import jobs, options, ui
from git_teleport.jobs.follow import wait_for
from git_teleport.jobs.state import Job, Notification

_PATIENCE = 60


@click.command("cancel")
@click.argument("names", metavar="ID...", nargs=-1, required=True)
@options.store
@options.reporting
def command(names: tuple[str, ...], store_location: str | None) -> None:
    """Stop jobs and every process that they started. What they have changed still comes back."""
    found = [jobs.find_job(name, store_location) for name in names]
    had_ended = [job.has_ended for job in found]
    for job in found:
        job.cancel()
    notifications = list(map(_see_out, found, had_ended))
    ui.emit(notifications if len(names) > 1 else notifications[0])


def _see_out(job: Job, had_ended: bool) -> Notification:
    if not wait_for(job, _PATIENCE):
        ui.warn(f"job {job.id} was asked to stop, but has not yet")
    notification = job.notification()
    if job.has_ended:
        ui.receipt(*jobs.headline(notification), " (it had already ended)" if had_ended else "")
    if notification.branch and not job.taken().branch:
        ui.receipt(f"Take them with: git teleport pull {job.id}")
    return notification
