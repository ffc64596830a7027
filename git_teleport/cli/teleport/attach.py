import click

from git_teleport.cli import jobs, options


@click.command("attach")
@click.argument("name", metavar="ID")
@options.store
@options.reporting
def command(name: str, store_location: str | None) -> None:
    """Bring a job to the foreground: show its output, take its result, and exit as it does.

    Ctrl-C cancels the job. Ctrl-Z, or closing the terminal, leaves it running.
    """
    job = jobs.find_job(name, store_location)
    with job.watched():
        jobs.attend(job)
