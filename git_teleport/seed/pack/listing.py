"""The first walk of a long history, which `git rev-list` does on every core at once."""

import binascii
import contextlib
import fcntl
import itertools
import operator
import os
import threading
from collections.abc import Callable, Sequence

from git_teleport.disk import CHUNK_SIZE
from git_teleport.repo.git import Git, Process, lines
from git_teleport.seed.pack.memory import Reach
from git_teleport.seed.pack.stored import StoredPacks, split_oids

_MOST_PROCESSES = 4
_OBJECTS_PER_COMMIT = 5  # a guess that only balances the work
_PARALLEL_FROM = 20_000  # objects; each process repeats the walk of the commits


class TooLarge(Exception):
    def __init__(self, at_least: int) -> None:
        super().__init__(at_least)
        self.at_least = at_least


def list_objects(
    git: Git,
    packs: StoredPacks,
    revisions: Sequence[str],
    known: set[bytes],
    limit: int | None,
    reach: Reach,
    meanwhile: Callable[[], None],
) -> set[bytes]:
    """`known` and what `revisions` reach. Gives up once their stored size is over `limit`."""
    stored = packs.size
    objects = sum(map(len, packs))
    # A bitmap knows of no cut in the history, and leaves out more than prerequisites promise.
    by_bitmap = packs.with_bitmap and not (reach.hidden or reach.shallow or reach.partial)
    is_long = objects > _PARALLEL_FROM and not by_bitmap
    count = min(os.cpu_count() or 1, _MOST_PROCESSES) if is_long else 1
    share = objects // _OBJECTS_PER_COMMIT // count + 1
    with contextlib.ExitStack() as stack:
        processes = []
        for number in range(count):
            options = ["--objects", "--no-object-names", "--stdin", f"--skip={number * share}"]
            options += ["--missing=allow-any"] if reach.partial else []
            options += ["--use-bitmap-index"] if by_bitmap else []
            options += [f"--max-count={share}"] if number < count - 1 else []
            processes.append(
                stack.enter_context(git.start("rev-list", *options, stdin=lines(revisions)))
            )
        tally = _Tally(packs, known, limit if limit is not None and limit < stored else None)
        readers = [threading.Thread(target=tally.read, args=[p], daemon=True) for p in processes]
        for reader in readers:
            reader.start()
        meanwhile()
        for reader in readers:
            reader.join()
        if tally.is_over:
            raise TooLarge(tally.size)
        for process in processes:
            process.output()
    return known


class _Tally:
    def __init__(self, packs: StoredPacks, found: set[bytes], limit: int | None) -> None:
        self._oid_size = packs.oid_size
        self._found = found
        self._limit = limit
        self._lock = threading.Lock()
        self._uncounted: dict[bytes, int] = {}
        if limit is not None:
            for oids, starts, ends, _ in reversed([pack.table() for pack in packs]):
                self._uncounted.update(zip(oids, map(operator.sub, ends, starts), strict=True))
        self.size = self._count(list(found))

    @property
    def is_over(self) -> bool:
        return self._limit is not None and self.size > self._limit

    def read(self, process: Process) -> None:
        pipe, rest = process.stdout.fileno(), b""
        # Git must not have to wait whenever this thread does, for the interpreter's lock.
        with contextlib.suppress(AttributeError, OSError):
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, CHUNK_SIZE)
        with contextlib.suppress(ValueError):  # git died or was stopped; `output` says why
            while not self.is_over and (text := os.read(pipe, CHUNK_SIZE)):
                text, _, rest = (rest + text).rpartition(b"\n")
                oids = split_oids(binascii.unhexlify(text.replace(b"\n", b"")), self._oid_size)
                with self._lock:
                    self._found.update(oids)
                    self.size += self._count(oids)

    def _count(self, oids: list[bytes]) -> int:
        return sum(map(self._uncounted.pop, oids, itertools.repeat(0))) if self._uncounted else 0
