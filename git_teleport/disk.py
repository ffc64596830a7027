"""Files that survive a crash, locks that do not, and where the user's own files go."""

import contextlib
import errno
import fcntl
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO, BinaryIO

from git_teleport import caller

CHUNK_SIZE = 1 << 20
TEMPORARY_PREFIX = ".tmp-"
ABANDONED_AFTER = 24 * 3600


def data_home() -> Path:
    """The user's private folder for the default store, jobs and notifications."""
    return Path(
        caller.environ().get("XDG_DATA_HOME") or caller.home() / ".local/share", "git-teleport"
    )


def cache_home() -> Path:
    return Path(caller.environ().get("XDG_CACHE_HOME") or caller.home() / ".cache", "git-teleport")


def private_directory(path: Path) -> Path:
    """Create `path` and its missing parents, for the user alone."""
    if not path.is_dir():
        private_directory(path.parent)
        path.mkdir(mode=0o700, exist_ok=True)
    return path


def temporary_name(directory: Path) -> Path:
    return directory / f"{TEMPORARY_PREFIX}{os.urandom(8).hex()}"


@contextlib.contextmanager
def replacing(path: Path, *, mode: int = 0o600, durable: bool = True) -> Iterator[BinaryIO]:
    """Write a file that appears whole or not at all. `durable` also waits for the disk."""
    temporary = temporary_name(path.parent)
    try:
        with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
            if durable:
                file.flush()
                sync(file.fileno())
        os.replace(temporary, path)
    except BaseException as error:
        temporary.unlink(missing_ok=True)
        if isinstance(error, OSError) and error.filename == str(temporary):
            error.filename = str(path)
        raise
    if durable:
        sync_directory(path.parent)


def write_file(path: Path, content: bytes, *, durable: bool = True) -> None:
    """Atomically write a private file, creating its directory."""
    private_directory(path.parent)
    with replacing(path, durable=durable) as file:
        file.write(content)


def is_abandoned(path: Path) -> bool:
    """Whether something temporary is old enough to have been left by a crash."""
    try:
        return time.time() - path.lstat().st_mtime > ABANDONED_AFTER
    except FileNotFoundError:
        return False


def remove(path: Path) -> None:
    """A file or a whole directory, if it is there."""
    if path.is_dir() and not path.is_symlink():
        import shutil

        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


@contextlib.contextmanager
def scratch_directory(parent: Path) -> Iterator[Path]:
    """Room for large files, which /tmp may not have."""
    path = private_directory(temporary_name(parent))
    try:
        yield path
    finally:
        remove(path)


def sync(descriptor: int) -> None:
    """Wait until it is on the disk. On macOS, fsync gets it only as far as the drive's cache."""
    if full_sync := getattr(fcntl, "F_FULLFSYNC", None):
        try:
            fcntl.fcntl(descriptor, full_sync)
            return
        except OSError as error:  # network file systems lack it
            if error.errno not in (errno.ENOTSUP, errno.EOPNOTSUPP, errno.ENOTTY, errno.EINVAL):
                raise
    os.fsync(descriptor)


def sync_directory(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        with contextlib.suppress(OSError):  # some network file systems cannot
            sync(descriptor)
    finally:
        os.close(descriptor)


def read_chunks(file: IO[bytes]) -> Iterator[bytes]:
    while chunk := file.read(CHUNK_SIZE):
        yield chunk


def chunks_of(path: Path) -> Iterator[bytes]:
    with open(path, "rb") as file:
        yield from read_chunks(file)


def move_file(source: Path, target: Path) -> None:
    """To another file system it is copied, and appears whole or not at all."""
    try:
        os.replace(source, target)
    except OSError:
        with replacing(target, durable=False) as file:
            file.writelines(chunks_of(source))


@contextlib.contextmanager
def locked(path: Path, *, wait: bool = True) -> Iterator[BinaryIO]:
    """Hold a lock that ends with the process. Raises BlockingIOError rather than `wait`."""
    private_directory(path.parent)
    with open(path, "a+b") as file:
        fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield file
