"""The packs that a repository already has. See gitformat-pack(5)."""

import array
import functools
import hashlib
import os
import re
import struct
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, Self

from git_teleport.errors import Failure
from git_teleport.repo.checkout import Checkout

_INDEX_SIGNATURE = b"\xfftOc\0\0\0\2"
_TABLES_START = 8 + 256 * 4
_LARGE_OFFSET = 1 << 31
_MAX_ALTERNATE_DEPTH = 6


class Table(NamedTuple):
    """A pack's entries, as parallel columns in the order in which they are stored."""

    oids: list[bytes]
    starts: list[int]
    ends: list[int]
    crcs: list[int]


class StoredPack:
    """Holds its files open, so that a `git gc` running meanwhile cannot take them away."""

    def __init__(self, index_path: Path, object_format: str) -> None:
        self.path = index_path.with_suffix(".pack")
        self.object_format = object_format
        self._oid_size = oid_size = hashlib.new(object_format).digest_size
        self._table: Table | None = None
        self._oids: list[bytes] | None = None
        self._index = open(index_path, "rb", buffering=0)  # noqa: SIM115 (see close)
        try:
            self._pack = open(self.path, "rb", buffering=0)  # noqa: SIM115
        except OSError:
            self._index.close()
            raise
        self.size = os.fstat(self._pack.fileno()).st_size
        self.checksum = self.read(max(0, self.size - oid_size), oid_size).hex()
        self._fanout = self._index.read(_TABLES_START)

    @property
    def is_usable(self) -> bool:
        """Version 1 indexes have no CRCs. Git itself reads what such packs hold."""
        return self._fanout.startswith(_INDEX_SIGNATURE) and len(self._fanout) == _TABLES_START

    def read(self, start: int, length: int) -> bytes:
        return os.pread(self._pack.fileno(), length, start)

    def __len__(self) -> int:
        return self._count_up_to(255)

    def __contains__(self, oid: bytes) -> bool:
        first = self._count_up_to(oid[0] - 1) if oid[0] else 0
        length = (self._count_up_to(oid[0]) - first) * self._oid_size
        return oid in os.pread(self._index.fileno(), length, _TABLES_START + first * self._oid_size)

    def oids(self) -> list[bytes]:
        """Sorted."""
        if self._oids is None:
            self._index.seek(0)
            index, size = memoryview(self._index.readall()), self._oid_size
            is_whole = hashlib.new(self.object_format, index[:-size]).digest() == index[-size:]
            if not is_whole or index[-2 * size : -size].hex() != self.checksum:
                raise self.damaged()
            self._oids = split_oids(bytes(index[_TABLES_START:][: len(self) * size]), size)
        return self._oids

    def table(self) -> Table:
        if self._table is None:
            try:
                self._table = self._read_table()
            except (IndexError, ValueError, struct.error):
                raise self.damaged() from None
        return self._table

    def damaged(self) -> Failure:
        return Failure(
            "damaged_repository",
            f"'{self.path}' or its index is damaged",
            hint="run 'git fsck' to see what is affected",
        )

    def close(self) -> None:
        self._index.close()
        self._pack.close()

    def _count_up_to(self, first_byte: int) -> int:
        return int.from_bytes(self._fanout[8 + 4 * first_byte : 12 + 4 * first_byte])

    def _read_table(self) -> Table:
        oids, count = self.oids(), len(self)
        self._index.seek(_TABLES_START)
        tables = self._index.readall()
        crcs_start = count * self._oid_size
        crcs = _numbers("I", tables[crcs_start : crcs_start + 4 * count])
        offsets = _numbers("I", tables[crcs_start + 4 * count : crcs_start + 8 * count])
        if large := _numbers("Q", tables[crcs_start + 8 * count : -2 * self._oid_size]):
            offsets = [large[n - _LARGE_OFFSET] if n >= _LARGE_OFFSET else n for n in offsets]
        order = sorted(range(count), key=offsets.__getitem__)
        starts = list(map(offsets.__getitem__, order))
        return Table(
            list(map(oids.__getitem__, order)),
            starts,
            [*starts[1:], self.size - self._oid_size][:count],
            list(map(crcs.__getitem__, order)),
        )


class StoredPacks:
    """All of a repository's packs and its alternates', largest first."""

    def __init__(self, checkout: Checkout) -> None:
        self.oid_size = len(checkout.empty_tree) // 2
        packs: dict[str, StoredPack] = {}
        for directory in _object_directories(checkout.objects_dir, 0):
            for index in directory.glob("pack/*.idx"):
                try:
                    pack = StoredPack(index, checkout.object_format)
                except OSError:  # gone, or one too many to keep open; git will read it instead
                    continue
                if pack.is_usable and pack.checksum not in packs and len(packs) < _most_open():
                    packs[pack.checksum] = pack
                else:
                    pack.close()
        self.by_checksum = dict(sorted(packs.items(), key=lambda item: (-item[1].size, item[0])))

    @property
    def size(self) -> int:
        return sum(pack.size for pack in self)

    @functools.cached_property
    def with_bitmap(self) -> StoredPack | None:
        """The largest, if it or the index of all packs has one."""
        largest = next(iter(self), None)
        return largest if largest and any(largest.path.parent.glob("*.bitmap")) else None

    def __iter__(self) -> Iterator[StoredPack]:
        return iter(self.by_checksum.values())

    def __contains__(self, oid: str) -> bool:
        binary = bytes.fromhex(oid)
        return any(binary in pack for pack in self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for pack in self:
            pack.close()


def packed_size(checkout: Checkout) -> int:
    with StoredPacks(checkout) as packs:
        return packs.size


def split_oids(joined: bytes, oid_size: int) -> list[bytes]:
    return re.findall(b"(?s).{%d}" % oid_size, joined)


def _most_open() -> int:
    return os.sysconf("SC_OPEN_MAX") // 8


def _numbers(kind: str, big_endian: bytes) -> list[int]:
    numbers = array.array(kind, big_endian)
    if sys.byteorder == "little":
        numbers.byteswap()
    return numbers.tolist()


def _object_directories(directory: Path, depth: int) -> Iterator[Path]:
    yield directory
    alternates = directory / "info/alternates"
    if depth < _MAX_ALTERNATE_DEPTH and alternates.is_file():
        for line in os.fsdecode(alternates.read_bytes()).splitlines():
            if line and not line.startswith("#"):
                yield from _object_directories(directory / line, depth + 1)
