import contextlib
import time

import click

from git_teleport.cli import jobs, matrix, options, ui
from git_teleport.errors import Refusal
from git_teleport.jobs.follow import wait_for


@click.command("wait")
@click.argument("names", metavar="ID...", nargs=-1, required=True)
@click.option("--timeout", type=options.DURATION, help="Stop waiting after this long.")
@options.store
@options.reporting
def command(names: tuple[str, ...], timeout: float | None, store_location: str | None) -> None:
    """Wait for jobs to end and make their branches. Exit as the first that failed did."""
    found = {job.id: job for job in (jobs.find_job(name, store_location) for name in names)}
    started = time.monotonic()
    with contextlib.ExitStack() as stack:
        for job in found.values():
            stack.enter_context(job.watched())
        for job in found.values():
            if not wait_for(job, timeout and timeout - (time.monotonic() - started)):
                raise Refusal(
                    "job_running",
                    f"job {job.id} is still {job.status}",
                    hint=f"wait again, or stop it with 'git teleport cancel {job.id}'",
                )
        ended = list(found.values())
        if len(ended) > 1 and any(job.order().settings for job in ended):
            reports = matrix.deliver(ended)
        else:
            reports = [jobs.deliver(job) for job in ended]
    ui.emit(reports if len(names) > 1 else reports[0])
    raise click.exceptions.Exit(jobs.exit_status(ended))
