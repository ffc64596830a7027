"""The sessions in a directory: their records, their events, and the index that orders them."""

import contextlib
import hashlib
import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from git_teleport import disk, shapes
from git_teleport.errors import Failure
from git_teleport.model.session import (
    MAX_RECORD_SIZE,
    SESSION_ID,
    Session,
    bad_record,
    parse_session,
)
from git_teleport.shapes import Json
from git_teleport.stores import base
from git_teleport.stores.directory.entries import names, touch
from git_teleport.stores.directory.replica import Replica

_EVERY_SESSION = "all"


class Records:
    def __init__(self, replica: Replica) -> None:
        self._replica = replica
        self._root = replica.root

    def ids(self) -> list[str]:
        return [name[:8] for name in names(self._root / "sessions") if name[8:] == ".json"]

    def has(self, session_id: str) -> bool:
        return bool(SESSION_ID.fullmatch(session_id)) and os.path.lexists(self._path(session_id))

    def newest_ids(self, repository_keys: Sequence[str] | None) -> list[str]:
        keys = [_EVERY_SESSION] if repository_keys is None else map(_key_name, repository_keys)
        entries = {name for key in keys for name in names(self._root / "index" / key)}
        ids = (entry.rpartition("-")[2] for entry in sorted(entries, reverse=True))
        return list(dict.fromkeys(filter(SESSION_ID.fullmatch, ids)))

    def indexed(self, repository_keys: Sequence[str] | None) -> set[str]:
        keys = [_EVERY_SESSION] if repository_keys is None else map(_key_name, repository_keys)
        return {name[-8:] for key in keys for name in names(self._root / "index" / key)}

    def awaited(self, session_id: str) -> base.Unreadable | None:
        """For one that the index has named lately, though its record is not here."""
        entries = (self._root / "index").glob(f"*/*-{session_id}") if session_id.isalnum() else ()
        if all(map(disk.is_abandoned, entries)):
            return None
        message = f"session {session_id} has only partly arrived in '{self._root}'"
        return base.Unreadable(
            session_id, Failure("bad_record", message, hint="let it finish syncing")
        )

    def read(self, session_id: str) -> Session | base.Unreadable | None:
        try:
            with open(self._path(session_id), "rb") as file:
                session = parse_session(file.read(MAX_RECORD_SIZE + 1))
            if session.id != session_id:
                raise bad_record(f"'{session_id}' holds another session")
        except FileNotFoundError:
            return None
        except OSError as error:
            return base.Unreadable(session_id, bad_record(error))
        except Failure as failure:
            return base.Unreadable(session_id, failure)
        return session

    def add(self, session: Session, events: Sequence[Json]) -> None:
        self.append_events(session.id, events)
        try:
            with self._replica.writing():
                for entry in self._index_entries(session):
                    touch(entry)
            self.write(session)
        except BaseException:  # or others would wait for its record
            for entry in [] if self.has(session.id) else self._index_entries(session):
                with contextlib.suppress(OSError):
                    entry.unlink()
            raise

    def write(self, session: Session) -> None:
        document = shapes.dumps(session)
        parse_session(document)  # never write what could not be read back
        with self._replica.writing():
            disk.write_file(self._path(session.id), document)

    def delete(self, session_id: str, session: Session | None) -> None:
        """`session` is None if its record cannot be read."""
        disk.remove(self._path(session_id))
        disk.remove(self._root / "events" / session_id)
        index = self._root / "index"
        for entry in self._index_entries(session) if session else index.glob(f"*/*-{session_id}"):
            entry.unlink(missing_ok=True)

    def append_events(self, session_id: str, events: Sequence[Json]) -> None:
        if events:
            folder = self._root / "events" / session_id
            name = f"{len(names(folder)):08}-{os.urandom(4).hex()}.json"
            with self._replica.writing():
                disk.write_file(folder / name, json.dumps(list(events)).encode())

    def events(self, session_id: str, after: int) -> Iterator[Json]:
        folder = self._root / "events" / session_id
        for name in sorted(names(folder)):
            try:
                batch = shapes.loads(list[Json], (folder / name).read_bytes())
            except ValueError as error:
                raise bad_record(error) from None
            yield from batch[after:]
            after = max(0, after - len(batch))

    def _path(self, session_id: str) -> Path:
        return self._root / "sessions" / f"{session_id}.json"

    def _index_entries(self, session: Session) -> list[Path]:
        name = f"{session.created:%Y%m%d%H%M%S%f}-{session.id}"
        keys = [_EVERY_SESSION, *map(_key_name, session.repository_keys)]
        return [self._root / "index" / key / name for key in keys]


def _key_name(key: str) -> str:
    return hashlib.sha256(key.encode(errors="backslashreplace")).hexdigest()[:32]
