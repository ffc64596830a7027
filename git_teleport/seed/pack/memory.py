"""Remembering which objects some tips reach, and how to copy them. Only ever a cache."""

import bisect
import contextlib
import hashlib
import marshal
import os
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from git_teleport import disk
from git_teleport.repo.checkout import Checkout
from git_teleport.seed.pack.copying import Block

_SUFFIX = f".1.{sys.implementation.cache_tag}"  # marshal's format may change with Python
_KEPT_PER_SCOPE = 3


class Reach(NamedTuple):
    """A question about history: the objects under `tips` and `others` but not `hidden`."""

    tips: frozenset[str]  # commits
    others: frozenset[str] = frozenset()  # trees, and tags of the tips
    hidden: frozenset[str] = frozenset()
    shallow: frozenset[str] = frozenset()
    partial: bool = False  # objects that are missing are left out


class LayerSummary(NamedTuple):
    reach: Reach
    size: int
    packs: tuple[str, ...]  # those that the size and the blocks depend on
    is_complete: bool  # if not, the walk gave up and `size` is a lower bound


class Layer(NamedTuple):
    """The answer, ready to be written."""

    summary: LayerSummary
    oids: bytes = b""  # sorted and joined
    blocks: list[Block] = []  # noqa: RUF012 (never mutated)
    copied_entries: int = 0
    encoded: bytes = b""
    encoded_entries: int = 0

    def has(self, oid: str) -> bool:
        wanted, size = bytes.fromhex(oid), len(oid) // 2

        def at(number: int) -> bytes:
            return self.oids[number * size : (number + 1) * size]

        return at(bisect.bisect_left(range(len(self.oids) // size), wanted, key=at)) == wanted


class Memory:
    def __init__(self, checkout: Checkout) -> None:
        self._directory = checkout.shared_state / "cache"

    def summaries(self, scope: str) -> Iterator[tuple[LayerSummary, Path]]:
        """Those that could be part of `scope`."""
        scopes = (scope, "head") if scope == "all" else (scope,)
        for path in (p for name in scopes for p in self._directory.glob(f"{name}*{_SUFFIX}")):
            with _discarding_damage(path), open(path, "rb") as file:
                yield _read_summary(file), path

    def load(self, path: Path) -> Layer | None:
        with _discarding_damage(path), open(path, "rb") as file:
            summary = _read_summary(file)
            oids, blocks, *rest = marshal.loads(_read_checked(file))
            os.utime(path)
            return Layer(summary, oids, list(map(Block._make, blocks)), *rest)
        return None

    def save(self, scope: str, layer: Layer) -> None:
        summary = marshal.dumps((tuple(layer.summary.reach), *layer.summary[1:]))
        body = marshal.dumps((layer.oids, list(map(tuple, layer.blocks)), *layer[3:]))
        name = hashlib.sha256(repr([sorted(part) for part in layer.summary.reach[:4]]).encode())
        path = self._directory / f"{scope}-{name.hexdigest()[:16]}{_SUFFIX}"
        with contextlib.suppress(OSError):
            disk.private_directory(self._directory)
            with disk.replacing(path, durable=False) as file:
                for part in (summary, body):
                    file.writelines([len(part).to_bytes(8), zlib.crc32(part).to_bytes(4), part])
            by_age = sorted(self._directory.glob(f"{scope}-*"), key=os.path.getmtime, reverse=True)
            for stale in by_age[_KEPT_PER_SCOPE:]:
                stale.unlink()


def _read_summary(file: BinaryIO) -> LayerSummary:
    reach, *rest = marshal.loads(_read_checked(file))
    return LayerSummary(Reach._make(reach), *rest)


def _read_checked(file: BinaryIO) -> bytes:
    length, crc = int.from_bytes(file.read(8)), int.from_bytes(file.read(4))
    content = file.read(min(length, os.fstat(file.fileno()).st_size))
    if not content or len(content) != length or zlib.crc32(content) != crc:
        raise ValueError("damaged")
    return content


@contextlib.contextmanager
def _discarding_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError):
        with contextlib.suppress(OSError):
            path.unlink()
