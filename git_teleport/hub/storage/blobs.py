"""Where files' bytes are. A blob has a random name, is written once, and never changes."""

import contextlib
import errno
import logging
import os
import shutil
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from git_teleport import disk
from git_teleport.errors import Failure
from git_teleport.hub import rejections

_log = logging.getLogger(__name__)


class MissingBlob(Exception):
    pass


class Blobs(ABC):
    """An outage is a Failure."""

    @abstractmethod
    def put(self, name: str, content: IO[bytes]) -> None:
        """Return only once it would survive a crash."""

    @abstractmethod
    def read(self, name: str, offset: int = 0) -> Iterator[bytes]:
        """Raises MissingBlob."""

    @abstractmethod
    def size(self, name: str) -> int | None: ...

    @abstractmethod
    def delete(self, name: str) -> None:
        """It need not exist."""

    @abstractmethod
    def check(self) -> None:
        """Fail if the store cannot be reached."""


class DiskBlobs(Blobs):
    def __init__(self, root: Path) -> None:
        self._root = root

    def put(self, name: str, content: IO[bytes]) -> None:
        """Written in place: no part names it yet, and `loose_blobs` does, should this break off."""
        path = self._path(name)
        with disk_outages():
            if not path.parent.is_dir():
                path.parent.mkdir(mode=0o700, exist_ok=True)
                disk.sync_directory(self._root)
            with open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                shutil.copyfileobj(content, file, disk.CHUNK_SIZE)
                file.flush()
                disk.sync(file.fileno())
            disk.sync_directory(path.parent)

    def read(self, name: str, offset: int = 0) -> Iterator[bytes]:
        if self.size(name) is None:
            raise MissingBlob(name)
        with disk_outages(), open(self._path(name), "rb") as file:
            file.seek(offset)
            yield from disk.read_chunks(file)

    def size(self, name: str) -> int | None:
        with disk_outages(), contextlib.suppress(FileNotFoundError):
            return self._path(name).stat().st_size
        self.check()  # an unmounted disk has lost nothing
        return None

    def delete(self, name: str) -> None:
        with disk_outages():
            self._path(name).unlink(missing_ok=True)

    def check(self) -> None:
        with disk_outages():
            self._root.stat()

    def _path(self, name: str) -> Path:
        return self._root / name[:2] / name[2:]


@contextlib.contextmanager
def disk_outages() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        failure = outage(error)
        is_full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        raise (rejections.disk_full() if is_full else failure) from error


def outage(cause: Exception) -> Failure:
    _log.error("blob store: %s", cause)
    return Failure(
        "blob_store_unavailable",
        "the hub cannot use its blob store",
        hint="try again later; its operator can find the cause in its log",
    )
