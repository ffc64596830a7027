"""Files: who may see one, what keeps it, and reading it back."""

import contextlib
import hashlib
import logging
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, delete, exists, insert, or_, select, update

from git_teleport.errors import Failure, NotFound
from git_teleport.hub import accounts, garbage, replays
from git_teleport.hub.accounts import Caller
from git_teleport.hub.state import DAY, Hub
from git_teleport.hub.storage.blobs import MissingBlob
from git_teleport.hub.storage.schema import files, holds, parts, session_files, shares
from git_teleport.model.session import FILE_ID
from git_teleport.stores.hub import wire

HOLD_LIFETIME = DAY  # after which a draft or an upload is taken to be abandoned
_MOST_ENCLOSED = 4  # each may be a request to S3
_log = logging.getLogger(__name__)


def own(caller: Caller) -> ColumnElement[bool]:
    """The files that a caller may build on. A worker's are its job's, and those it is adding."""
    is_owners = files.c.owner_pk == caller.user_pk
    if caller.job_pk is None:
        return is_owners
    in_job = session_files.c.session_pk == caller.job_pk
    return is_owners & or_(
        exists().where(session_files.c.file_pk == files.c.pk, in_job),
        exists().where(holds.c.file_pk == files.c.pk, holds.c.job_pk == caller.job_pk),
    )


def readable(caller: Caller) -> ColumnElement[bool]:
    if caller.job_pk is not None:
        return own(caller)
    return own(caller) | exists().where(
        session_files.c.file_pk == files.c.pk,
        shares.c.session_pk == session_files.c.session_pk,
        shares.c.user_pk == caller.user_pk,
    )


def find(db: Connection, file_id: str, among: ColumnElement[bool]) -> Row[Any]:
    query = select(files).where(files.c.id == file_id, files.c.state != "partial", among)
    if FILE_ID.fullmatch(file_id) and (row := db.execute(query).first()):
        return row
    raise no_such_file(file_id)


def no_such_file(file_id: str) -> NotFound:
    return NotFound(
        f"there is no file '{file_id[:140]}' of yours on this hub",
        hint="it may have been deleted; send it again",
    )


def described(row: Row[Any]) -> wire.File:
    return wire.File(
        row.id,
        row.filename,
        row.mime_type,
        row.size,
        row.sha256,
        accounts.moment(row.created_at),
        row.expires_at and accounts.moment(row.expires_at),
    )


def page(
    hub: Hub, caller: Caller, ids: Sequence[str], before: int | None, limit: int
) -> wire.FilePage:
    query = select(files).where(own(caller), files.c.listed, files.c.state != "partial")
    if ids:
        query = query.where(files.c.id.in_(list(filter(FILE_ID.fullmatch, ids))))
    if before is not None:
        query = query.where(files.c.pk < before)
    with hub.database.reading() as db:
        rows = db.execute(query.order_by(files.c.pk.desc()).limit(limit + 1)).all()
    next_page = str(rows[limit - 1].pk) if len(rows) > limit else None
    return wire.FilePage(tuple(map(described, rows[:limit])), next_page)


def withdraw(hub: Hub, caller: Caller, file_id: str, request: str | None) -> None:
    """Delete a file, or let it go with the last session that needs it."""
    with hub.database.writing(caller.user_pk) as db:
        if replays.is_repeat(db, caller.user_pk, request):
            return
        file = find(db, file_id, own(caller))
        change = update(files).values(kept=False, listed=False, expires_at=None)
        db.execute(change.where(files.c.pk == file.pk))
        garbage.drop_unneeded(db, caller.user_pk, [file.pk])
    garbage.delete_blobs(hub)


def reuse(hub: Hub, caller: Caller, draft_id: str, file_id: str) -> wire.File:
    with hub.database.writing(caller.user_pk) as db:
        file = find(db, file_id, own(caller) & (files.c.state == "whole"))
        hold(db, caller, draft_id, file.pk)
    if not is_intact(hub, file):
        release_draft(hub, caller, draft_id, [file.pk])
        raise no_such_file(file_id)
    return described(file)


