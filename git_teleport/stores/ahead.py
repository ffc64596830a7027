"""Copies of a store's files, fetched before anyone asked for them.

They are in the clear, so they are kept in the repository that they are for, as private files.
"""

import contextlib
import hashlib
import os
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from git_teleport import disk


class FetchedAhead:
    """`ID.session` names a session's copies. Each ends with the digest of what comes before."""

    def __init__(self, shared_state: Path) -> None:
        self.folder = shared_state / "ahead"

    def has(self, session_id: str) -> bool:
        return self._index(session_id).exists()

    def read(self, file_id: str) -> Iterator[bytes] | None:
        """None if there is no copy. A damaged one is dropped, since the store has another."""
        path = self._copy(file_id)
        with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
            file, digest = stack.enter_context(open(path, "rb")), hashlib.sha256()
            size = os.fstat(file.fileno()).st_size - digest.digest_size
            for chunk in _start_of(file.fileno(), size):
                digest.update(chunk)
            if size >= 0 and os.pread(file.fileno(), digest.digest_size, size) == digest.digest():
                return _closing(stack.pop_all(), _start_of(file.fileno(), size))
            path.unlink()
        return None

    def add(self, session_id: str, files: dict[str, Iterable[bytes]], room: int) -> None:
        """A file that would take the whole past `room` bytes is left in the store."""
        disk.private_directory(self.folder)
        for file_id, chunks in files.items():
            if not (path := self._copy(file_id)).exists():
                free = room - sum(each.stat().st_size for each in self.folder.iterdir())
                with contextlib.suppress(_NoRoom), disk.replacing(path, durable=False) as file:
                    file.writelines(_with_digest(chunks, free))
        names = " ".join(self._copy(file_id).name for file_id in files)
        disk.write_file(self._index(session_id), names.encode(), durable=False)

    def keep_only(self, session_ids: Collection[str]) -> None:
        needed = set()
        for index in filter(Path.exists, map(self._index, session_ids)):
            needed |= {index.name, *index.read_text(errors="replace").split()}
        for path in self.folder.iterdir() if self.folder.is_dir() else ():
            if path.name not in needed:
                path.unlink(missing_ok=True)

    def _index(self, session_id: str) -> Path:
        return self.folder / f"{session_id}.session"

    def _copy(self, file_id: str) -> Path:
        return self.folder / hashlib.sha256(file_id.encode(errors="replace")).hexdigest()[:32]


class _NoRoom(Exception):
    pass


def _with_digest(chunks: Iterable[bytes], free: int) -> Iterator[bytes]:
    digest = hashlib.sha256()
    for chunk in chunks:
        if (free := free - len(chunk)) < 0:
            raise _NoRoom
        digest.update(chunk)
        yield chunk
    yield digest.digest()


def _start_of(descriptor: int, size: int) -> Iterator[bytes]:
    for offset in range(0, size, disk.CHUNK_SIZE):
        yield os.pread(descriptor, min(disk.CHUNK_SIZE, size - offset), offset)


def _closing(stack: contextlib.ExitStack, chunks: Iterator[bytes]) -> Iterator[bytes]:
    with stack:
        yield from chunks
