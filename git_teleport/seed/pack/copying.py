"""Copying chosen entries out of stored packs without inflating them.

Packs also hold amended commits and dropped stashes, so only the entries asked for are copied, and
checked against the index's CRCs or the pack's checksum. Each object comes from the first pack that
has it, which keeps delta chains free of cycles.
"""

import bisect
import contextlib
import hashlib
import itertools
import zlib
from collections.abc import Iterator
from typing import NamedTuple

from git_teleport.errors import Failure
from git_teleport.repo.pack_format import PACK_HEADER_SIZE, REF_DELTA
from git_teleport.seed.pack.stored import StoredPack, StoredPacks
from git_teleport.units import KIB, MIB

BLOCK_SIZE = 1 * MIB
_WIDEST_GAP = 16 * KIB  # cheaper to read past than to start a new block


class Block(NamedTuple):
    """A stretch of a stored pack, and how to edit it."""

    pack: str
    start: int
    length: int
    crc: int
    # Offsets that alternately start and end what is kept. Empty to keep it all.
    cuts: list[int]
    insertions: list[bytes]  # what goes before each kept piece


class Copy(NamedTuple):
    blocks: list[Block]
    entries: int
    size: int
    rest: list[bytes]  # not in any pack, or deltas whose base stays behind
    wanted: bytes  # every id, sorted and joined


class Copier:
    def __init__(self, packs: StoredPacks) -> None:
        self._packs = packs
        self._checked: dict[StoredPack, list[Block]] = {}

    def prepare(self, *, for_most: bool) -> None:
        """Work on the largest pack that can be done before it is known what is wanted."""
        for pack in itertools.islice(self._packs, 1):
            pack.oids()
            with contextlib.suppress(Failure):  # the damage may be in what stays behind
                if for_most:
                    self._checked[pack] = _whole_pack(pack)

    def plan(self, wanted: set[bytes]) -> Copy:
        blocks: list[Block] = []
        orphans: list[bytes] = []
        remaining = wanted
        ordered: list[bytes] = []
        taken: list[bytes] = []
        for pack in self._packs:
            if not remaining:
                break
            taken = list(filter(remaining.__contains__, pack.oids()))
            if len(taken) == len(pack):
                blocks += self._checked.get(pack) or _whole_pack(pack)
            elif taken:
                oids = pack.table().oids
                is_chosen = map(remaining.__contains__, oids)
                chosen = list(itertools.compress(range(len(oids)), is_chosen))
                blocks += _Excerpt(pack, wanted, orphans, pack in self._checked).blocks(chosen)
            remaining = remaining.difference(taken) if len(taken) < len(remaining) else set()
            ordered += taken
        rest = [*orphans, *sorted(remaining)]
        ordered += remaining
        if len(ordered) > len(taken):
            ordered.sort()  # quick, as each index is in order
        joined = b"".join(ordered)
        return Copy(blocks, len(wanted) - len(rest), sum(map(_size, blocks)), rest, joined)


def copied(packs: StoredPacks, blocks: list[Block]) -> Iterator[bytes]:
    for block in blocks:
        pack = packs.by_checksum[block.pack]
        data = pack.read(block.start, block.length)
        if zlib.crc32(data) != block.crc:
            raise pack.damaged()
        if block.cuts:
            pieces = [b""] * len(block.cuts)
            pieces[::2] = block.insertions
            pieces[1::2] = map(data.__getitem__, map(slice, block.cuts[::2], block.cuts[1::2]))
            data = b"".join(pieces)
        yield data


def _size(block: Block) -> int:
    if not block.cuts:
        return block.length
    return sum(block.cuts[1::2]) - sum(block.cuts[::2]) + sum(map(len, block.insertions))


def _whole_pack(pack: StoredPack) -> list[Block]:
    """With every entry wanted, no delta moves, and the pack's own checksum covers them all."""
    end = pack.size - len(pack.checksum) // 2
    checksum, blocks = hashlib.new(pack.object_format, pack.read(0, PACK_HEADER_SIZE)), []
    for start in range(PACK_HEADER_SIZE, end, BLOCK_SIZE):
        checksum.update(data := pack.read(start, min(BLOCK_SIZE, end - start)))
        blocks.append(Block(pack.checksum, start, len(data), zlib.crc32(data), [], []))
    if checksum.hexdigest() != pack.checksum:
        raise pack.damaged()
    return blocks


