"""Pack entries for what cannot be copied. Git finds the deltas, and streams large files."""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import IO, NamedTuple, Self

from git_teleport import disk
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.git import LOW_MEMORY, GitFailed, Process, lines
from git_teleport.repo.pack_format import PACK_HEADER_SIZE, whole_entry

_SETTINGS = LOW_MEMORY | {"pack.windowMemory": "256m"}


class Segment(NamedTuple):
    """A run of pack entries. Any can follow any other, since deltas' distances are relative."""

    entries: int
    size: int
    chunks: Callable[[], Iterable[bytes]]


def held_segment(entries: int, data: bytes) -> Segment:
    return Segment(entries, len(data), lambda: [data])


def file_segment(entries: int, file: IO[bytes], start: int, end: int) -> Segment:
    def chunks() -> Iterator[bytes]:
        for position in range(start, end, disk.CHUNK_SIZE):
            yield os.pread(file.fileno(), min(disk.CHUNK_SIZE, end - position), position)

    return Segment(entries, end - start, chunks)


def whole_segment(objects: Iterable[tuple[str, bytes]]) -> Segment:
    """A few small objects, each a kind and its content, with no deltas."""
    entries = [whole_entry(kind, content) for kind, content in objects]
    return held_segment(len(entries), b"".join(entries))


class Encoding:
    """Starts at once. `objects` maps ids to paths, which guide the search for deltas.

    Deltas may be made against the trees of `bases`, commits that the reader must already have
    when it gets here. Objects found in those trees may be left out.
    """

    def __init__(
        self,
        checkout: Checkout,
        objects: Mapping[str, bytes],
        bases: Iterable[str],
        *options: str,
    ) -> None:
        self._checkout, self._options = checkout, options
        self._file = tempfile.TemporaryFile(dir=disk.private_directory(checkout.shared_state))  # noqa: SIM115
        self._listing = b"".join(
            b"%s %s\n" % (oid.encode(), path[-1000:].replace(b"\n", b"?"))
            for oid, path in objects.items()
        )
        self._process = self._start(lines(f"-{oid}" for oid in bases)) if objects else None

    def result(self) -> Segment:
        if self._process is None:
            return held_segment(0, b"")
        try:
            self._process.output()
        except GitFailed:
            if not self._checkout.is_partial:
                raise
            self._file.seek(0)  # a base may be among the objects that a partial clone lacks
            self._file.truncate()
            self._start(b"").output()
        descriptor = self._file.fileno()
        end = os.fstat(descriptor).st_size - len(self._checkout.empty_tree) // 2
        entries = int.from_bytes(os.pread(descriptor, 4, 8))
        return file_segment(entries, self._file, PACK_HEADER_SIZE, end)

    def _start(self, bases: bytes) -> Process:
        return self._checkout.git.with_settings(_SETTINGS).start(
            "pack-objects",
            *("--stdout", "--quiet", "--delta-base-offset", "--window=10", *self._options),
            stdin=bases + self._listing,
            stdout=self._file,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._process:
            self._process.stop()
        self._file.close()
