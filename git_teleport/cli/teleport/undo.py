import time
from typing import TYPE_CHECKING

import click

from git_teleport.cli import options, ui
from git_teleport.cli.context import teleport
from git_teleport.cli.render.receipts import print_undone
from git_teleport.session.receipts import position
from git_teleport.units import format_age

if TYPE_CHECKING:
    from git_teleport.seed.restore.undo import UndoPoint


@click.command("undo")
@click.argument("number", type=click.IntRange(min=1), default=1, metavar="[N]")
@click.option("--list", "listing", is_flag=True, help="List the states that can be put back.")
@click.option("--drop", type=click.IntRange(min=1), metavar="N", help="Delete the Nth of them.")
@click.option("--on", metavar="HOST[:DIR]", help="Do it in a checkout there, over ssh.")
@options.dry_run
@options.reporting
def command(number: int, listing: bool, drop: int | None, on: str | None, dry_run: bool) -> None:
    """Put back what the last sync, resume, restore or pull --apply replaced, or the Nth last.

    What is here now is saved first, so a second undo takes this one back.
    """
    if listing:
        points = teleport().undo_points(on=on)
        for point in points:
            ui.say(ui.Styled(str(point.number), "yellow"), f"  {_summary(point)}")
        ui.emit(list(map(_as_json, points)))
    elif drop:
        point = teleport().drop_undo_point(drop, on=on, dry_run=dry_run)
        ui.emit(_as_json(point))
        ui.receipt("Would drop" if dry_run else "Dropped", f" {_summary(point)}")
    else:
        undone = teleport().undo(number, on=on, dry_run=dry_run)
        ui.emit(undone)
        print_undone(undone, on=on, dry_run=dry_run)


def _summary(point: "UndoPoint") -> str:
    subject = ", ".join(point.lines)
    if point.before and not subject:
        changes = "with unfinished work" if point.before.has_wip else "clean"
        subject = f"{position(point.before)}, {changes}"
    age = format_age(time.time() - int(point.id) / 1e9)
    summary = f"{subject}, before the {point.action} {age}"
    if not (only := point.only_copies):
        return summary
    more = f" and {len(only) - 1} more" if only[1:] else ""
    return f"{summary}; the only copy of {only[0]}{more}"


def _as_json(point: "UndoPoint") -> dict[str, object]:
    return {
        "number": point.number,
        "action": point.action,
        "head": point.before and point.before.head,
        "has_wip": bool(point.before and point.before.has_wip),
        "lines": point.lines,
        "only_copies": point.only_copies,
    }
