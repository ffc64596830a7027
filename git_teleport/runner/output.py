"""A job's log: one plain file with both streams, and an index that tells them apart.

An entry of the index says where a piece ends, and whether it is standard error. A log from before
there were indexes has none, and is all standard output.
"""

import contextlib
import os
import struct
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO

from git_teleport import disk
from git_teleport.runner.doorbell import Doorbell

_ENTRY = struct.Struct(">Q?")
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.004, 0.1


class Stderr(bytes):
    """A piece of standard error. Plain bytes are standard output."""


def on_stream(data: bytes, *, is_stderr: bool) -> bytes:
    return Stderr(data) if is_stderr else data


class OutputFile:
    """It has one writer at a time. Files are opened for each use, which NFS takes as a flush."""

    def __init__(self, path: Path) -> None:
        self.path, self._index = path, path.with_suffix(".streams")
        self.bell = Doorbell(path)

    def create(self) -> None:
        if not self.path.exists():
            self._index.touch(mode=0o600)
            self.path.touch(mode=0o600)

    @property
    def size(self) -> int:
        return self.path.stat().st_size if self.path.exists() else 0

    def write(self, chunk: bytes) -> None:
        if not chunk:
            return
        with contextlib.suppress(FileNotFoundError), open(self.path, "ab") as file:
            # The index goes first: after a crash between the two, the same bytes come again.
            with contextlib.suppress(FileNotFoundError), open(self._index, "r+b") as index:
                index.seek(index.seek(0, os.SEEK_END) // _ENTRY.size * _ENTRY.size)
                index.write(_ENTRY.pack(file.tell() + len(chunk), isinstance(chunk, Stderr)))
            file.write(chunk)
        self.bell.ring()

    def tail(
        self, goes_on: Callable[[], bool], offset: int = 0, *, pauses: bool = True
    ) -> Iterator[bytes]:
        """The output as it grows, with an empty chunk before each pause."""
        reader, pause = _OutputReader(self.path, self._index, offset), _SHORTEST_PAUSE
        with contextlib.ExitStack() as stack:
            sleep = None
            while True:
                for chunk in reader.news(is_last=False):  # first, as it may be a key's echo
                    pause = _SHORTEST_PAUSE
                    yield chunk
                if not goes_on():
                    yield from reader.news(is_last=True)
                    return
                yield b""
                if sleep:
                    sleep(pause)
                    pause = min(pause * 1.02, _LONGEST_PAUSE)
                elif pauses:
                    sleep = stack.enter_context(self.bell.listening())


class _OutputReader:
    def __init__(self, path: Path, index: Path, offset: int) -> None:
        self._path, self._index, self._offset = path, index, offset
        self._passed = 0  # bytes of the index

    def news(self, *, is_last: bool) -> Iterator[bytes]:
        with contextlib.suppress(FileNotFoundError), open_own(self._path) as file:
            size = os.fstat(file.fileno()).st_size
            file.seek(self._offset)
            for end, is_stderr in self._runs(size, is_last) if size > self._offset else ():
                while chunk := file.read(max(0, min(end - self._offset, disk.CHUNK_SIZE))):
                    self._offset += len(chunk)
                    yield on_stream(chunk, is_stderr=is_stderr)

    def _runs(self, size: int, is_last: bool) -> Iterator[tuple[int, bool]]:
        """Where each run of one stream ends, up to `size`."""
        run = (0, False)
        try:
            with open_own(self._index) as index:
                index.seek(self._passed)
                while run[0] < size and len(entry := index.read(_ENTRY.size)) == _ENTRY.size:
                    end, is_stderr = _ENTRY.unpack(entry)
                    if is_stderr != run[1]:
                        yield run
                    run = (min(end, size), is_stderr)
                    self._passed += _ENTRY.size if end <= size else 0
        except FileNotFoundError:
            is_last = True
        yield run
        if is_last:  # until then the index may only be late, on a file server
            yield size, False


def open_own(path: Path) -> BinaryIO:
    """A confined job can write its folder, so a link there must not lead a reader outside."""
    flags = os.O_NOFOLLOW | os.O_NONBLOCK
    return open(path, "rb", opener=lambda name, usual: os.open(name, usual | flags))
