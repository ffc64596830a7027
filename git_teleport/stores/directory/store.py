"""The store itself, over its records and its pool of files."""

import contextlib
import os
from collections.abc import Iterable, Iterator, Sequence, Set
from pathlib import Path

from git_teleport import disk, notices
from git_teleport.errors import Refusal
from git_teleport.model.session import SESSION_ID, Collected, Session, StoredFile
from git_teleport.progress import Progress, silent
from git_teleport.shapes import Json
from git_teleport.stores import base
from git_teleport.stores.directory.draft import DirectoryDraft, keep_if_named
from git_teleport.stores.directory.pool import Pool, id_of
from git_teleport.stores.directory.records import Records
from git_teleport.stores.directory.replica import Replica

_UPLOAD = "upload"


class DirectoryStore(base.Store):
    """The first write creates it. Once it has vanished, everything but `create` fails."""

    def __init__(self, root: Path, *, is_configured: bool = False) -> None:
        """A store that git's configuration names is not created in a folder that is missing."""
        super().__init__(str(root))
        self.root = root
        self._replica = Replica(root, is_configured=is_configured)
        self._records, self._pool = Records(self._replica), Pool(self._replica)

    def create(self) -> None:
        self._replica.create()

    def check_mounted(self) -> None:
        self._replica.check_mounted()

    @contextlib.contextmanager
    def draft(self, session_id: str) -> Iterator[base.Draft]:
        self._replica.check_mounted()  # before the work of making a seed
        draft = DirectoryDraft(self, self._records, self._pool, session_id)
        with contextlib.closing(draft):
            yield draft

    def upload(self, path: Path, progress: Progress = silent) -> StoredFile:
        file_id = id_of(path)
        is_shared = self._pool.hold(file_id, _UPLOAD)
        self._pool.settle(file_id, _UPLOAD)
        stored = self._pool.put(file_id, path, progress)
        if is_shared:
            self._pool.secure(file_id, is_base=False)
        return stored

    def read_file(self, file_id: str, progress: Progress = silent) -> Iterator[bytes]:
        self._replica.check_mounted()
        with self._pool.open(file_id) as file:
            size = os.fstat(file.fileno()).st_size
            chunks = base.reported(disk.read_chunks(file), progress, "Receiving", size)
            yield from base.checked(chunks, file_id.removeprefix("file_"), file_id)

    def delete_file(self, file_id: str) -> None:
        self._replica.check_mounted()
        if not self._pool.has(file_id):
            raise base.no_such_file(file_id)
        if (holders := self._pool.holders(file_id)) and _UPLOAD not in holders:
            raise Refusal(
                "in_use", f"only sessions hold '{file_id}'", hint="delete those", details=holders
            )
        self._pool.release(file_id, _UPLOAD)
        self._pool.drop(file_id, at_once=True)

    def session(self, id_or_prefix: str) -> Session:
        self._replica.check_mounted()
        session_id = id_or_prefix
        if not SESSION_ID.fullmatch(session_id):
            session_id = base.unique_match(id_or_prefix, self._records.ids())
        record = self._records.read(session_id) or self._records.awaited(session_id)
        if isinstance(record, Session):
            return record
        raise record.failure if record else base.no_such_session(id_or_prefix)

    def records(self, repository_keys: Sequence[str] | None) -> Iterator[Session | base.Unreadable]:
        self._replica.check_mounted()
        yield from filter(None, map(self._records.read, self._records.newest_ids(repository_keys)))

    def records_beyond(
        self, repository_keys: Sequence[str], known: Set[str]
    ) -> tuple[set[str], Iterable[Session | base.Unreadable]]:
        """A synchroniser brings a record and its index entries in any order."""
        self._replica.check_mounted()
        present, indexed = set(self._records.ids()), self._records.indexed(None)
        if present <= known and indexed <= present | known:
            return present, ()
        keys = set(repository_keys)
        ours = self._records.indexed(repository_keys)
        records = [
            each
            for each in filter(None, map(self._records.read, present - known))
            if (
                keys.intersection(each.repository_keys)
                if isinstance(each, Session)
                else each.session_id in ours or each.session_id not in indexed
            )
        ]
        return present, [
            *records,
            *filter(None, map(self._records.awaited, ours - present - known)),
        ]

    def session_ids(self, known: Set[str] | None = None) -> set[str]:
        self._replica.check_mounted()
        return set(self._records.ids())

    def append_events(self, session_id: str, events: Sequence[Json]) -> None:
        self._records.append_events(self.session(session_id).id, events)

    def events(self, session_id: str, after: int = 0) -> Iterator[Json]:
        yield from self._records.events(self.session(session_id).id, after)

    def delete_session(self, session_id: str) -> None:
        self._replica.check_mounted()
        if not (self._records.has(session_id) or self._records.awaited(session_id)):
            raise base.no_such_session(session_id)
        record = self._records.read(session_id)
        session = record if isinstance(record, Session) else None
        file_ids = session.file_ids if session else self._pool.held_by(session_id)
        bases = session.session_context.base_file_ids if session else file_ids  # any may be one
        self._records.delete(session_id, session)
        for file_id in sorted(file_ids, key=bases.__contains__):  # making room comes first
            self._pool.release(file_id, session_id)
            self._pool.drop(file_id, at_once=file_id not in bases)

    def collect(self) -> Collected:
        self._replica.check_mounted()
        for folder in ("files", "sessions"):
            for path in (self.root / folder).rglob(f"{disk.TEMPORARY_PREFIX}*"):
                if disk.is_abandoned(path):
                    path.unlink(missing_ok=True)
        for file_id, holder in self._pool.abandoned_holds():
            keep_if_named(self._records, self._pool, file_id, holder)
        # A record may arrive before its holds, so one that cannot be read could need any file.
        needed: set[str] = set()
        unreadable = {}
        for record in filter(None, map(self._records.read, self._records.ids())):
            if isinstance(record, Session):
                needed.update(record.file_ids)
            else:
                unreadable[record.session_id] = record.failure
        self.unreadable |= unreadable
        for name in unreadable:
            notices.tell(f"no file is collected until session {name} can be read, or is deleted")
        return Collected() if unreadable else self._pool.collect(needed)
