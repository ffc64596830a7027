"""A session's ordered log. Of a job's input, which may be a password, it has only the place."""

import json
import time
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, delete, func, insert, select, update

from git_teleport.errors import Failure
from git_teleport.hub import accounts, catalog, replays
from git_teleport.hub.accounts import Caller
from git_teleport.hub.state import Hub
from git_teleport.hub.storage.schema import events, inputs, sessions
from git_teleport.model.events import Say, parse_event
from git_teleport.model.status import UNFINISHED
from git_teleport.shapes import Json
from git_teleport.stores.hub import wire
from git_teleport.units import MIB

PAGE_LENGTH = 1000
_MOST_CONTROLS = 8
_PAGE_SIZE = MIB  # a page ends with the event that passes this
_WITHHELD = '{"type":"event","data":{"type":"control_request","request":{"subtype":"input"}}}'


class Page(NamedTuple):
    """`wire.EventPage`, with its events left as the JSON that was stored."""

    bodies: Sequence[str]
    cursor: int
    has_more: bool
    status: str

    @property
    def document(self) -> str:
        rest = {"cursor": self.cursor, "has_more": self.has_more, "status": self.status}
        return f'{{"data":[{",".join(self.bodies)}],{json.dumps(rest)[1:]}'


def encoded(batch: Sequence[Json]) -> list[str]:
    if len(batch) > wire.MAX_EVENTS_AT_ONCE:
        message = f"a request may carry at most {wire.MAX_EVENTS_AT_ONCE} events"
        raise Failure("too_large", message, hint="append the rest afterwards")
    return [json.dumps(event, separators=(",", ":")) for event in batch]


def append(
    hub: Hub, caller: Caller, prefix: str, batch: Sequence[Json], request: str | None
) -> wire.Appended:
    bodies = encoded(batch)
    if caller.job_pk is not None and any(isinstance(parse_event(each), Say) for each in batch):
        message = "a worker cannot send its job a message"  # which could start another job
        raise Failure("forbidden", message, hint="use a token of the job's owner")
    with hub.database.writing(caller.user_pk) as db:
        row = catalog.find_own(db, caller, prefix)
        if earlier := replays.recall(db, caller.user_pk, request):
            return wire.Appended(int(earlier))
        cursor = add(hub, db, row, bodies)
        replays.remember(db, caller.user_pk, request, str(cursor))
    hub.bell.ring(row.pk)
    return wire.Appended(cursor)


def add(hub: Hub, db: Connection, row: Row[Any], bodies: Sequence[str]) -> int:
    """Call it in the owner's transaction, which is what keeps the numbers free of gaps."""
    count, size, new, private = row.event_count, row.event_bytes, [], []
    for body in bodies:
        event = {"session_pk": row.pk, "number": count + 1, "body": body}
        if _is_input(body):
            private.append(event)
            event = event | {"body": _WITHHELD}
        new.append(event | {"start": size})
        count, size = count + 1, size + len(body)
    if new:
        accounts.charge(hub, db, row.owner_pk, size - row.event_bytes)
        db.execute(insert(events), new)
        if private and row.status in UNFINISHED:
            db.execute(insert(inputs), private)
        totals = {"event_count": count, "event_bytes": size, "changed_at": time.time()}
        db.execute(update(sessions).where(sessions.c.pk == row.pk).values(totals))
    return int(count)


def erase_input(db: Connection, session_pk: int, through: int) -> bool:
    """Whether there was any, up to that cursor."""
    delivered = (inputs.c.session_pk == session_pk) & (inputs.c.number <= through)
    return bool(db.execute(delete(inputs).where(delivered)).rowcount)


def _is_input(body: str) -> bool:
    match '"subtype":"input"' in body and json.loads(body):
        case {"data": {"type": "control_request", "request": {"subtype": "input"}}}:
            return True
    return False


def controls(db: Connection, session_pk: int, after: int) -> tuple[tuple[Json, ...], int]:
    """The next few `control_request` events, and the cursor that continues from them."""
    count = db.scalar(select(sessions.c.event_count).where(sessions.c.pk == session_pk)) or 0
    same = (inputs.c.session_pk == events.c.session_pk) & (inputs.c.number == events.c.number)
    whole = func.coalesce(inputs.c.body, events.c.body).label("body")
    query = (
        select(events.c.number, whole)
        .outerjoin_from(events, inputs, same)
        .where(
            events.c.session_pk == session_pk,
            events.c.number.between(after + 1, count),
            events.c.body.contains('"type":"control_request"', autoescape=True),
        )
    )
    rows = db.execute(query.order_by(events.c.number).limit(_MOST_CONTROLS)).all()
    return tuple(json.loads(row.body) for row in rows), rows[-1].number if rows else count


def each_after(hub: Hub, session_pk: int, cursor: int) -> Iterator[Json]:
    """Those that there are so far, read as they are asked for."""
    while (found := page(hub, session_pk, cursor)).bodies:
        yield from map(json.loads, found.bodies)
        cursor = found.cursor


def containing(hub: Hub, session_pk: int, text: str) -> Sequence[tuple[int, str]]:
    """The number and body of each event that has `text` in its JSON."""
    query = select(events.c.number, events.c.body).order_by(events.c.number)
    wanted = events.c.body.contains(text, autoescape=True)
    with hub.database.reading() as db:
        return db.execute(query.where(events.c.session_pk == session_pk, wanted)).tuples().all()


def backward(hub: Hub, session_pk: int, last: int, first: int = 1) -> Iterator[tuple[int, str]]:
    """Each event's number and body, newest first. They are read a page at a time."""
    own = events.c.session_pk == session_pk
    while last >= first:
        end = select(events.c.start).where(own, events.c.number == last)
        query = select(events.c.number, events.c.body).where(
            own,
            events.c.number.between(max(first, last - PAGE_LENGTH + 1), last),
            events.c.start > end.correlate(None).scalar_subquery() - _PAGE_SIZE,
        )
        with hub.database.reading() as db:
            rows = db.execute(query.order_by(events.c.number.desc())).all()
        yield from ((row.number, row.body) for row in rows)
        last = rows[-1].number - 1 if rows else 0


def page(hub: Hub, session_pk: int, after: int, limit: int = PAGE_LENGTH) -> Page:
    """The status is read first, so a page that says "finished" misses no earlier event."""
    state = select(sessions.c.status, sessions.c.event_count).where(sessions.c.pk == session_pk)
    with hub.database.reading() as db:
        if not (row := db.execute(state).first()):
            raise catalog.deleted()
        bodies: Sequence[str] = ()
        if row.event_count > after:
            own = events.c.session_pk == session_pk
            first = select(events.c.start).where(own, events.c.number == after + 1)
            query = select(events.c.body).where(
                own,
                events.c.number.between(after + 1, min(after + limit, row.event_count)),
                events.c.start < first.correlate(None).scalar_subquery() + _PAGE_SIZE,
            )
            bodies = db.scalars(query.order_by(events.c.number)).all()
    cursor = after + len(bodies)
    return Page(bodies, cursor, cursor < row.event_count, row.status)
