"""Taking in a file: whole, or in parts that any hub process can continue."""

import contextlib
import hashlib
import secrets
import time
from collections import OrderedDict
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

from sqlalchemy import Connection, Row, insert, select, update

from git_teleport import disk
from git_teleport.errors import Failure
from git_teleport.hub import accounts, garbage, replays
from git_teleport.hub import files as stored
from git_teleport.hub.accounts import Caller
from git_teleport.hub.state import Hub
from git_teleport.hub.storage.blobs import MissingBlob
from git_teleport.hub.storage.schema import files
from git_teleport.stores.hub import wire
from git_teleport.text import printable
from git_teleport.units import format_size

OCTETS = "application/octet-stream"
_NO_DRAFT = "-"
# The digests so far of uploads under way, by file id and length. Without one, the last part of an
# upload reads the earlier ones back.
_digests: OrderedDict[tuple[str, int], Any] = OrderedDict()
_MOST_DIGESTS = 1000


class Wanted(NamedTuple):
    """The file that a client means to upload."""

    sha256: str
    size: int
    filename: str
    draft_id: str | None = None  # with none, it is kept until it is deleted
    mime_type: str = OCTETS


class Opened(NamedTuple):
    file: Row[Any]
    blob: str | None  # for the next part; None if no bytes are needed or offered


def check_size(hub: Hub, size: int) -> None:
    if size > hub.limits.file_size:
        raise too_large(hub)


def too_large(hub: Hub) -> Failure:
    return Failure(
        "too_large",
        f"the hub takes files of up to {format_size(hub.limits.file_size)}",
        hint="send less, or ask its operator to raise 'serve --max-file-size'",
    )


def open_upload(hub: Hub, caller: Caller, wanted: Wanted, *, has_bytes: bool) -> Opened:
    """Find the user's file with this content, whole or partial, or else start one."""
    check_size(hub, wanted.size)
    same = select(files).where(
        stored.own(caller),
        files.c.sha256 == wanted.sha256,
        files.c.size == wanted.size,
        files.c.state != "damaged",
    )
    while True:
        with hub.database.writing(caller.user_pk) as db:
            file = db.execute(same.order_by(files.c.state.desc(), files.c.pk).limit(1)).first()
            file = file or _add_file(db, caller, wanted)
            stored.hold(db, caller, wanted.draft_id or _NO_DRAFT, file.pk)
            if file.state == "partial":
                accounts.require_room(hub, db, caller.user_pk, file.size - file.received)
                return Opened(file, garbage.reserve_blob(db) if has_bytes else None)
        if stored.is_intact(hub, file):
            break
    if not wanted.draft_id:
        with hub.database.writing(caller.user_pk) as db:
            file = _keep(db, caller, file.pk)
    return Opened(file, None)


def add_part(
    hub: Hub, caller: Caller, wanted: Wanted, opened: Opened, part: IO[bytes]
) -> wire.Upload:
    """Append `part`, which starts where the file ended when it was opened."""
    file, size = opened.file, part.tell()
    end = file.received + size
    running = _digest_with(hub, file, part, is_last=end == file.size)
    if end == file.size and (not running or running.hexdigest() != file.sha256):
        _discard(hub, file)
    blob, state = opened.blob if size else None, "whole" if end == file.size else "partial"
    advance = update(files).where(
        files.c.pk == file.pk, files.c.received == file.received, files.c.state == "partial"
    )
    with _blob_written(hub, blob, part), hub.database.writing(caller.user_pk) as db:
        is_first = db.execute(advance.values(received=end, state=state)).rowcount
        if is_first and blob:
            accounts.charge(hub, db, caller.user_pk, size)
            garbage.adopt_blob(db, blob, file.pk, file.received, size)
        if is_first and state == "whole" and not wanted.draft_id:
            file = _keep(db, caller, file.pk)
    if not is_first:  # another request with the same content got there sooner
        if opened.blob:
            garbage.abandon_blob(hub, opened.blob)
        return progress_of(open_upload(hub, caller, wanted, has_bytes=False).file)
    if state == "whole":
        return wire.Upload(end, stored.described(file))
    if running:
        _digests[file.id, end] = running
        if len(_digests) > _MOST_DIGESTS:
            _digests.popitem(last=False)
    return wire.Upload(end)


