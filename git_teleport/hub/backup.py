"""Copying a hub. A backup is a hub's data directory, whatever it was copied from."""

import contextlib
import hashlib
import os
import shutil
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from sqlalchemy import Connection, Table, delete, func, insert, select, update

from git_teleport import disk
from git_teleport.errors import Failure, Refusal
from git_teleport.hub import catalog, queue
from git_teleport.hub.schedules.steward import LEFT_BEHIND
from git_teleport.hub.settings import Storage
from git_teleport.hub.state import Hub, open_hub
from git_teleport.hub.storage import schema
from git_teleport.hub.storage.blobs import MissingBlob
from git_teleport.model.status import ENDINGS
from git_teleport.progress import Progress, silent

# `jobs` and `inputs` hold secrets; the rest mean nothing elsewhere.
_LEFT_OUT = {"jobs", "inputs", "logins", "loose_blobs", "marker", "pauses"}
_PAUSE = 300  # seconds for which a killed backup keeps blobs from being deleted


class Copied(NamedTuple):
    sessions: int
    files: int
    size: int
    damaged_files: tuple[str, ...]


def create(place: Storage, directory: Path, progress: Progress = silent) -> Copied:
    """Back up a hub, which may be running. The directory appears whole or not at all."""
    if directory.exists() and any(directory.iterdir()):
        raise Refusal("exists", f"'{directory}' is not empty", hint="name a new directory")
    with open_hub(place, create=False) as source:
        unfinished = disk.private_directory(disk.temporary_name(directory.absolute().parent))
        try:
            with open_hub(Storage(unfinished)) as target, _blobs_kept(source):
                copied = _copy(source, target, progress)
            os.replace(unfinished, directory)
        except BaseException:
            shutil.rmtree(unfinished, ignore_errors=True)
            raise
    disk.sync_directory(unfinished.parent)
    return copied


def restore(directory: Path, place: Storage, progress: Progress = silent) -> Copied:
    """Fill an empty hub. Until the end it stays empty, so a broken restore can be run again."""
    if not (directory / "hub.sqlite").is_file():
        hint = "name a directory that 'git teleport backup create' made"
        raise Failure("no_hub", f"'{directory}' is not a hub's backup", hint=hint)
    with tempfile.TemporaryDirectory() as scratch:
        # Opening a database upgrades it, and a backup must stay as it is.
        for path in directory.glob("hub.sqlite*"):
            shutil.copyfile(path, Path(scratch, path.name))
        backup = Storage(Path(scratch), blob_url=f"file://{directory.absolute() / 'blobs'}")
        with open_hub(backup) as source, open_hub(place) as target:
            return _copy(source, target, progress)


def _copy(source: Hub, target: Hub, progress: Progress) -> Copied:
    with source.database.snapshot() as old, target.database.writing() as new:
        if new.scalar(select(func.count()).select_from(schema.users)):
            hint = "restore into a new --data directory or an empty database"
            raise Refusal("exists", "the hub to restore into has users already", hint=hint)
        for table in schema.metadata.sorted_tables:
            if table.name not in _LEFT_OUT:
                _copy_table(table, old, new)
        for job_pk in old.scalars(select(schema.jobs.c.session_pk)).all():
            if (row := catalog.by_pk(new, job_pk)).status not in ENDINGS:
                queue.fail(new, row, "the hub was restored from a backup", "restored")
        return _copy_files(source, target, new, progress)


def _copy_table(table: Table, old: Connection, new: Connection) -> None:
    query = select(table).execution_options(yield_per=100)
    for rows in old.execute(query).mappings().partitions():
        new.execute(insert(table), [_without_variables(dict(row)) for row in rows])
    if "pk" in table.c and new.dialect.name == "postgresql":
        sequence = func.pg_get_serial_sequence(table.name, "pk")
        new.execute(select(func.setval(sequence, func.coalesce(func.max(table.c.pk), 1))))


def _without_variables(row: dict[str, Any]) -> dict[str, Any]:
    """A schedule that had some is marked, so that it pauses."""
    return row | {"variables": LEFT_BEHIND} if row.get("variables") else row


def _copy_files(source: Hub, target: Hub, db: Connection, progress: Progress) -> Copied:
    """Each is checked on the way. A damaged one must not cost the backup of all the others."""
    files, parts = schema.files, schema.parts
    rows = db.execute(select(files)).all()
    done, total, damaged = 0, sum(file.received for file in rows), []
    for file in rows:
        running = hashlib.sha256()
        blobs = select(parts.c.blob).where(parts.c.file_pk == file.pk).order_by(parts.c.start)
        for blob in db.scalars(blobs).all():
            with contextlib.suppress(MissingBlob), tempfile.TemporaryFile() as spool:
                for chunk in source.blobs.read(blob):
                    running.update(chunk)
                    done += spool.write(chunk)
                    progress("Copying", done, total)
                spool.seek(0)
                target.blobs.put(blob, spool)
        if file.state != "partial" and running.hexdigest() != file.sha256:
            db.execute(update(files).where(files.c.pk == file.pk).values(state="damaged"))
            damaged.append(file.id)
    sessions = db.execute(select(func.count()).select_from(schema.sessions)).scalar_one()
    return Copied(sessions, len(rows), done, tuple(damaged))


@contextlib.contextmanager
def _blobs_kept(hub: Hub) -> Iterator[None]:
    """What a snapshot taken inside this names stays in the blob store, even if it is deleted."""
    pauses, ended = schema.pauses, threading.Event()
    with hub.database.writing() as db:
        pause = insert(pauses).values(expires_at=time.time() + _PAUSE).returning(pauses.c.pk)
        this = pauses.c.pk == db.scalar(pause)

    def renew() -> None:
        while not ended.wait(_PAUSE / 5):
            with contextlib.suppress(Failure), hub.database.writing() as db:
                db.execute(update(pauses).where(this).values(expires_at=time.time() + _PAUSE))

    threading.Thread(target=renew, daemon=True).start()
    try:
        yield
    finally:
        ended.set()
        with contextlib.suppress(Failure), hub.database.writing() as db:
            db.execute(delete(pauses).where(this))
