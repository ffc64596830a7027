"""Finding a session by its id, entering it where listings look, and sharing it."""

import logging
import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from sqlalchemy import Connection, Row, delete, exists, insert, literal, select, update

from git_teleport.errors import Failure, NotFound
from git_teleport.hub import accounts, lines
from git_teleport.hub.accounts import Caller
from git_teleport.hub.state import Hub, digest
from git_teleport.hub.storage.schema import labels, listings, sessions, shares, users
from git_teleport.model.search import label_of
from git_teleport.model.session import Session, parse_session
from git_teleport.stores import base
from git_teleport.stores.hub import wire

EVERY_SESSION = ""
_MOST_MATCHES = 20
_BATCH = 200
_log = logging.getLogger(__name__)
_WITH_OWNER = select(sessions, users.c.name.label("owner")).select_from(sessions.join(users))


def record_of(row: Row[Any]) -> Session:
    return parse_session(row.record.encode())


def is_intact(row: Row[Any]) -> bool:
    try:
        return bool(record_of(row).id == row.id)
    except Failure:
        return False


def readable(row: Row[Any]) -> Session | None:
    """None unless every section is."""
    try:
        (session := record_of(row)).check_readable()
    except Failure:
        return None
    return session


def _readable_or_blank(row: Row[Any]) -> Session:
    """A damaged record can still be found by its id."""
    return readable(row) or Session(row.id, "", "")


def by_pk(db: Connection, session_pk: int) -> Row[Any]:
    if row := db.execute(_WITH_OWNER.where(sessions.c.pk == session_pk)).first():
        return row
    raise deleted()


def by_pks(db: Connection, session_pks: Sequence[int]) -> list[Row[Any]]:
    """In that order, less any that are gone."""
    rows = {row.pk: row for row in db.execute(_WITH_OWNER.where(sessions.c.pk.in_(session_pks)))}
    return [rows[pk] for pk in session_pks if pk in rows]


def deleted() -> NotFound:
    return NotFound("the session has been deleted", hint="see 'git teleport list --all'")


def find(db: Connection, caller: Caller, prefix: str) -> Row[Any]:
    """A session that the caller may read. Ids are unique for each owner; one's own comes first."""
    if not re.fullmatch(r"[a-z0-9]{1,8}", prefix):
        raise base.no_such_session(prefix[:40])
    named = _WITH_OWNER.where(sessions.c.id >= prefix, sessions.c.id <= prefix.ljust(8, "z"))
    own = named.where(sessions.c.owner_pk == caller.user_pk).limit(_MOST_MATCHES)
    if caller.job_pk is not None:
        rows = list(db.execute(own.where(sessions.c.pk == caller.job_pk)))
    elif not (rows := list(db.execute(own))):
        shared = named.join(shares, shares.c.session_pk == sessions.c.pk)
        shared = shared.where(shares.c.user_pk == caller.user_pk).order_by(shares.c.pk)
        rows = list(db.execute(shared.limit(_MOST_MATCHES)))
    session_id = base.unique_match(prefix, {row.id for row in rows})
    return next(row for row in rows if row.id == session_id)


def look_up(hub: Hub, caller: Caller, prefix: str) -> Row[Any]:
    with hub.database.reading() as db:
        return find(db, caller, prefix)


def look_up_own(hub: Hub, caller: Caller, prefix: str) -> Row[Any]:
    with hub.database.reading() as db:
        return find_own(db, caller, prefix)


def find_own(db: Connection, caller: Caller, prefix: str) -> Row[Any]:
    row = find(db, caller, prefix)
    if row.owner_pk != caller.user_pk:
        message = f"session {row.id} is {row.owner}'s, and is shared only for reading"
        raise Failure("forbidden", message, hint="resume it, and send your own")
    return row


def enter(db: Connection, user_pk: int, session_pk: int, session: Session) -> None:
    """Put a new session on its owner's lists."""
    created = (session.created - datetime.fromtimestamp(0, UTC)) // timedelta(microseconds=1)
    entry = {"user_pk": user_pk, "created": created, "session_pk": session_pk}
    names = {EVERY_SESSION, *map(digest, session.listing_keys[: wire.MAX_REPOSITORY_KEYS])}
    db.execute(insert(listings), [entry | {"list": name} for name in names])
    db.execute(insert(labels).values(session_pk=session_pk, text=label_of(session)))
    lines.enter(db, user_pk, session_pk, session)


def revise(db: Connection, row: Row[Any]) -> None:
    """After an amendment, which may have replaced any section."""
    session = _readable_or_blank(row)
    db.execute(update(labels).where(labels.c.session_pk == row.pk).values(text=label_of(session)))
    lines.leave(db, row.pk)
    lines.enter(db, row.owner_pk, row.pk, session)


def catch_up(hub: Hub) -> None:
    """Give a label, and a place in its line, to each session that an earlier release stored.

    No request is served meanwhile, or a line's only tip could be deleted without a warning.
    """
    is_behind = ~exists().where(labels.c.session_pk == sessions.c.pk)
    with hub.database.reading() as db:
        owner_pks = db.scalars(select(sessions.c.owner_pk).where(is_behind).distinct()).all()
    for owner_pk in owner_pks:
        with hub.database.writing(owner_pk) as db:
            query = select(sessions.c.pk).where(sessions.c.owner_pk == owner_pk, is_behind)
            pks, touched = db.scalars(query).all(), set[str]()
            _log.info("indexing %d sessions that an earlier release stored", len(pks))
            for start in range(0, len(pks), _BATCH):
                rows = by_pks(db, pks[start : start + _BATCH])
                batch = {row.pk: _readable_or_blank(row) for row in rows}
                texts = [{"session_pk": pk, "text": label_of(each)} for pk, each in batch.items()]
                db.execute(insert(labels), texts)
                touched |= lines.add(db, owner_pk, batch)
            for line in touched:
                lines.settle(db, owner_pk, line)


def set_shared(hub: Hub, caller: Caller, prefix: str, user: str, *, shared: bool) -> wire.Share:
    with hub.database.writing(caller.user_pk) as db:
        row = find_own(db, caller, prefix)
        user_pk = accounts.find_user(db, user)
        if user_pk is None:
            hint = "a user exists once the hub's operator has made them a token"
            raise NotFound(f"there is no user '{user[:80]}' on this hub", hint=hint)
        if user_pk != caller.user_pk and shared != (user in shared_with(db, row.pk)):
            (_share if shared else unshare)(db, row, user_pk)
        return wire.Share(row.id, shared_with(db, row.pk))


def shared_with(db: Connection, session_pk: int) -> tuple[str, ...]:
    names = select(users.c.name).join(shares).where(shares.c.session_pk == session_pk)
    return tuple(sorted(db.scalars(names)))


def unshare(db: Connection, row: Row[Any], user_pk: int) -> None:
    for table in (shares, listings):
        db.execute(delete(table).where(table.c.session_pk == row.pk, table.c.user_pk == user_pk))


def _share(db: Connection, row: Row[Any], user_pk: int) -> None:
    """It joins only the list of all sessions: a repository's list decides what is resumed."""
    db.execute(insert(shares).values(user_pk=user_pk, session_pk=row.pk))
    entry = select(literal(user_pk), listings.c.list, listings.c.created, listings.c.session_pk)
    entry = entry.where(
        listings.c.session_pk == row.pk,
        listings.c.user_pk == row.owner_pk,
        listings.c.list == EVERY_SESSION,
    )
    db.execute(insert(listings).from_select(listings.columns.keys(), entry))
