"""Reading an arriving pack through, before git is trusted with what it expands to."""

import hashlib
import queue
import threading
import zlib
from collections.abc import Iterable, Iterator

from git_teleport.errors import BadSeed
from git_teleport.repo.pack_format import BLOB, OFFSET_DELTA, PACK_HEADER_SIZE, REF_DELTA
from git_teleport.seed.limits import EXPANSION, MAX_METADATA_OBJECT, too_large_unpacked
from git_teleport.units import KIB, MIB

_LONGEST_ENTRY_HEADER = 64
_STEP = 64 * KIB
_MOST_CHUNKS_AHEAD = 48


def inspect(chunks: Iterable[bytes], object_format: str, allowance: int) -> None:
    """Refuse a pack that is a bomb, cut short, altered, or followed by something else."""
    try:
        _Reader(iter(chunks), object_format).read_pack(allowance)
    except (zlib.error, IndexError):
        raise BadSeed("the seed is damaged") from None


def inspected(chunks: Iterable[bytes], object_format: str, allowance: int) -> Iterator[bytes]:
    """Pass a pack on while a second thread does `inspect`. It ends only with the verdict."""
    waiting: queue.Queue[bytes | None] = queue.Queue(_MOST_CHUNKS_AHEAD)
    failures: list[Exception] = []

    def follow() -> None:
        arriving = iter(waiting.get, None)
        try:
            inspect(arriving, object_format, allowance)
        except Exception as failure:
            failures.append(failure)
        for _ in arriving:
            pass

    inspector = threading.Thread(target=follow, daemon=True)
    inspector.start()
    try:
        for chunk in chunks:
            if failures:
                break
            waiting.put(chunk)
            yield chunk
    finally:
        waiting.put(None)
    inspector.join()
    if failures:
        raise failures[0]


class _Reader:
    def __init__(self, chunks: Iterator[bytes], object_format: str) -> None:
        self._chunks = chunks
        self._checksum = hashlib.new(object_format)
        self._data = b""
        self._position = 0
        self._passed = 0

    def read_pack(self, allowance: int) -> None:
        oid_size = self._checksum.digest_size
        self._refill(PACK_HEADER_SIZE)
        if self._data[:8] not in (b"PACK\0\0\0\2", b"PACK\0\0\0\3"):
            raise BadSeed("the seed is damaged")
        count, self._position = int.from_bytes(self._data[8:PACK_HEADER_SIZE]), PACK_HEADER_SIZE
        expanded = 0
        for _ in range(count):
            if len(self._data) - self._position < _LONGEST_ENTRY_HEADER:
                self._refill(oid_size, wanted=_LONGEST_ENTRY_HEADER)
            data, position = self._data, self._position
            byte = data[position]
            kind, size, shift = byte >> 4 & 7, byte & 15, 4
            while byte & 0x80 and shift < 64:
                byte = data[position := position + 1]
                size, shift = size | (byte & 0x7F) << shift, shift + 7
            position += 1
            if kind == OFFSET_DELTA:
                while data[position] & 0x80:
                    position += 1
                position += 1
            elif kind == REF_DELTA:
                position += oid_size
            elif kind != BLOB and size > MAX_METADATA_OBJECT:
                raise BadSeed("the seed has a commit or tree larger than 256 MiB")
            inflater = zlib.decompressobj()
            # Nearly every entry ends within this first piece.
            piece = data[position : position + min(size + 32, _STEP)]
            content = inflater.decompress(piece, MIB)
            self._position = position + len(piece)
            inflated, start = len(content), content[:20]
            while not inflater.eof:
                self._check(expanded + inflated, allowance)
                if not (piece := inflater.unconsumed_tail):
                    if self._position >= len(self._data):
                        self._refill(1)
                    piece = self._data[self._position : self._position + _STEP]
                    self._position += len(piece)
                content = inflater.decompress(piece, MIB)
                inflated, start = inflated + len(content), start + content[: 20 - len(start)]
            self._position -= len(inflater.unused_data)
            if inflated != size:
                raise BadSeed("the seed is damaged")
            expanded += max(size, _delta_result_size(start)) if kind >= OFFSET_DELTA else size
            if expanded > allowance:
                self._check(expanded, allowance)
        self._refill(oid_size, wanted=oid_size + 1)
        if self._data != self._checksum.digest():
            raise BadSeed("the seed does not match its checksum")

    def _check(self, expanded: int, allowance: int) -> None:
        if expanded > (limit := allowance + EXPANSION * (self._passed + self._position)):
            raise too_large_unpacked(limit)

    def _refill(self, needed: int, wanted: int = 0) -> None:
        if self._position > len(self._data):
            raise BadSeed("the seed is cut short")
        done, self._data = self._data[: self._position], self._data[self._position :]
        self._checksum.update(done)
        self._passed, self._position = self._passed + len(done), 0
        while len(self._data) < max(needed, wanted):
            if (chunk := next(self._chunks, None)) is None:
                break
            self._data += chunk
        if len(self._data) < needed:
            raise BadSeed("the seed is cut short")


def _delta_result_size(start: bytes) -> int:
    position = size = shift = 0
    while start[position] & 0x80:  # the base's size
        position += 1
    for byte in start[position + 1 :]:
        size, shift = size | (byte & 0x7F) << shift, shift + 7
        if not byte & 0x80:
            break
    return size
