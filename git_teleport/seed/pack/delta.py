"""Making and applying git's deltas between files, holding neither in memory.

Git needs several times a file's size for either. See gitformat-pack(5) for the instructions.
"""

import bisect
import os
from collections.abc import Iterator
from typing import IO

from git_teleport.disk import CHUNK_SIZE
from git_teleport.units import KIB

_LONGEST_COPY, _LONGEST_INSERT = (1 << 24) - 1, 127
_KEY, _MOST_KEYS = 32, 1 << 16
_SHORTEST_MATCH = 256  # which bounds the time for a file where every line has changed
_NEARBY = 16 * KIB


class _Content:
    def __init__(self, file: IO[bytes]) -> None:
        self._descriptor = file.fileno()
        self.size = os.fstat(self._descriptor).st_size

    def read(self, start: int, length: int) -> bytes:
        return os.pread(self._descriptor, length, start)


def make_delta(base_file: IO[bytes], new_file: IO[bytes]) -> Iterator[bytes]:
    base, new = _Content(base_file), _Content(new_file)
    yield _encode_size(base.size) + _encode_size(new.size)
    done = 0
    for start, source, length in _Matcher(base, new).matches():
        yield from _inserts(new, done, start)
        yield from _copies(source, length)
        done = start + length
    yield from _inserts(new, done, new.size)


def delta_of_ends(base: bytes, new: bytes) -> bytes:
    """Quick, and for small objects: it copies only what the two start and end with."""
    most = min(len(base), len(new))
    head = bisect.bisect(range(1, most + 1), False, key=lambda n: base[:n] != new[:n])
    tail = bisect.bisect(range(1, most - head + 1), False, key=lambda n: base[-n:] != new[-n:])
    sizes, middle = _encode_size(len(base)) + _encode_size(len(new)), new[head : len(new) - tail]
    return b"".join([sizes, *_copies(0, head), _inserted(middle), *_copies(len(base) - tail, tail)])


def apply_delta(base_file: IO[bytes], delta: IO[bytes]) -> Iterator[bytes]:
    """Raises ValueError if the delta is malformed, or for another base."""
    base, base_size, remaining = _Content(base_file), _read_size(delta), _read_size(delta)
    while base_size == base.size and (instruction := delta.read(1)):
        if (code := instruction[0]) & 0x80:
            fields = b"".join(delta.read(1) if code >> bit & 1 else b"\0" for bit in range(7))
            length = int.from_bytes(fields[4:], "little") or 1 << 16
            piece = base.read(int.from_bytes(fields[:4], "little"), length)
        else:
            piece = delta.read(length := code)
        if not 0 < len(piece) == length <= remaining:
            raise ValueError("an instruction is out of bounds")
        remaining -= length
        yield piece
    if remaining:
        raise ValueError("it does not give the whole file")


def _read_size(delta: IO[bytes]) -> int:
    """A delta starts with two: its base's, and its result's."""
    size = 0
    for shift in range(0, 64, 7):
        size |= ((byte := int.from_bytes(delta.read(1))) & 0x7F) << shift
        if not byte & 0x80:
            break
    return size


class _Matcher:
    """Looks just past each edit, and failing that, anywhere in a sparse index of the base."""

    def __init__(self, base: _Content, new: _Content) -> None:
        self._base, self._new = base, new
        self._step = max(_SHORTEST_MATCH, base.size // _MOST_KEYS)
        starts = reversed(range(0, base.size, self._step))
        self._index = {base.read(start, _KEY): start for start in starts}
        self._keys = [slice(start, start + _KEY) for start in range(self._step)]

    def matches(self) -> Iterator[tuple[int, int, int]]:
        """Where each starts in the new file and in the base, and its length."""
        position = done = expected = stride = 0
        while position < self._new.size:
            for start, source in self._guesses(position, expected):
                after = self._agreement(start, source, self._new.size - start, 1)
                before = self._agreement(start, source, min(start - done, source), -1)
                if before + after >= _SHORTEST_MATCH:
                    yield start - before, source - before, before + after
                    position = done = start + after
                    expected, stride = source + after, 0
                    break
            else:  # hurry through what is new, since a match is followed back to its start
                stride = min(2 * stride + self._step, 64 * self._step)
                position, expected = position + stride, expected + stride

    def _guesses(self, position: int, expected: int) -> Iterator[tuple[int, int]]:
        ahead, nearby = self._new.read(position, 4 * KIB), self._base.read(expected, _NEARBY)
        for skipped in (0, 16, 128, KIB):
            if (key := ahead[skipped : skipped + _KEY]) and (found := nearby.find(key)) >= 0:
                yield position + skipped, expected + found
        window = self._new.read(position, self._step + _KEY)
        if key := next(filter(self._index.__contains__, map(window.__getitem__, self._keys)), b""):
            yield position + window.find(key), self._index[key]

    def _agreement(self, start: int, source: int, most: int, direction: int) -> int:
        """How many bytes are the same from these two places on, or with -1, up to them."""
        agreed, length = 0, _SHORTEST_MATCH
        while length := min(2 * length, CHUNK_SIZE, most - agreed):
            shift = agreed if direction > 0 else -agreed - length
            ours = self._new.read(start + shift, length)
            theirs = self._base.read(source + shift, length)
            if ours != theirs:
                ours, theirs = ours[: len(theirs)][::direction], theirs[::direction]
                differing = (int.from_bytes(ours) ^ int.from_bytes(theirs)).bit_length()
                return agreed + len(ours) - (differing + 7) // 8
            agreed += length
        return agreed


def _inserts(new: _Content, start: int, end: int) -> Iterator[bytes]:
    for position in range(start, end, CHUNK_SIZE):
        yield _inserted(new.read(position, min(CHUNK_SIZE, end - position)))


def _inserted(data: bytes) -> bytes:
    pieces = (data[n : n + _LONGEST_INSERT] for n in range(0, len(data), _LONGEST_INSERT))
    return b"".join(len(piece).to_bytes() + piece for piece in pieces)


def _copies(source: int, length: int) -> Iterator[bytes]:
    for skipped in range(0, length, _LONGEST_COPY):
        size = min(_LONGEST_COPY, length - skipped)
        yield b"\xff" + (source + skipped).to_bytes(4, "little") + size.to_bytes(3, "little")


def _encode_size(size: int) -> bytes:
    encoded = [size & 0x7F]
    while size := size >> 7:
        encoded[-1] |= 0x80
        encoded.append(size & 0x7F)
    return bytes(encoded)