def hold(db: Connection, caller: Caller, draft_id: str, file_pk: int) -> None:
    holder, expiry = _holder(caller, draft_id), time.time() + HOLD_LIFETIME
    this = (holds.c.file_pk == file_pk) & (holds.c.holder == holder)
    if not db.execute(update(holds).where(this).values(expires_at=expiry)).rowcount:
        row = {"file_pk": file_pk, "holder": holder, "job_pk": caller.job_pk}
        db.execute(insert(holds).values(**row, expires_at=expiry))


def release(
    db: Connection, caller: Caller, draft_id: str, file_pks: Iterable[int] | None = None
) -> None:
    held = delete(holds).where(holds.c.holder == _holder(caller, draft_id))
    if file_pks is not None:
        held = held.where(holds.c.file_pk.in_(file_pks))
    if released := db.scalars(held.returning(holds.c.file_pk)).all():
        garbage.drop_unneeded(db, caller.user_pk, released)


def release_draft(
    hub: Hub, caller: Caller, draft_id: str, file_pks: Iterable[int] | None = None
) -> None:
    with hub.database.writing(caller.user_pk) as db:
        release(db, caller, draft_id, file_pks)
    garbage.delete_blobs(hub)


def content(hub: Hub, file: Row[Any], offset: int = 0) -> Iterator[bytes]:
    """Damage that shows here is remembered, so that sending the file again stores it anew."""
    running = hashlib.sha256()
    position = offset
    try:
        for chunk in stored_bytes(hub, file.pk, offset, file.size):
            position += len(chunk)
            if position > file.size:
                break
            if not offset:
                running.update(chunk)
                if position == file.size and running.hexdigest() != file.sha256:
                    raise _damaged(hub, file)
            yield chunk
    except MissingBlob:
        raise _damaged(hub, file) from None
    if position != file.size:
        raise _damaged(hub, file)


def small_ones(hub: Hub, session_pk: int) -> Iterator[tuple[str, bytes]]:
    """Those of a session's files that can be enclosed in an answer. A download tells of damage."""
    room, its = wire.MAX_ENCLOSED_SIZE, session_files.c.session_pk == session_pk
    query = select(files).join(session_files).where(its, files.c.state == "whole")
    with hub.database.reading() as db:
        smallest = db.execute(query.order_by(files.c.size).limit(_MOST_ENCLOSED)).all()
    for file in smallest:
        if (room := room - file.size) >= 0:
            with contextlib.suppress(Failure):
                yield file.id, b"".join(content(hub, file))


def reexamine(hub: Hub, file: Row[Any]) -> None:
    """Fail if a damaged file still is. Its blobs may have been put back since."""
    for _ in content(hub, file):
        pass
    with hub.database.writing(file.owner_pk) as db:
        db.execute(update(files).where(files.c.pk == file.pk).values(state="whole"))


def stored_bytes(hub: Hub, file_pk: int, offset: int, end: int) -> Iterator[bytes]:
    """`end` is the end of a part."""
    for part in _parts(hub, file_pk) if offset < end else ():
        if offset < part.start + part.size <= end:
            yield from hub.blobs.read(part.blob, max(0, offset - part.start))


def is_intact(hub: Hub, file: Row[Any]) -> bool:
    """A quick look before a new session relies on old bytes."""
    if all(hub.blobs.size(part.blob) == part.size for part in _parts(hub, file.pk)):
        return True
    _damaged(hub, file)
    return False


def _parts(hub: Hub, file_pk: int) -> Sequence[Row[Any]]:
    query = select(parts).where(parts.c.file_pk == file_pk).order_by(parts.c.start)
    with hub.database.reading() as db:
        return db.execute(query).all()


def _damaged(hub: Hub, file: Row[Any]) -> Failure:
    with hub.database.writing(file.owner_pk) as db:
        marked = db.execute(update(files).where(files.c.pk == file.pk).values(state="damaged"))
    if not marked.rowcount:  # it was deleted while it was being read
        return no_such_file(file.id)
    _log.error("the bytes of %s are missing or altered", file.id)
    message = f"'{file.id}' is incomplete or was altered on the hub"
    return Failure("corrupt_file", message, hint="send the work again")


def _holder(caller: Caller, draft_id: str) -> str:
    return f"{caller.user_pk}/{caller.job_pk or ''}/{draft_id}"
