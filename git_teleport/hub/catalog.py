"""Finding sessions: by id, in lists, and those that others have shared."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, delete, insert, literal, select, tuple_

from git_teleport.errors import Failure, NotFound
from git_teleport.hub import accounts
from git_teleport.hub.accounts import Caller
from git_teleport.hub.state import Hub, digest
from git_teleport.hub.storage.schema import listings, sessions, shares, users
from git_teleport.model.session import Session, parse_session
from git_teleport.repo import urls
from git_teleport.stores import base
from git_teleport.stores.hub import wire

CURSOR = r"^-?[0-9]{1,18}_[0-9]{1,18}$"
EVERY_SESSION = ""
_MOST_MATCHES = 20
_WITH_OWNER = select(sessions, users.c.name.label("owner")).select_from(sessions.join(users))


class CatalogPage(NamedTuple):
    rows: list[Row[Any]]
    next_page: str | None
    unreadable: list[str]  # the ids of damaged records, which `rows` leaves out


def record_of(row: Row[Any]) -> Session:
    return parse_session(row.record.encode())


def is_intact(row: Row[Any]) -> bool:
    try:
        return bool(record_of(row).id == row.id)
    except Failure:
        return False


def by_pk(db: Connection, session_pk: int) -> Row[Any]:
    if row := db.execute(_WITH_OWNER.where(sessions.c.pk == session_pk)).first():
        return row
    raise deleted()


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


def find_own(db: Connection, caller: Caller, prefix: str) -> Row[Any]:
    row = find(db, caller, prefix)
    if row.owner_pk != caller.user_pk:
        message = f"session {row.id} is {row.owner}'s, and is shared only for reading"
        raise Failure("forbidden", message, hint="resume it, and send your own")
    return row


def enter(db: Connection, user_pk: int, session_pk: int, session: Session) -> None:
    """Put a new session on its owner's lists. A script's job is on that of its source."""
    created = (session.created - datetime.fromtimestamp(0, UTC)) // timedelta(microseconds=1)
    entry = {"user_pk": user_pk, "created": created, "session_pk": session_pk}
    sources = session.session_context.sources
    keys = session.repository_keys or [urls.address(each.url).key for each in sources]
    names = {EVERY_SESSION, *map(digest, keys[: wire.MAX_REPOSITORY_KEYS])}
    db.execute(insert(listings), [entry | {"list": name} for name in names])


def page(
    hub: Hub, caller: Caller, keys: Sequence[str], cursor: str | None, limit: int
) -> CatalogPage:
    """Newest first. Each list is read in order from its index, and their heads are merged."""
    order = (listings.c.created, listings.c.session_pk)
    head = select(*order, sessions.c.record_size).join(sessions)
    head = head.where(listings.c.user_pk == caller.user_pk)
    if cursor:
        head = head.where(tuple_(*order) < tuple(map(int, cursor.split("_"))))
    head = head.order_by(*(column.desc() for column in order)).limit(limit + 1)
    with hub.database.reading() as db:
        entries = {
            tuple(entry)
            for name in set(map(digest, keys)) or [EVERY_SESSION]
            for entry in db.execute(head.where(listings.c.list == name))
        }
        chosen, size = [], 0
        for created, pk, record_size in sorted(entries, reverse=True)[:limit]:
            size += record_size
            if size > wire.MAX_BODY_SIZE:
                break
            chosen.append((created, pk))
        query = _WITH_OWNER.where(sessions.c.pk.in_([pk for _, pk in chosen]))
        rows = {row.pk: row for row in db.execute(query)}
    next_page = "{}_{}".format(*chosen[-1]) if len(entries) > len(chosen) else None
    unreadable = [rows.pop(pk).id for pk in list(rows) if not is_intact(rows[pk])]
    return CatalogPage([rows[pk] for _, pk in chosen if pk in rows], next_page, unreadable)


def ids_of(hub: Hub, caller: Caller, keys: Sequence[str]) -> Sequence[str]:
    """Of all that `page` would give."""
    lists = set(map(digest, keys)) or {EVERY_SESSION}
    listed = select(listings.c.session_pk).where(
        listings.c.user_pk == caller.user_pk, listings.c.list.in_(lists)
    )
    with hub.database.reading() as db:
        return db.scalars(select(sessions.c.id).where(sessions.c.pk.in_(listed))).all()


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
