"""A store in a plain directory, which may be on NFS or in a synced folder.

It takes no locks and no two machines write one name with different content:

    format                  the layout's version
    files/ID                named by its SHA-256
    holds/ID/HOLDER         empty; a session or an upload needs that file
    sessions/ID.json        the record; writing it publishes the session
    events/ID/N.json        one batch of events
    index/KEY/TIME-ID       empty; lets a listing read only the records that it shows
"""

import contextlib
import errno
import hashlib
import json
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from git_teleport import disk, shapes
from git_teleport.errors import Failure, Refusal
from git_teleport.model.session import (
    FILE_ID,
    MAX_RECORD_SIZE,
    SESSION_ID,
    Collected,
    Session,
    StoredFile,
    amended,
    bad_record,
    parse_session,
)
from git_teleport.progress import Progress, silent
from git_teleport.shapes import Json
from git_teleport.stores import base

FORMAT = b"1\n"
_UPLOAD = "upload"
_EVERY_SESSION = "all"
_ASIDE = ".deleting"


class DirectoryStore(base.Store):
    def __init__(self, root: Path) -> None:
        self.root = root
        super().__init__(str(root))
        with contextlib.suppress(FileNotFoundError):
            if (root / "format").read_bytes().strip() != FORMAT.strip():
                raise Failure(
                    "unsupported_format",
                    f"the store '{root}' has a format that this version does not know",
                    hint="upgrade git-teleport",
                )

    @contextlib.contextmanager
    def draft(self, session_id: str) -> Iterator[base.Draft]:
        draft = _Draft(self, session_id)
        try:
            yield draft
        finally:
            published = self._read(session_id)
            for file_id in set(draft.file_ids) - set(published.file_ids if published else ()):
                self._release(file_id, session_id)

    def upload(self, path: Path, progress: Progress = silent) -> StoredFile:
        return self._put(path, _UPLOAD, progress)

    def read_file(self, file_id: str, progress: Progress = silent) -> Iterator[bytes]:
        path = self._file(file_id)
        for candidate in (path, path.with_suffix(_ASIDE), path):  # see _delete_unless_held
            try:
                file = open(candidate, "rb")  # noqa: SIM115 (closed below)
            except FileNotFoundError:
                continue
            with file:
                size = os.fstat(file.fileno()).st_size
                chunks = base.reported(disk.read_chunks(file), progress, "Receiving", size)
                yield from base.checked(chunks, file_id.removeprefix("file_"), file_id)
            return
        raise base.no_such_file(file_id)

    def delete_file(self, file_id: str) -> None:
        if not self._file(file_id).exists():
            raise base.no_such_file(file_id)
        if (holders := self._holders(file_id)) and _UPLOAD not in holders:
            raise Refusal(
                "in_use", f"only sessions hold '{file_id}'", hint="delete those", details=holders
            )
        self._release(file_id, _UPLOAD)

    def session(self, id_or_prefix: str) -> Session:
        session_id = id_or_prefix
        if not SESSION_ID.fullmatch(session_id):
            session_id = base.unique_match(id_or_prefix, self._session_ids())
        if session := self._read(session_id):
            return session
        raise base.no_such_session(id_or_prefix)

    def records(self, repository_keys: Sequence[str] | None) -> Iterator[Session | base.Unreadable]:
        keys = [_EVERY_SESSION] if repository_keys is None else map(_key_name, repository_keys)
        entries = {name for key in keys for name in _names(self.root / "index" / key)}
        seen = set()
        for entry in sorted(entries, reverse=True):
            session_id = entry.rpartition("-")[2]
            if session_id not in seen and SESSION_ID.fullmatch(session_id):
                seen.add(session_id)
                try:
                    if session := self._read(session_id):
                        yield session
                except Failure as failure:
                    yield base.Unreadable(session_id, failure)

    def append_events(self, session_id: str, events: Sequence[Json]) -> None:
        self._write_events(self.session(session_id).id, events)

    def events(self, session_id: str, after: int = 0) -> Iterator[Json]:
        folder = self.root / "events" / self.session(session_id).id
        for name in sorted(_names(folder)):
            try:
                batch = shapes.loads(list[Json], (folder / name).read_bytes())
            except ValueError as error:
                raise bad_record(error) from None
            yield from batch[after:]
            after = max(0, after - len(batch))

    def delete_session(self, session_id: str) -> None:
        if not SESSION_ID.fullmatch(session_id) or not self._record(session_id).exists():
            raise base.no_such_session(session_id)
        session = None
        with contextlib.suppress(Failure):  # a damaged record can be deleted too
            session = self._read(session_id)
        self._record(session_id).unlink(missing_ok=True)
        shutil.rmtree(self.root / "events" / session_id, ignore_errors=True)
        if not session:
            return
        for entry in self._index_entries(session):
            entry.unlink(missing_ok=True)
        for file_id in session.file_ids:
            # Another machine may have built on a base without its hold having synced yet.
            is_base = file_id in session.session_context.base_file_ids
            self._release(file_id, session_id, delete=not is_base)

    def collect(self) -> Collected:
        holders = {*self._session_ids(), _UPLOAD}
        for hold in list(self.root.glob("holds/file_*/*")):
            if hold.name not in holders and disk.is_abandoned(hold):
                self._release(hold.parent.name, hold.name, delete=False)
        for folder in ("files", "sessions"):
            for path in (self.root / folder).glob(f"{disk.TEMPORARY_PREFIX}*"):
                if disk.is_abandoned(path):
                    path.unlink(missing_ok=True)
        for path in (self.root / "files").glob(f"*{_ASIDE}"):  # left by a crash
            with contextlib.suppress(FileNotFoundError):
                path.rename(path.with_suffix(""))
        # A synced folder may deliver a record before its holds.
        needed: set[str] = set()
        for session_id in holders - {_UPLOAD}:
            with contextlib.suppress(Failure):
                needed.update(session.file_ids if (session := self._read(session_id)) else ())
        unneeded = filter(FILE_ID.fullmatch, set(_names(self.root / "files")) - needed)
        sizes = [size for size in map(self._delete_unless_held, unneeded) if size is not None]
        return Collected(len(sizes), sum(sizes))

    def _put(self, path: Path, holder: str, progress: Progress) -> StoredFile:
        size = path.stat().st_size
        digest = base.file_digest(path)
        file_id = f"file_{digest}"
        target = self._file(file_id)
        if self._hold(file_id, holder):
            with contextlib.suppress(FileNotFoundError):
                if base.file_digest(target) == digest:  # else sending again is what mends it
                    return StoredFile(file_id, size, 0)
        disk.private_directory(target.parent)
        with open(path, "rb") as source, self._named_if_full(), disk.replacing(target) as file:
            file.writelines(base.reported(disk.read_chunks(source), progress, "Sending", size))
        return StoredFile(file_id, size, size)

    def _hold(self, file_id: str, holder: str) -> bool:
        """Mark the file as needed, and only then see whether it is there."""
        path = self._file(file_id)
        self._create()
        _touch(self.root / "holds" / file_id / holder)
        return path.exists()

    def _release(self, file_id: str, holder: str, *, delete: bool = True) -> None:
        (self.root / "holds" / file_id / holder).unlink(missing_ok=True)
        with contextlib.suppress(OSError):  # others hold it too
            (self.root / "holds" / file_id).rmdir()
        if delete:
            self._delete_unless_held(file_id)

    def _delete_unless_held(self, file_id: str) -> int | None:
        """Move the file aside, then look for holds again: the mirror image of `_hold`.

        Whichever goes second sees the other, so a file is never taken from under a sender.
        """
        path = self._file(file_id)
        aside = path.with_suffix(_ASIDE)
        with contextlib.suppress(FileNotFoundError):
            if not self._holders(file_id):
                size = path.stat().st_size
                path.rename(aside)
                if not self._holders(file_id):
                    aside.unlink()
                    return size
                aside.rename(path)
        return None

    def _holders(self, file_id: str) -> list[str]:
        return _names(self.root / "holds" / file_id)

    def _create(self) -> None:
        if not (self.root / "format").exists():
            with self._named_if_full():
                disk.write_file(self.root / "format", FORMAT, durable=False)

    @contextlib.contextmanager
    def _named_if_full(self) -> Iterator[None]:
        """A failed write names no file, and the user has several disks to suspect."""
        try:
            yield
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                error.filename = self.location
            raise

    def _file(self, file_id: str) -> Path:
        if not FILE_ID.fullmatch(file_id):
            raise base.no_such_file(file_id)
        return self.root / "files" / file_id

    def _record(self, session_id: str) -> Path:
        return self.root / "sessions" / f"{session_id}.json"

    def _session_ids(self) -> list[str]:
        return [name[:-5] for name in _names(self.root / "sessions") if name[8:] == ".json"]

    def _read(self, session_id: str) -> Session | None:
        try:
            with open(self._record(session_id), "rb") as file:
                session = parse_session(file.read(MAX_RECORD_SIZE + 1))
        except FileNotFoundError:
            return None
        except OSError as error:
            raise bad_record(error) from None
        if session.id != session_id:
            raise bad_record(f"'{session_id}' holds another session")
        return session

    def _write(self, session: Session) -> None:
        document = shapes.dumps(session)
        parse_session(document)  # never write what could not be read back
        with self._named_if_full():
            disk.write_file(self._record(session.id), document)

    def _write_events(self, session_id: str, events: Sequence[Json]) -> None:
        if events:
            folder = self.root / "events" / session_id
            name = f"{len(_names(folder)):08}-{os.urandom(4).hex()}.json"
            with self._named_if_full():
                disk.write_file(folder / name, json.dumps(list(events)).encode())

    def _index_entries(self, session: Session) -> list[Path]:
        name = f"{session.created:%Y%m%d%H%M%S%f}-{session.id}"
        keys = [_EVERY_SESSION, *map(_key_name, session.repository_keys)]
        return [self.root / "index" / key / name for key in keys]


