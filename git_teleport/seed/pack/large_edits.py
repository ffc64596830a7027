"""Deltas for the large files in a seed, which follow its manifest in the order made."""

import contextlib
import itertools
import tempfile
import zlib
from collections.abc import Iterable
from typing import IO

from git_teleport import disk
from git_teleport.repo.objects import ObjectStore
from git_teleport.repo.pack_format import REF_DELTA, entry_header
from git_teleport.repo.reader import start_copy
from git_teleport.repo.trees import files_of
from git_teleport.seed.pack.encoding import Segment, file_segment, held_segment, whole_segment
from git_teleport.seed.pack.walk import Found, is_large

_LARGEST_BASE = (1 << 32) - 1  # that a delta can reach into


class LargeEdits:
    """Open files are left on `stack`, which must outlive the segments."""

    def __init__(self, objects: ObjectStore, stack: contextlib.ExitStack) -> None:
        self._objects, self._stack = objects, stack
        self._held: dict[str, tuple[bytes, int]] = {}  # the reader's by now, oldest first
        self._deltas: list[Segment] = []

    def encode(self, found: Found, bases: Iterable[str]) -> dict[str, bytes]:
        """Returns what is left for an Encoding with the same `bases`."""
        large = found.large
        for base in bases if large else ():
            for path, oid in files_of(self._objects.checkout.git, base):
                if (described := self._objects.describe(oid)) and is_large(described):
                    self._held[oid] = path, described[1]
        done = large.keys() & self._held.keys()
        for oid, path in large.items():
            size = self._objects.size(oid)
            if oid not in done and self._add_delta(oid, size, self._forerunner(path, size)):
                done.add(oid)
            self._held[oid] = path, size
        return {oid: path for oid, path in found.paths.items() if oid not in done}

    def segments(self) -> list[Segment]:
        announcement = b"large deltas: %d\n" % sum(each.entries for each in self._deltas)
        return [whole_segment([("blob", announcement)]), *self._deltas] if self._deltas else []

    def _forerunner(self, path: bytes, size: int) -> str | None:
        """The newest version at that path; or in case it was renamed, the nearest in size."""
        usable = {oid: held for oid, held in self._held.items() if held[1] <= _LARGEST_BASE}
        same = (oid for oid, held in reversed(usable.items()) if held[0] == path)
        gaps = {oid: abs(held[1] - size) for oid, held in usable.items()}
        near = sorted((oid for oid, gap in gaps.items() if gap < size // 2), key=gaps.__getitem__)
        return next(itertools.chain(same, near), None)

    def _add_delta(self, oid: str, size: int, base: str | None) -> bool:
        if not base:
            return False
        from git_teleport.seed.pack.delta import make_delta

        git, deflater, length = self._objects.checkout.git, zlib.compressobj(), 0
        with self._scratch() as old, self._scratch() as new:
            with start_copy(git, base, old) as first, start_copy(git, oid, new) as second:
                first.output()
                second.output()
            deflated = self._stack.enter_context(self._scratch())
            for piece in make_delta(old, new):
                if (length := length + len(piece)) > size * 0.9:
                    deflated.close()
                    return False
                deflated.write(deflater.compress(piece))
        deflated.write(deflater.flush())
        deflated.flush()
        header = entry_header(REF_DELTA, length) + bytes.fromhex(base)
        self._deltas += [held_segment(1, header), file_segment(0, deflated, 0, deflated.tell())]
        return True

    def _scratch(self) -> IO[bytes]:
        folder = disk.private_directory(self._objects.checkout.shared_state)
        return tempfile.TemporaryFile(dir=folder)
