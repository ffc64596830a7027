"""Encrypted files. The store holds a plain age file; the id that callers get vouches for it.

That id is the store's own with an HMAC of the content in front. So no other file passes for this
one, even if the store names files at random.
"""

import hmac
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import pyrage

from git_teleport import disk
from git_teleport.errors import Failure
from git_teleport.progress import Progress
from git_teleport.stores import base
from git_teleport.stores.encryption import spool
from git_teleport.stores.encryption.key import Key

_TAG_DIGITS = 32
_SEALED_ID = re.compile(rf"file_([0-9a-f]{{{_TAG_DIGITS}}})([A-Za-z0-9]+)")


def sealed_id(tag: str, stored_id: str) -> str:
    return f"file_{tag}{stored_id.removeprefix('file_')}"


def stored_id(file_id: str) -> str:
    return f"file_{_parts(file_id)[2]}"


def encrypt(key: Key, source: Path, target: Path, progress: Progress) -> str:
    """Return the tag for `sealed_id`."""
    mac = key.mac("file")

    def plaintext() -> Iterator[bytes]:
        with open(source, "rb") as file:
            size = source.stat().st_size
            for chunk in base.reported(disk.read_chunks(file), progress, "Encrypting", size):
                mac.update(chunk)
                yield chunk

    with open(target, "xb") as file:
        _Pump(plaintext(), file.write).run(pyrage.encrypt_io, key.readers)
    return mac.hexdigest()[:_TAG_DIGITS]


def decrypt(key: Key, file_id: str, ciphertext: Iterable[bytes]) -> Iterator[bytes]:
    """Yield nothing until the whole file has proved to be the one that `file_id` names."""
    mac = key.mac("file")
    with tempfile.SpooledTemporaryFile(4 * disk.CHUNK_SIZE, dir=str(spool.root())) as file:

        def keep(chunk: bytes) -> None:
            mac.update(chunk)
            file.write(chunk)

        try:
            _Pump(ciphertext, keep).run(pyrage.decrypt_io, [key.identity])
            intact = hmac.compare_digest(mac.hexdigest()[:_TAG_DIGITS], _parts(file_id)[1])
        except _AgeRefused:
            intact = False
        if not intact:
            raise Failure(
                "corrupt_file",
                f"'{file_id}' was altered in the store, or was encrypted with another key",
                hint="compare 'git teleport key show' on both machines, or send the work again",
            )
        file.seek(0)
        while chunk := file.read(disk.CHUNK_SIZE):
            yield chunk


def _parts(file_id: str) -> re.Match[str]:
    if match := _SEALED_ID.fullmatch(file_id):
        return match
    raise base.no_such_file(file_id)


class _AgeRefused(Exception):
    pass


class _Pump:
    """The reader and writer for pyrage, which would turn their errors, Ctrl-C too, into its own."""

    def __init__(self, source: Iterable[bytes], sink: Callable[[bytes], object]) -> None:
        self._source = filter(None, source)
        self._sink = sink
        self._unread = memoryview(b"")
        self._error: BaseException | None = None

    def run(self, operation: Callable[..., None], keys: list[object]) -> None:
        try:
            operation(self, self, keys)
        except (OSError, pyrage.DecryptError, pyrage.EncryptError) as error:
            self._error = self._error or _AgeRefused(error)
        if self._error:  # pyrage ignores a failure of its last write
            raise self._error

    def read(self, size: int) -> bytes:
        try:
            self._unread = self._unread or memoryview(next(self._source, b""))
        except BaseException as error:
            self._error = error
            raise
        chunk, self._unread = self._unread[:size], self._unread[size:]
        return bytes(chunk)

    def write(self, chunk: bytes) -> int:
        try:
            self._sink(chunk)
        except BaseException as error:
            self._error = error
            raise
        return len(chunk)

    def flush(self) -> None:
        """The sink's owner does."""