class _Draft(base.Draft):
    def __init__(self, store: DirectoryStore, session_id: str) -> None:
        self._store = store
        self._session_id = session_id
        self.file_ids: list[str] = []

    def put_file(self, path: Path, progress: Progress = silent) -> StoredFile:
        stored = self._store._put(path, self._session_id, progress)
        self.file_ids.append(stored.id)
        return stored

    def reuse_file(self, file_id: str) -> bool:
        if self._store._hold(file_id, self._session_id):
            self.file_ids.append(file_id)
            return True
        self._store._release(file_id, self._session_id, delete=False)
        return False

    def publish(
        self,
        session: Session,
        events: Sequence[Json] = (),
        environment_variables: Mapping[str, str] | None = None,
    ) -> None:
        if self._store._record(session.id).exists():
            return
        self._store._create()
        self._store._write_events(session.id, events)
        for entry in self._store._index_entries(session):
            _touch(entry)
        self._store._write(session)

    def amend(self, *, status: str | None = None, metadata: Json | None = None) -> Session:
        session = self._store.session(self._session_id)
        session = amended(session, status, metadata or {}, self.file_ids)
        self._store._write(session)
        return session


def _names(folder: Path) -> list[str]:
    try:
        return [name for name in os.listdir(folder) if not name.startswith(".")]
    except FileNotFoundError:
        return []


def _touch(path: Path) -> None:
    for _ in range(10):
        # Someone may be removing the folder, having found it empty.
        with contextlib.suppress(FileNotFoundError, FileExistsError):
            disk.private_directory(path.parent)
            return path.touch(mode=0o600)
    return path.touch(mode=0o600)


def _key_name(key: str) -> str:
    return hashlib.sha256(key.encode(errors="backslashreplace")).hexdigest()[:32]
