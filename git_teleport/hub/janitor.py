"""What a hub does by the clock. Any number of hub processes may do it at once."""

import contextlib
import logging
import threading
import time
from collections.abc import Iterator
from datetime import UTC, datetime

from sqlalchemy import delete, exists, select, union

from git_teleport.errors import Failure
from git_teleport.hub import garbage, queue, sessions
from git_teleport.hub.schedules import firing
from git_teleport.hub.state import Hub
from git_teleport.hub.storage import schema

INTERVAL = 1.0  # seconds
_BATCH = 200
_log = logging.getLogger(__name__)


@contextlib.contextmanager
def running(hub: Hub) -> Iterator[None]:
    stop = threading.Event()
    # Apart, so that a slow blob store cannot keep a lost job running.
    threads = [
        threading.Thread(target=task, args=(hub, stop), daemon=True)
        for task in (_watch_leases, _fire_schedules, _keep_tidy)
    ]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        for thread in threads:
            thread.join(5)


def tidy(hub: Hub) -> None:
    """Enforce retention and every expiry."""
    now = time.time()
    files, holds = schema.files, schema.holds
    owners = union(
        select(files.c.owner_pk).where(files.c.expires_at <= now),
        select(files.c.owner_pk).join(holds).where(holds.c.expires_at <= now),
    )
    with hub.database.reading() as db:
        owner_pks = db.scalars(owners).all()
        due = [  # looked for first, since an idle hub should not write
            table
            for table in (schema.logins, schema.replies, schema.pauses)
            if db.scalar(select(exists().where(table.c.expires_at <= now)))
        ]
    for owner_pk in owner_pks:
        garbage.collect(hub, owner_pk)
    for table in due:
        with hub.database.writing() as db:
            db.execute(delete(table).where(table.c.expires_at <= now))
    if hub.limits.retention is not None:
        _delete_sessions_before(hub, now - hub.limits.retention)
    garbage.delete_blobs(hub)


def _delete_sessions_before(hub: Hub, cutoff: float) -> None:
    table = schema.sessions
    is_in_queue = exists().where(schema.jobs.c.session_pk == table.c.pk)
    old = select(table).where(table.c.changed_at < cutoff, ~is_in_queue)
    with hub.database.reading() as db:
        found = db.execute(old.with_only_columns(table.c.pk, table.c.owner_pk).limit(_BATCH)).all()
    for pk, owner_pk in found:
        with hub.database.writing(owner_pk) as db:
            if row := db.execute(old.where(table.c.pk == pk)).first():
                sessions.drop(db, row)


def _watch_leases(hub: Hub, stop: threading.Event) -> None:
    # While the hub or its database was away or full no heartbeat counted, by no worker's fault.
    listening_since = time.monotonic()
    while not stop.wait(INTERVAL):
        started = time.monotonic()
        with _surviving():
            if started - max(listening_since, hub.database.last_full) >= hub.limits.lease:
                queue.expire_leases(hub)
            else:
                with hub.database.reading() as db:
                    db.execute(select(1))
            continue
        listening_since = time.monotonic()


def _fire_schedules(hub: Hub, stop: threading.Event) -> None:
    while not stop.wait(INTERVAL):
        with _surviving():
            for pk, owner_pk in firing.due(hub, datetime.now(UTC)):
                if stop.is_set():
                    return
                with _surviving():  # one schedule's trouble is not the next one's
                    firing.attend(hub, pk, owner_pk, datetime.now(UTC))


def _keep_tidy(hub: Hub, stop: threading.Event) -> None:
    while not stop.wait(INTERVAL):
        with _surviving():
            tidy(hub)


@contextlib.contextmanager
def _surviving() -> Iterator[None]:
    try:
        yield
    except Failure:
        pass  # an outage, logged where it happened
    except Exception:
        _log.exception("housekeeping failed")
