"""Publishing a session in a directory: its holds, then its files, and last its record."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from git_teleport.model.session import Session, StoredFile, amended
from git_teleport.progress import Progress, silent
from git_teleport.shapes import Json
from git_teleport.stores import base
from git_teleport.stores.directory.pool import Pool, id_of
from git_teleport.stores.directory.records import Records


class DirectoryDraft(base.Draft):
    def __init__(self, store: base.Store, records: Records, pool: Pool, session_id: str) -> None:
        self._store, self._records, self._pool = store, records, pool
        self._session_id = session_id
        self._held: set[str] = set()
        self._file_ids: list[str] = []
        self._shared: set[str] = set()  # those that were here already

    def put_file(self, path: Path, progress: Progress = silent) -> StoredFile:
        file_id = id_of(path)
        is_shared = self._hold(file_id)
        stored = self._pool.put(file_id, path, progress)
        self._file_ids.append(file_id)
        if is_shared:
            self._shared.add(file_id)
        return stored

    def reuse_file(self, file_id: str) -> bool:
        if is_there := self._hold(file_id):
            self._file_ids.append(file_id)
            self._shared.add(file_id)
        return is_there

    def publish(
        self,
        session: Session,
        events: Sequence[Json] = (),
        environment_variables: Mapping[str, str] | None = None,
    ) -> None:
        if not self._records.has(session.id):
            self._secure(session)
            self._records.add(session, events)

    def amend(self, *, status: str | None = None, metadata: Json | None = None) -> Session:
        session = self._store.session(self._session_id)
        session = amended(session, status, metadata or {}, self._file_ids)
        self._secure(session)
        self._records.write(session)
        return session

    def close(self) -> None:
        for file_id in self._held:
            if not keep_if_named(self._records, self._pool, file_id, self._session_id):
                self._pool.delete_own(file_id)

    def _hold(self, file_id: str) -> bool:
        is_there = self._pool.hold(file_id, self._session_id)
        self._held.add(file_id)
        return is_there

    def _secure(self, session: Session) -> None:
        for file_id in self._shared.intersection(session.file_ids):
            self._pool.secure(file_id, is_base=file_id in session.session_context.base_file_ids)


def keep_if_named(records: Records, pool: Pool, file_id: str, session_id: str) -> bool:
    """End a draft's hold, unless the session's record names the file or cannot be read."""
    record = records.read(session_id)
    if record and (isinstance(record, base.Unreadable) or file_id in record.file_ids):
        pool.settle(file_id, session_id)
        return True
    pool.release(file_id, session_id)
    return False
