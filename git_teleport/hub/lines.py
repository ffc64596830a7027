"""Which sessions are the tips of their lines, kept up to date as they come and go.

`tips_of` decides it, as it does for a client. The queries only spare it the sessions that cannot
matter. Whether a tip has been merged is known only where the repository is.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, delete, func, insert, select, true, update

from git_teleport.hub.state import digest
from git_teleport.hub.storage.schema import points
from git_teleport.model.descent import Point, tips_of
from git_teleport.model.session import SESSION_ID, Session
from git_teleport.model.status import Status
from git_teleport.session.lines.tips import descent_of, is_in_a_line, point_of

_LARGEST_NUMBER = (1 << 63) - 1
_AT_ONCE = 1000  # values in one statement


def enter(db: Connection, owner_pk: int, session_pk: int, session: Session) -> None:
    for line in add(db, owner_pk, {session_pk: session}):
        point = point_of(session)
        names = list(point.version)
        # Its descendants may have come first.
        is_above = points.c.point.contains(json.dumps(point.replica), autoescape=True)
        is_above |= points.c.point.contains(json.dumps(point.id), autoescape=True)
        is_below = points.c.replica.in_(map(digest, names)) | points.c.id.in_(_ids_among(names))
        settle(db, owner_pk, line, is_above | is_below if len(names) <= _AT_ONCE else None)


def add(db: Connection, owner_pk: int, sessions: Mapping[int, Session]) -> set[str]:
    """Each counts as a tip until its line is settled. Returns those lines."""
    rows = [
        _row(session) | {"owner_pk": owner_pk, "session_pk": pk}
        for pk, session in sessions.items()
        if is_in_a_line(session)
    ]
    if rows:
        db.execute(insert(points), rows)
    return {str(row["line"]) for row in rows}


def settle(
    db: Connection, owner_pk: int, line: str, among: ColumnElement[bool] | None = None
) -> None:
    """Of the line's supposed tips, leave those that no other descends from."""
    query = select(points.c.session_pk, points.c.point)
    query = query.where(*_tips_in(owner_pk, line), true() if among is None else among)
    supposed = {pk: Point(*json.loads(point)) for pk, point in db.execute(query)}
    tips = {point.id for point in tips_of(list(supposed.values()), {})}
    _mark(db, [pk for pk, point in supposed.items() if point.id not in tips], is_tip=False)


def leave(db: Connection, session_pk: int) -> None:
    """What a tip descended from may be a tip again, but only the last of each replica."""
    gone = delete(points).where(points.c.session_pk == session_pk).returning(points)
    if not ((row := db.execute(gone).first()) and row.is_tip):
        return
    in_line = (points.c.owner_pk == row.owner_pk) & (points.c.line == row.line)
    point, exposed = Point(*json.loads(row.point)), list[int]()
    for name in point.version:
        own = in_line & (points.c.replica == digest(name))
        last = db.scalar(select(func.max(points.c.number)).where(own))
        exposed += db.scalars(select(points.c.session_pk).where(own, points.c.number == last))
    if ids := _ids_among(list(point.version))[:_AT_ONCE]:  # format 1 names sessions
        exposed += db.scalars(select(points.c.session_pk).where(in_line, points.c.id.in_(ids)))
    _mark(db, exposed, is_tip=True)
    settle(db, row.owner_pk, row.line)


def open_tips(owner_pk: int) -> tuple[ColumnElement[bool], ...]:
    """Conditions on `points`."""
    return points.c.owner_pk == owner_pk, points.c.is_tip == true(), points.c.holds_work == true()


def rivals_of(db: Connection, row: Row[Any]) -> Sequence[int] | None:
    """The other open tips on lines of that name, in any repository. None unless it is a tip."""
    this = (points.c.session_pk == row.pk) & (points.c.is_tip == true())
    line = db.scalar(select(points.c.line).where(this))
    if line is None or row.status == Status.CLOSED:
        return None
    others = (points.c.line == line) & (points.c.session_pk != row.pk)
    query = select(points.c.session_pk).where(*open_tips(row.owner_pk), others)
    return db.scalars(query.order_by(points.c.session_pk.desc()).limit(_AT_ONCE)).all()


def _row(session: Session) -> dict[str, Any]:
    descent, point = descent_of(session), point_of(session)
    is_empty = descent.is_empty and not session.transcript
    return {
        "id": session.id,
        "line": digest(descent.line),
        "replica": digest(point.replica),
        "number": max(0, min(point.version[point.replica], _LARGEST_NUMBER)),
        "point": json.dumps(point),
        "is_tip": True,
        "holds_work": session.status != Status.CLOSED and not is_empty,
    }


def _tips_in(owner_pk: int, line: str) -> tuple[ColumnElement[bool], ...]:
    return points.c.owner_pk == owner_pk, points.c.is_tip == true(), points.c.line == line


def _ids_among(names: Sequence[str]) -> list[str]:
    return list(filter(SESSION_ID.fullmatch, names))


def _mark(db: Connection, session_pks: Sequence[int], *, is_tip: bool) -> None:
    for start in range(0, len(session_pks), _AT_ONCE):
        these = points.c.session_pk.in_(session_pks[start : start + _AT_ONCE])
        db.execute(update(points).where(these).values(is_tip=is_tip))
