"""Waiting until a user's sessions are other than those that they know of."""

import functools
import time
from collections.abc import Hashable, Sequence

from sqlalchemy import select
from starlette.concurrency import run_in_threadpool

from git_teleport.hub import catalog, listing
from git_teleport.hub.accounts import Caller
from git_teleport.hub.state import Hub
from git_teleport.hub.storage.schema import listings, users
from git_teleport.stores.hub import wire


def topic(user_pk: int) -> Hashable:
    return ("sessions", user_pk)


async def changed_ids(
    hub: Hub, caller: Caller, keys: Sequence[str], unless: str | None, seconds: float
) -> Sequence[str]:
    """The ids, once their digest is not `unless`, or after `seconds`."""
    deadline, stamp = time.monotonic() + seconds, None
    current = hub.bell.round(topic(caller.user_pk))
    while True:
        ids = await run_in_threadpool(listing.ids_of, hub, caller, keys)
        if wire.digest_of_ids(ids) != unless:
            return ids
        earlier = stamp
        while stamp == earlier:
            if hub.bell.is_closing or time.monotonic() >= deadline:
                return ids
            await current.over.wait()
            current = hub.bell.round(topic(caller.user_pk))
            stamp = await current.read("stamp", functools.partial(_stamp, hub, caller.user_pk))


def _stamp(hub: Hub, user_pk: int) -> tuple[object, ...]:
    """Changes when a session comes or goes, and costs the same however many there are."""
    newest = (
        select(listings.c.session_pk)
        .where(listings.c.user_pk == user_pk, listings.c.list == catalog.EVERY_SESSION)
        .order_by(listings.c.created.desc(), listings.c.session_pk.desc())
        .limit(1)
    )
    query = select(users.c.used_bytes, newest.scalar_subquery()).where(users.c.pk == user_pk)
    with hub.database.reading() as db:
        return tuple(db.execute(query).first() or ())
