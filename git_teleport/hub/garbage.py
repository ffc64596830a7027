"""Deleting what nothing needs, in an order that a crash cannot spoil.

A blob is named in `loose_blobs` before it is written and after its file is gone, and in `parts` in
between. Only loose blobs are deleted and the blob store is never listed, so a hub that is pointed
at the wrong database destroys nothing.
"""

import contextlib
import secrets
import time
from collections.abc import Iterable

from sqlalchemy import Connection, delete, exists, insert, literal, select, update

from git_teleport.errors import Failure
from git_teleport.hub import accounts
from git_teleport.hub.state import DAY, Hub
from git_teleport.hub.storage.schema import files, holds, loose_blobs, parts, pauses, session_files
from git_teleport.model.session import Collected

_BATCH = 500


def reserve_blob(db: Connection) -> str:
    name = secrets.token_hex(16)
    db.execute(insert(loose_blobs).values(blob=name, delete_after=time.time() + DAY))
    return name


def adopt_blob(db: Connection, name: str, file_pk: int, start: int, size: int) -> None:
    reserved = (loose_blobs.c.blob == name) & (loose_blobs.c.delete_after > time.time() + 3600)
    if not db.execute(delete(loose_blobs).where(reserved)).rowcount:
        raise Failure("bad_request", "one request lasted a day", hint="send the file in parts")
    db.execute(insert(parts).values(file_pk=file_pk, start=start, size=size, blob=name))


def abandon_blob(hub: Hub, name: str) -> None:
    """For a write that failed. If it was adopted after all, this does nothing."""
    with contextlib.suppress(Failure), hub.database.writing() as db:
        db.execute(update(loose_blobs).where(loose_blobs.c.blob == name).values(delete_after=0))


def drop_unneeded(db: Connection, owner_pk: int, among: Iterable[int] | None = None) -> Collected:
    """Call it in the owner's transaction, and `delete_blobs` after that."""
    query = select(files.c.pk).where(
        files.c.owner_pk == owner_pk,
        ~files.c.kept,
        ~exists().where(holds.c.file_pk == files.c.pk),
        ~exists().where(session_files.c.file_pk == files.c.pk),
    )
    unneeded = db.scalars(query if among is None else query.where(files.c.pk.in_(among))).all()
    return Collected(len(unneeded), sum(drop_file(db, owner_pk, pk) for pk in unneeded))


def drop_file(db: Connection, owner_pk: int, file_pk: int) -> int:
    blobs = select(parts.c.blob, literal(0.0)).where(parts.c.file_pk == file_pk)
    db.execute(insert(loose_blobs).from_select(["blob", "delete_after"], blobs))
    size = db.scalar(delete(files).where(files.c.pk == file_pk).returning(files.c.received)) or 0
    accounts.count_usage(db, owner_pk, -size)
    return size


def collect(hub: Hub, owner_pk: int) -> Collected:
    """Let a user's expired holds and uploads go."""
    now, is_owners = time.time(), files.c.owner_pk == owner_pk
    with hub.database.writing(owner_pk) as db:
        owned = exists().where(files.c.pk == holds.c.file_pk, is_owners)
        abandoned = delete(holds).where(holds.c.expires_at <= now, owned)
        expired = update(files).where(files.c.expires_at <= now, is_owners)
        expired = expired.values(kept=False, listed=False, expires_at=None)
        released = {
            *db.scalars(abandoned.returning(holds.c.file_pk)),
            *db.scalars(expired.returning(files.c.pk)),
        }
        freed = [drop_unneeded(db, owner_pk, [pk]) for pk in released]
    delete_blobs(hub)
    return Collected(sum(each.files for each in freed), sum(each.size for each in freed))


def delete_blobs(hub: Hub) -> int:
    """Delete a batch of loose blobs that are due. What an outage leaves is due again later."""
    now = time.time()
    due = select(loose_blobs.c.blob).where(
        loose_blobs.c.delete_after <= now, ~exists().where(pauses.c.expires_at > now)
    )
    with contextlib.suppress(Failure):
        with hub.database.reading() as db:
            names = db.scalars(due.limit(_BATCH)).all()
        for name in names:
            hub.blobs.delete(name)
        if names:
            with hub.database.writing() as db:
                db.execute(delete(loose_blobs).where(loose_blobs.c.blob.in_(names)))
        return len(names)
    return 0
