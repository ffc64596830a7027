"""Keeping the deltas of large files from git, which would hold both versions in memory."""

import hashlib
import itertools
import re
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from git_teleport import disk
from git_teleport.errors import BadSeed
from git_teleport.repo.blobs import hash_files
from git_teleport.repo.git import Git
from git_teleport.repo.pack_format import BLOB, PACK_HEADER_SIZE, REF_DELTA, pack_header
from git_teleport.repo.reader import start_copy
from git_teleport.seed.limits import MAX_LARGE_DELTAS, MAX_MANIFEST_SIZE
from git_teleport.units import KIB

_LONGEST_HEADER, _LONGEST_ANNOUNCEMENT = 10, 32
_PIECE = 16 * KIB  # which inflates to at most a thousand times that


class LargeDeltas:
    """Those that a seed announces after its manifest. No other entry counts on them."""

    def __init__(self, pack: Iterable[bytes], object_format: str, folder: Path) -> None:
        self._chunks, self._buffer = iter(pack), bytearray()
        self._object_format, self._folder = object_format, folder
        self._oid_size = hashlib.new(object_format).digest_size
        self._taken: list[tuple[str, Path]] = []

    def rest_of_pack(self) -> Iterator[bytes]:
        header, passed = self._read(PACK_HEADER_SIZE), bytearray()
        entries = int.from_bytes(header[8:])
        try:
            if entries > 2 and self._read_blob(MAX_MANIFEST_SIZE, passed):
                announcement = self._read_blob(_LONGEST_ANNOUNCEMENT, passed)
                if match := re.fullmatch(rb"large deltas: (\d+)\n", announcement):
                    for _ in range(min(int(match[1]), entries - 2, MAX_LARGE_DELTAS)):
                        self._take_delta()
        except zlib.error:
            raise BadSeed("the seed is damaged") from None
        rest = itertools.chain([bytes(passed + self._buffer)], self._chunks)
        if self._taken:
            return self._with_new_checksum(pack_header(entries - len(self._taken)), rest)
        return itertools.chain([header], rest)

    def apply(self, git: Git) -> None:
        """Once the rest is indexed, store each file whole."""
        old, new = disk.temporary_name(self._folder), disk.temporary_name(self._folder)
        for base, spooled in self._taken:
            from git_teleport.seed.pack.delta import apply_delta

            with open(old, "w+b") as source, open(spooled, "rb") as delta, open(new, "wb") as file:
                start_copy(git, base, source).output()
                try:
                    file.writelines(apply_delta(source, delta))
                except ValueError:
                    raise BadSeed("the seed is damaged") from None
            hash_files(git, [bytes(new)], filters=False)
            for path in (old, new, spooled):
                path.unlink()

    def _read_blob(self, limit: int, passed: bytearray) -> bytes:
        """The next entry's content, if it is a blob within `limit`. Its bytes go to `passed`."""
        kind, size, length = self._next_entry()
        if kind != BLOB or size > limit:
            return b""
        passed += self._read(length)
        content = b""
        for deflated, inflated in self._stream():
            passed += deflated
            content += inflated
            if max(len(content), len(passed) // 2) > MAX_MANIFEST_SIZE:
                raise BadSeed("the seed is damaged")
        return content

    def _take_delta(self) -> None:
        kind, _, length = self._next_entry()
        if kind != REF_DELTA:
            raise BadSeed("the seed is damaged")
        base, path = self._read(length + self._oid_size)[length:], disk.temporary_name(self._folder)
        with open(path, "wb") as file:
            file.writelines(inflated for _, inflated in self._stream())
        self._taken.append((base.hex(), path))

    def _next_entry(self) -> tuple[int, int, int]:
        """Its kind, its size, and the length of the header that says so."""
        self._fill(_LONGEST_HEADER)
        start = self._buffer[:_LONGEST_HEADER] + b"\0"
        length = next(n for n, byte in enumerate(start, 1) if not byte & 0x80)
        size = sum((byte & 0x7F) << 7 * n + 4 for n, byte in enumerate(start[1:length]))
        return start[0] >> 4 & 7, size | start[0] & 15, length

    def _stream(self) -> Iterator[tuple[bytes, bytes]]:
        """Each piece of the next zlib stream, and what it inflates to."""
        inflater = zlib.decompressobj()
        while not inflater.eof:
            if not (piece := self._read(_PIECE)):
                raise BadSeed("the seed is cut short")
            inflated = inflater.decompress(piece)
            self._buffer[:0] = inflater.unused_data
            yield piece[: len(piece) - len(inflater.unused_data)], inflated

    def _with_new_checksum(self, header: bytes, rest: Iterable[bytes]) -> Iterator[bytes]:
        checksum, held = hashlib.new(self._object_format), header
        for chunk in rest:
            held += chunk
            ready, held = held[: -self._oid_size], held[-self._oid_size :]
            checksum.update(ready)
            yield ready
        yield checksum.digest()

    def _read(self, length: int) -> bytes:
        self._fill(length)
        data = bytes(self._buffer[:length])
        del self._buffer[:length]
        return data

    def _fill(self, length: int) -> None:
        while len(self._buffer) < length and (chunk := next(self._chunks, None)) is not None:
            self._buffer += chunk
