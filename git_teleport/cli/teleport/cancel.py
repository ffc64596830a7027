import click

from git_teleport.cli import options, ui
from git_teleport.cli.context import teleport
from git_teleport.cli.render.jobs import headline, way_to_take


@click.command("cancel")
@click.argument("names", metavar="[ID...]", nargs=-1)
@options.store
@options.reporting
def command(names: tuple[str, ...], store_location: str | None) -> None:
    """Stop jobs and every process that they started. What they have changed still comes back."""
    api = teleport(store_location)
    jobs = list(map(api.job, names)) or [api.job(to_stop=True)]
    had_ended, notifications = {job.id for job in jobs if job.state.has_ended}, []
    for job in jobs:  # so that they stop side by side
        job.state.cancel()
    for job in jobs:
        notifications.append(ending := job.cancel())
        if job.state.has_ended:
            ui.receipt(*headline(ending), " (it had already ended)" if job.id in had_ended else "")
        if (way := way_to_take(ending)) and not job.state.taken().branch:
            ui.receipt(way)
    ui.emit(notifications if len(names) > 1 else notifications[0])
