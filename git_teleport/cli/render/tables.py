"""Putting sessions into words."""

from collections.abc import Sequence
from datetime import UTC, datetime

from git_teleport.cli import ui
from git_teleport.model.session import Session
from git_teleport.model.status import Status
from git_teleport.session.find import ListedSession
from git_teleport.units import format_age

_STATUS_COLORS: dict[str, str] = {
    Status.COMPLETED: "green",
    Status.FAILED: "red",
    Status.TIMED_OUT: "red",
    Status.RUNNING: "cyan",
}
_WIDEST_COLUMN = 32


def age(session: Session) -> str:
    return format_age((datetime.now(UTC) - session.created).total_seconds())


def print_sessions(sessions: Sequence[ListedSession], *, with_repository: bool) -> None:
    rows = []
    for session in sessions:
        work = session.work
        where = [work.repository_name] if with_repository else []
        where += [work.branch or "(detached)", session.environment_id or work.host]
        state = (
            "current" if session.current else "shared" if session.is_handover else session.status
        )
        rows.append([cell[:_WIDEST_COLUMN] for cell in (state, age(session), *where)])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for session, row in zip(sessions, rows, strict=True):
        status, *cells = (f"{cell:{width}}  " for cell, width in zip(row, widths, strict=True))
        style = _STATUS_COLORS.get(session.status)
        shown = ui.Styled(status, style) if style else status
        ui.say(ui.Styled(session.id, "yellow"), "  ", shown, *cells, session.title)