def _large_entry(pack: StoredPack, number: int, skipped: int, header: bytes) -> Iterator[Block]:
    """One entry over several blocks, with its first `skipped` bytes replaced by `header`."""
    table = pack.table()
    crc = 0
    for start in range(table.starts[number], table.ends[number], BLOCK_SIZE):
        data = pack.read(start, min(BLOCK_SIZE, table.ends[number] - start))
        crc = zlib.crc32(data, crc)
        cuts, insertions = ([skipped, len(data)], [header]) if skipped else ([], [])
        yield Block(pack.checksum, start, len(data), zlib.crc32(data), cuts, insertions)
        skipped = 0
    if crc != table.crcs[number]:
        raise pack.damaged()


class _Excerpt:
    """Some of a pack's entries. Closing the gaps moves deltas' bases, so they are re-aimed."""

    def __init__(
        self, pack: StoredPack, wanted: set[bytes], orphans: list[bytes], is_checked: bool
    ) -> None:
        self._is_checked = is_checked
        self._pack = pack
        self._table = pack.table()
        self._wanted = wanted
        self._orphans = orphans
        self._written = 0
        self._moved_to: dict[int, int] = {}

    def blocks(self, chosen: list[int]) -> Iterator[Block]:
        starts, ends = self._table.starts, self._table.ends
        group: list[int] = []
        try:
            for number in chosen:
                if group and (
                    ends[number] - starts[group[0]] > BLOCK_SIZE
                    or starts[number] - ends[group[-1]] > _WIDEST_GAP
                ):
                    yield from self._group(group)
                    group = []
                group.append(number)
            if group:
                yield from self._group(group)
        except IndexError:
            raise self._pack.damaged() from None

    def _group(self, numbers: list[int]) -> Iterator[Block]:
        oids, starts, ends, crcs = self._table
        origin = starts[numbers[0]]
        length = ends[numbers[-1]] - origin
        is_large = length > BLOCK_SIZE
        data = self._pack.read(origin, KIB if is_large else length)
        needs_check = not (is_large or self._is_checked)
        cuts: list[int] = []
        insertions: list[bytes] = []
        for number in numbers:
            start, end = starts[number] - origin, ends[number] - origin
            if needs_check and zlib.crc32(data[start:end]) != crcs[number]:
                raise self._pack.damaged()
            header = b""
            if data[start] & 0x60 == 0x60:  # either kind of delta
                if (aimed := self._aim(data, start, starts[number])) is None:
                    self._orphans.append(oids[number])
                    continue
                header, start = aimed
            self._moved_to[starts[number]] = self._written
            self._written += len(header) + end - start
            if cuts and cuts[-1] == start and not header:
                cuts[-1] = end
            else:
                cuts += (start, end)
                insertions.append(header)
        if cuts and is_large:
            yield from _large_entry(self._pack, numbers[0], cuts[0], insertions[0])
        elif cuts:
            yield Block(self._pack.checksum, origin, length, zlib.crc32(data), cuts, insertions)

    def _aim(self, data: bytes, start: int, offset: int) -> tuple[bytes, int] | None:
        """A new header for a delta, and where its old bytes go on. None if its base stays."""
        position = start
        while data[position] & 0x80:
            position += 1
        size_end = position = position + 1
        if data[start] >> 4 & 7 == REF_DELTA:
            base_oid = data[position : position + len(self._table.oids[0])]
            return (b"", start) if base_oid in self._wanted else None
        distance = data[position] & 0x7F
        while data[position] & 0x80:
            position += 1
            distance = (distance + 1) << 7 | data[position] & 0x7F
        base = offset - distance
        if base in self._moved_to:
            if (new_distance := self._written - self._moved_to[base]) == distance:
                return b"", start
            return data[start:size_end] + _encode_distance(new_distance), position + 1
        base_oid = self._table.oids[bisect.bisect_left(self._table.starts, base)]
        if base_oid not in self._wanted:
            return None
        first = data[start] & 0x8F | REF_DELTA << 4
        return bytes([first]) + data[start + 1 : size_end] + base_oid, position + 1


def _encode_distance(distance: int) -> bytes:
    encoded = [distance & 0x7F]
    while distance := distance >> 7:
        distance -= 1
        encoded.append(0x80 | distance & 0x7F)
    return bytes(reversed(encoded))