def progress_of(file: Row[Any]) -> wire.Upload:
    is_whole = file.state == "whole"
    return wire.Upload(file.received, stored.described(file) if is_whole else None, is_whole)


def store_whole(
    hub: Hub,
    caller: Caller,
    content: IO[bytes],
    naming: tuple[str, str],
    lifetime: float | None,
    request: str | None,
) -> wire.File:
    """A new file, even if the user has one like it, so that each can be deleted by itself."""
    content.seek(0)
    sha256 = hashlib.file_digest(content, "sha256").hexdigest()  # type: ignore[call-overload]
    size, (filename, mime_type) = content.tell(), naming
    check_size(hub, size)
    with hub.database.writing(caller.user_pk) as db:
        if earlier := replays.recall(db, caller.user_pk, request):
            return stored.described(stored.find(db, earlier, stored.own(caller)))
        accounts.require_room(hub, db, caller.user_pk, size)
        blob = garbage.reserve_blob(db) if size else None
    with _blob_written(hub, blob, content), hub.database.writing(caller.user_pk) as db:
        if earlier := replays.recall(db, caller.user_pk, request):  # its blob stays loose
            return stored.described(stored.find(db, earlier, stored.own(caller)))
        wanted = Wanted(sha256, size, filename, mime_type=mime_type)
        expiry = lifetime and time.time() + lifetime
        file = _add_file(
            db, caller, wanted, received=size, state="whole", kept=True, expires_at=expiry
        )
        accounts.charge(hub, db, caller.user_pk, size)
        if blob:
            garbage.adopt_blob(db, blob, file.pk, 0, size)
        replays.remember(db, caller.user_pk, request, file.id)
    return stored.described(file)


def _add_file(db: Connection, caller: Caller, wanted: Wanted, **columns: object) -> Row[Any]:
    row = {
        "id": f"file_{secrets.token_hex(12)}",
        "owner_pk": caller.user_pk,
        "sha256": wanted.sha256,
        "size": wanted.size,
        "received": 0,
        "state": "partial",
        "kept": False,
        "listed": True,
        "filename": printable(wanted.filename)[:255],
        "mime_type": printable(wanted.mime_type)[:255],
        "created_at": time.time(),
    }
    return db.execute(insert(files).returning(files), row | columns).one()


def _keep(db: Connection, caller: Caller, file_pk: int) -> Row[Any]:
    change = update(files).values(kept=True, listed=True, expires_at=None)
    file = db.execute(change.where(files.c.pk == file_pk).returning(files)).one()
    stored.release(db, caller, _NO_DRAFT, [file_pk])
    return file


@contextlib.contextmanager
def _blob_written(hub: Hub, blob: str | None, content: IO[bytes]) -> Iterator[None]:
    try:
        if blob:
            content.seek(0)
            hub.blobs.put(blob, content)
        yield
    except Failure:
        if blob:
            garbage.abandon_blob(hub, blob)
        raise


def _digest_with(hub: Hub, file: Row[Any], part: IO[bytes], *, is_last: bool) -> Any:
    """The digest up to the end of `part`, or None if that is not known."""
    running = _digests.pop((file.id, file.received), None)
    if running is None:
        if file.received and not is_last:
            return None
        running = hashlib.sha256()
        try:
            for chunk in stored.stored_bytes(hub, file.pk, 0, file.received):
                running.update(chunk)
        except MissingBlob:
            return None
    part.seek(0)
    while chunk := part.read(disk.CHUNK_SIZE):
        running.update(chunk)
    return running


def _discard(hub: Hub, file: Row[Any]) -> None:
    with hub.database.writing(file.owner_pk) as db:
        if db.scalar(select(files.c.state).where(files.c.pk == file.pk)) == "partial":
            garbage.drop_file(db, file.owner_pk, file.pk)
    raise Failure(
        "checksum_mismatch",
        "the bytes that reached the hub do not have the SHA-256 that was declared",
        hint="send the file again, and do not change it meanwhile",
    )
