"""The names that workers take jobs under. Each is the queue OWNER/NAME."""

import time
from collections.abc import Iterable
from typing import Any

from sqlalchemy import Connection, Row, delete, func, insert, select, update

from git_teleport.errors import Failure, NotFound
from git_teleport.hub import accounts, replays
from git_teleport.hub.accounts import Caller
from git_teleport.hub.rejections import bad_request
from git_teleport.hub.state import Hub
from git_teleport.hub.storage.schema import environments
from git_teleport.stores.hub import wire
from git_teleport.text import printable

ONLINE_FOR = 60  # seconds after a worker was last heard from
MOST_USERS = MOST_ENVIRONMENTS = 1000


def register(hub: Hub, caller: Caller, wanted: wire.Registration) -> wire.Workers:
    accounts.check_name(wanted.name, "environment")
    queue = f"{caller.name}/{wanted.name}"
    details = {
        "version": printable(wanted.version)[:64],
        "users": f" {' '.join(checked_users(wanted.users))} ",
        "last_seen_at": time.time(),
        "agent": wanted.agent and printable(wanted.agent)[:64],
    }
    with hub.database.writing(caller.user_pk) as db:
        known = update(environments).where(environments.c.queue == queue).values(details)
        if not (row := db.execute(known.returning(environments)).first()):
            owned = select(func.count()).where(environments.c.owner_pk == caller.user_pk)
            if db.execute(owned).scalar_one() >= MOST_ENVIRONMENTS:
                raise bad_request(f"a user may have at most {MOST_ENVIRONMENTS} environments")
            new = insert(environments).values(owner_pk=caller.user_pk, queue=queue, **details)
            row = db.execute(new.returning(environments)).one()
    return _described(row, caller)


def visible(hub: Hub, caller: Caller) -> wire.WorkersPage:
    names_caller = environments.c.users.contains(f" {caller.name} ", autoescape=True)
    query = select(environments).where((environments.c.owner_pk == caller.user_pk) | names_caller)
    with hub.database.reading() as db:
        found = [_described(row, caller) for row in db.execute(query)]
    # SQLite's LIKE ignores case, and names do not.
    found = [each for each in found if caller.name in (each.owner, *each.users)]
    return wire.WorkersPage(tuple(sorted(found)))


def remove(hub: Hub, caller: Caller, name: str, request: str | None) -> None:
    own = environments.c.queue == queue_of(caller, name)
    with hub.database.writing(caller.user_pk) as db:
        if replays.is_repeat(db, caller.user_pk, request):
            return
        if not db.execute(delete(environments).where(own)).rowcount:
            raise no_such_environment(name)
    hub.bell.ring(queue_of(caller, name))  # for the workers that wait on it


def require_agent(db: Connection, caller: Caller, queue: str) -> None:
    """For a job that names none. One that the caller cannot see is as one that has yet to start."""
    row = db.execute(select(environments).where(environments.c.queue == queue)).first()
    if (
        row
        and not row.agent
        and (row.owner_pk == caller.user_pk or f" {caller.name} " in row.users)
    ):
        raise Failure(
            "bad_job",
            f"the job cannot run: it has no 'command' or 'agent', and '{queue}' has no agent",
            hint="name one of those in session_context, or use 'git teleport worker --agent NAME'",
        )


def mark_seen(db: Connection, queue: str) -> bool:
    """False if it is not registered."""
    seen = update(environments).where(environments.c.queue == queue)
    return bool(db.execute(seen.values(last_seen_at=time.time())).rowcount)


def attend(hub: Hub, caller: Caller, name: str) -> str:
    """Note that a worker is asking for jobs, and give its queue."""
    queue = queue_of(caller, name)
    with hub.database.writing() as db:
        if not mark_seen(db, queue):
            raise no_such_environment(name)
    return queue


def require_registered(hub: Hub, queue: str) -> None:
    with hub.database.reading() as db:
        if not db.scalar(select(environments.c.pk).where(environments.c.queue == queue)):
            raise no_such_environment(queue.partition("/")[2])


def queue_of(caller: Caller, name: str) -> str:
    if not wire.NAME.fullmatch(name):
        raise no_such_environment(name)
    return f"{caller.name}/{name}"


def checked_users(names: Iterable[str]) -> list[str]:
    users = sorted(set(names))
    if len(users) > MOST_USERS:
        raise bad_request(f"it names more than {MOST_USERS} users")
    for name in users:
        accounts.check_name(name, "user")
    return users


def no_such_environment(name: str) -> NotFound:
    return NotFound(
        f"you have no environment '{name[:80]}' on this hub",
        hint="'git teleport worker --env NAME' registers one",
    )


def _described(row: Row[Any], caller: Caller) -> wire.Workers:
    owner, _, name = row.queue.partition("/")
    return wire.Workers(
        name if owner == caller.name else row.queue,
        name,
        owner,
        row.version,
        tuple(row.users.split()),
        accounts.moment(row.last_seen_at),
        time.time() - row.last_seen_at < ONLINE_FOR,
        row.agent,
    )
