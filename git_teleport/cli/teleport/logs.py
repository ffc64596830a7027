import sys

import click

from git_teleport.cli import jobs, options, ui
from git_teleport.jobs import follow as watching


@click.command("logs")
@click.argument("name", metavar="ID")
@click.option("-f", "--follow", is_flag=True, help="Go on until the job ends.")
@options.store
@options.reporting
def command(name: str, follow: bool, store_location: str | None) -> None:
    """Print a job's output. Ctrl-C leaves the job alone."""
    job = jobs.find_job(name, store_location)
    for _, failure in [] if follow else watching.catch_up([job]):
        ui.warn(f"there may be more: {failure.message}")
    chunks = watching.output_of(job) if follow else job.tail(lambda: False)
    if ui.output.json:
        output = b"".join(chunks).decode(errors="replace")
        ui.emit(
            {"id": job.id, "status": job.status, "output_file": str(job.output), "output": output}
        )
    else:
        jobs.print_output(chunks, sys.stdout)
