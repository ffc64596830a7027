import os

import click

from git_teleport.cli import options, ui
from git_teleport.cli.context import teleport
from git_teleport.cli.render.jobs import print_ending
from git_teleport.jobs.receipts import ApplyReceipt
from git_teleport.repo.checkout import Checkout
from git_teleport.units import counted


@click.command("pull")
@click.argument("name", metavar="[ID]", required=False)
@click.option("--apply", "applies", is_flag=True, help="Also merge its changes into the work tree.")
@click.option("--allow-conflicts", is_flag=True, help="With --apply, write conflict markers.")
@options.store
@options.reporting
def command(
    name: str | None, applies: bool, allow_conflicts: bool, store_location: str | None
) -> None:
    """Make the branch of a job that has ended."""
    job = teleport(store_location).job(name)
    pulled = job.pull(apply=applies, allow_conflicts=allow_conflicts)
    print_ending(job, pulled)
    ui.emit(pulled)
    if not isinstance(pulled, ApplyReceipt):
        return
    if not pulled.applied:
        ui.receipt("The work tree already has all of it")
        return
    ui.receipt(f"Changed {counted(len(pulled.applied), 'file')} in the work tree")
    for note in pulled.applied_notes:
        ui.receipt(f"  {note}")
    top = Checkout.current().top if pulled.conflicts else ""
    for path in pulled.conflicts:
        ui.say(ui.Styled("  conflict: ", "red"), os.path.relpath(os.path.join(top, path)))
    ui.receipt("Take it back with: git teleport undo")
    if pulled.conflicts:
        raise click.exceptions.Exit(1)
