import time

import click

from git_teleport.cli import options, ui
from git_teleport.cli.context import teleport
from git_teleport.cli.render.receipts import print_undone
from git_teleport.repo.checkout import Checkout
from git_teleport.session.receipts import position
from git_teleport.units import format_age


@click.command("undo")
@click.argument("number", type=click.IntRange(min=1), default=1, metavar="[N]")
@click.option("--list", "listing", is_flag=True, help="List the states that can be put back.")
@options.dry_run
@options.reporting
def command(number: int, listing: bool, dry_run: bool) -> None:
    """Put back what the last resume, restore or pull --apply replaced, or the Nth last.

    What is here now is saved first, so a second undo takes this one back.
    """
    if listing:
        _list_records(Checkout.current())
        return
    undone = teleport().undo(number, dry_run=dry_run)
    ui.emit(undone)
    print_undone(undone, dry_run=dry_run)


def _list_records(checkout: Checkout) -> None:
    from git_teleport.seed.restore.journal import Journal

    journal, listed = Journal(checkout), []
    for number, record in enumerate(map(journal.read, journal.ids()), 1):
        before = record.before.snapshot
        age = format_age(time.time() - int(record.id) / 1e9)
        changes = "with unfinished work" if before.has_wip else "clean"
        ui.say(
            ui.Styled(str(number), "yellow"),
            f"  {position(before)}, {changes}, before the {record.action} {age}",
        )
        listed.append(
            {
                "number": number,
                "action": record.action,
                "head": before.head,
                "has_wip": before.has_wip,
            }
        )
    ui.emit(listed)
