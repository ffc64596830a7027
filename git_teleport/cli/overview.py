"""`git teleport status`, which is also the command with no verb."""

import time
from datetime import datetime
from typing import TYPE_CHECKING

from git_teleport.api import Teleport
from git_teleport.cli import ui
from git_teleport.jobs.lists import names_in
from git_teleport.stores.choose import default_location
from git_teleport.units import counted, format_age

if TYPE_CHECKING:
    from git_teleport.session.lines.status import LineRow, StatusReceipt

_COLORS = {"synced": "green", "unsent": "yellow", "behind": "cyan", "diverged": "red"}
_WITHOUT_TIP = {"closed": "deleted from the store"}
_MOST_RESULTS = 5


def show_status(
    store_location: str | None = None, *, every: bool = False, offline: bool = False
) -> None:
    teleport = Teleport(store=store_location, progress=ui.progress, warn=ui.warn, notice=ui.notice)
    status = teleport.status(all=every, offline=offline)
    ui.emit(status)
    if ui.output.json:
        return
    remark = " (on this machine only)" if status.store == default_location() else ""
    if offline:
        seen = status.seen_at and format_age(time.time() - status.seen_at)
        remark += f" (as seen {seen})" if seen else " (not seen yet)"
    ui.say("Store: ", ui.Styled(status.store, "bold"), remark)
    _print_rows(status.lines)
    if status.stashes:
        ui.say("Stashes: ", ", ".join(f"{n} {state}" for state, n in status.stashes.items()))
    if status.unreadable:
        ui.say(
            f"There may be newer work: {counted(len(status.unreadable), 'session')} cannot be read"
        )
    _print_results()
    if status.service:
        from git_teleport.cli.render.service import print_health

        print_health(status.service)
    _print_next(status)


def _print_rows(rows: list["LineRow"]) -> None:
    table = [(row.branch, row.state, row.host or "", _age(row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for row, cells in zip(rows, table, strict=True):
        branch, state, *rest = (
            f"{cell:{width}}  " for cell, width in zip(cells, widths, strict=True)
        )
        remarks = [
            row.holds if row.id else _WITHOUT_TIP.get(row.state, "never sent"),
            row.parked and "edits parked",
            row.tips > 1 and f"{row.tips} tips",
            row.work_tree and f"checked out at {row.work_tree}",
        ]
        shown = ui.Styled(state, _COLORS.get(row.state, "dim"))
        ui.say(
            "* " if row.current else "  ",
            branch,
            shown,
            *rest,
            "; ".join(str(r) for r in remarks if r),
        )


def _age(row: "LineRow") -> str:
    created = row.created_at and datetime.fromisoformat(row.created_at).timestamp()
    return format_age(time.time() - created) if created else ""


def _print_results() -> None:
    if not names_in("unread"):  # a prompt should not import the rest
        return
    from git_teleport.cli.render.jobs import headline
    from git_teleport.jobs.follow import notifications
    from git_teleport.jobs.state import unread_jobs

    if unread := notifications(unread_jobs(), ui.warn, peek=True):
        ui.say("Unread results (see 'git teleport inbox'):")
        if earlier := unread[:-_MOST_RESULTS]:
            ui.say(f"  {counted(len(earlier), 'earlier result')}, and then")
        for notification in unread[-_MOST_RESULTS:]:
            ui.say("  ", *headline(notification))


def _print_next(status: "StatusReceipt") -> None:
    if status.next:
        ui.say(f"Next: {status.next}")
    elif not status.lines:
        ui.say("There is no unfinished work. See 'git teleport -h' for how to send some")
    elif not status.unreadable:
        ui.say("Nothing to send from here, and nothing newer to resume")
