import contextlib
import time

import click

from git_teleport.cli import foreground, options, ui
from git_teleport.cli.context import teleport
from git_teleport.cli.render.jobs import print_ending, print_table


@click.command("wait")
@click.argument("names", metavar="[ID...]", nargs=-1)
@click.option("--timeout", type=options.DURATION, help="Stop waiting after this long.")
@options.store
@options.reporting
def command(names: tuple[str, ...], timeout: float | None, store_location: str | None) -> None:
    """Wait for jobs to end and make their branches. Exit as the first that failed did."""
    api = teleport(store_location)
    jobs = list({job.id: job for job in map(api.job, names)}.values()) or api.latest_jobs()
    started, receipts = time.monotonic(), []
    is_matrix = len(jobs) > 1 and any(job.matrix for job in jobs)
    with contextlib.ExitStack() as stack:
        for job in jobs:
            stack.enter_context(job.state.watched())
        for job in jobs:  # no result is taken, and so read, unless all can be shown
            job.await_end(timeout and timeout - (time.monotonic() - started))
        for job in jobs:
            receipts.append(job.wait())
            if not is_matrix:
                print_ending(job, receipts[-1])
    reports = print_table(jobs, receipts) if is_matrix else [each._asdict() for each in receipts]
    ui.emit(reports if len(names or jobs) > 1 else reports[0])
    foreground.exit_as(jobs)
