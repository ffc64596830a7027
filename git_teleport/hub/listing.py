"""A user's lists of sessions: searched, filtered and read a page at a time."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import Row, Select, select, tuple_

from git_teleport.hub import catalog, lines
from git_teleport.hub.accounts import Caller
from git_teleport.hub.state import Hub, digest
from git_teleport.hub.storage.schema import labels, listings, points, sessions, shares
from git_teleport.model.search import Search
from git_teleport.model.status import Status
from git_teleport.stores.hub import wire

CURSOR = r"^-?[0-9]{1,18}_[0-9]{1,18}(_newer)?$"
_ORDER = (listings.c.created, listings.c.session_pk)


class Criteria(NamedTuple):
    """A session must meet all that are given."""

    keys: Sequence[str] = ()
    search: Search = Search()
    is_open: bool = False  # the tip of an open line
    is_shared: bool = False  # another user's
    hides_endings: bool = False


class CatalogPage(NamedTuple):
    rows: list[Row[Any]]  # newest first
    next_page: str | None
    previous_page: str | None
    unreadable: list[str]  # the ids of damaged records, which `rows` leaves out


def page(hub: Hub, caller: Caller, wanted: Criteria, cursor: str | None, limit: int) -> CatalogPage:
    """Each list is read in order from its index, and their heads are merged."""
    head, goes_back = _entries(caller, wanted), bool(cursor and cursor.endswith("_newer"))
    if cursor:
        edge = tuple(map(int, cursor.split("_")[:2]))
        head = head.where(tuple_(*_ORDER) > edge if goes_back else tuple_(*_ORDER) < edge)
    head = head.order_by(*(each if goes_back else each.desc() for each in _ORDER)).limit(limit + 1)
    with hub.database.reading() as db:
        entries = {
            tuple(entry)
            for name in _lists(wanted.keys)
            for entry in db.execute(head.where(listings.c.list == name))
        }
        nearest = sorted(entries, reverse=not goes_back)[:limit]
        sizes = select(sessions.c.pk, sessions.c.record_size)
        size_of = dict(
            db.execute(sizes.where(sessions.c.pk.in_(pk for _, pk in nearest))).tuples().all()
        )
        chosen, size = [], 0
        for created, pk in nearest:
            if (size := size + size_of.get(pk, 0)) > wire.MAX_BODY_SIZE:
                break
            chosen.append((created, pk))
        chosen.sort(reverse=True)
        rows = catalog.by_pks(db, [pk for _, pk in chosen])
    beyond, behind = len(entries) > len(chosen), bool(cursor and chosen)
    has_older, has_newer = (behind, beyond) if goes_back else (beyond, behind)
    damaged = {row.pk: row.id for row in rows if not catalog.is_intact(row)}
    return CatalogPage(
        [row for row in rows if row.pk not in damaged],
        "{}_{}".format(*chosen[-1]) if has_older else None,
        "{}_{}_newer".format(*chosen[0]) if has_newer else None,
        list(damaged.values()),
    )


def ids_of(hub: Hub, caller: Caller, keys: Sequence[str]) -> Sequence[str]:
    """Of all that `page` would give."""
    listed = select(listings.c.session_pk).where(
        listings.c.user_pk == caller.user_pk, listings.c.list.in_(_lists(keys))
    )
    with hub.database.reading() as db:
        return db.scalars(select(sessions.c.id).where(sessions.c.pk.in_(listed))).all()


def _lists(keys: Sequence[str]) -> set[str]:
    return set(map(digest, keys)) or {catalog.EVERY_SESSION}


def _entries(caller: Caller, wanted: Criteria) -> Select[Any]:
    """No condition reads a record: each has an index, or a table of short rows."""
    query = select(*_ORDER).where(listings.c.user_pk == caller.user_pk)
    pk, having_status = listings.c.session_pk, select(sessions.c.pk).where
    if words := wanted.search.words:
        query = query.join(labels, labels.c.session_pk == pk)
        query = query.where(*(labels.c.text.contains(word, autoescape=True) for word in words))
    if states := wanted.search.states:
        query = query.where(pk.in_(having_status(sessions.c.status.in_(states))))
    elif wanted.hides_endings:
        query = query.where(pk.not_in(having_status(sessions.c.status == Status.CLOSED)))
    if wanted.is_open:
        tips = select(points.c.session_pk).where(*lines.open_tips(caller.user_pk))
        query = query.where(pk.in_(tips))
    if wanted.is_shared:
        shared = select(shares.c.session_pk).where(shares.c.user_pk == caller.user_pk)
        query = query.where(pk.in_(shared))
    return query
