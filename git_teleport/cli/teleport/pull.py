import os

import click

from git_teleport.cli import jobs, options, ui
from git_teleport.repo.checkout import Checkout
from git_teleport.session.surroundings import checkout_if_any
from git_teleport.units import counted


@click.command("pull")
@click.argument("name", metavar="ID")
@click.option("--apply", "applies", is_flag=True, help="Also merge its changes into the work tree.")
@click.option("--allow-conflicts", is_flag=True, help="With --apply, write conflict markers.")
@options.store
@options.reporting
def command(name: str, applies: bool, allow_conflicts: bool, store_location: str | None) -> None:
    """Make the branch of a job that has ended."""
    if allow_conflicts and not applies:
        raise click.UsageError("--allow-conflicts needs --apply")
    checkout = Checkout.current() if applies else checkout_if_any()
    job = jobs.find_job(name, store_location)
    jobs.require_ended(job)
    report = jobs.deliver(job, checkout)
    if not (applies and checkout):
        ui.emit(report)
        return
    from git_teleport.jobs.outcome.apply import apply

    paths, conflicts, notes = apply(job, checkout, with_conflicts=allow_conflicts)
    ui.emit(report | {"applied": paths, "conflicts": conflicts})
    if not paths:
        ui.receipt("The work tree already has all of it")
        return
    ui.receipt(f"Changed {counted(len(paths), 'file')} in the work tree")
    for note in notes:
        ui.receipt(f"  {note}")
    for path in conflicts:
        ui.say(ui.Styled("  conflict: ", "red"), os.path.relpath(os.fsdecode(checkout.path(path))))
    ui.receipt("Take it back with: git teleport undo")
    if conflicts:
        raise click.exceptions.Exit(1)
