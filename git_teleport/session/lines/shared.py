"""The states that this repository has shared with others, kept as the bases of later merges."""

import contextlib
import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from git_teleport import disk, shapes
from git_teleport.errors import BadSeed, Failure
from git_teleport.model.descent import Point, Version, joined
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.git import lines
from git_teleport.seed.bundle import Bundle
from git_teleport.seed.positions import Positions
from git_teleport.units import MIB

LARGEST, _ROOM, _MOST = 16 * MIB, 64 * MIB, 1000


class SharedSeeds:
    """Copies of the seeds that came and went. No ref holds them, so no push can publish them."""

    def __init__(self, checkout: Checkout) -> None:
        self._checkout, self._folder = checkout, checkout.shared_state / "lines/shared"

    def path(self, session_id: str) -> Path:
        return self._folder / f"{session_id}.seed"

    def keep(self, point: Point, content: bytes | Path | None) -> None:
        """Without the copy, a merge looks for its base in the store. A file is moved here."""
        with contextlib.suppress(OSError):
            if content is not None:
                disk.write_file(
                    self._folder / f"{point.id}.point", shapes.dumps(point), durable=False
                )
                if isinstance(content, Path):
                    disk.move_file(content, self.path(point.id))
                else:
                    disk.write_file(self.path(point.id), content, durable=False)
                self._trim()

    def keep_only_copy(self, point: Point, seed: Path, footing: Sequence[str]) -> None:
        """However large, with the trees that it leans on, which no ref holds and git may prune."""
        with contextlib.suppress(Failure, OSError):
            self.keep(point, seed)
            if footing:
                git, pack = self._checkout.git, self.path(point.id).with_suffix(".pack")
                options = ("-q", "--revs", "--stdout", "--window=0", "--compression=0")
                wanted = lines([*footing, "^HEAD^{tree}"])
                with disk.replacing(pack, durable=False) as file:
                    git.start("pack-objects", *options, stdin=wanted, stdout=file).output()

    def opened(self, session_id: str) -> Bundle:
        """Puts back whatever it leans on that has been pruned."""
        seed = self.path(session_id)
        with contextlib.suppress(FileNotFoundError), open(seed.with_suffix(".pack"), "rb") as pack:
            self._checkout.git.start("unpack-objects", "-q", stdin=pack).output()
        return Bundle(disk.chunks_of(seed))

    def forget(self, session_id: str) -> None:
        for suffix in ("point", "seed", "pack"):
            (self._folder / f"{session_id}.{suffix}").unlink(missing_ok=True)

    def points(self) -> Iterator[Point]:
        for seed in self._folder.glob("*.seed"):
            with contextlib.suppress(OSError, ValueError):
                yield shapes.loads(Point, seed.with_suffix(".point").read_bytes())

    def bases(self) -> set[str]:
        """The ids of those that a merge in some work tree may yet start from."""
        positions = Positions(self._checkout).recorded().values()
        latest = {pair for each in positions for pair in each.version.items()}
        return {p.id for p in self.points() if (p.replica, p.version[p.replica]) in latest}

    def _trim(self) -> None:
        """The oldest go first."""
        seeds, sizes = {}, Counter[str]()
        for entry in os.scandir(self._folder):
            if entry.name.endswith((".seed", ".pack")):
                seeds[entry.name[:8]] = entry.stat()
                sizes[entry.name[:8]] += entry.stat().st_size
        size = sizes.total()
        if size <= _ROOM and len(seeds) <= _MOST:
            return
        for name in sorted(seeds.keys() - self.bases(), key=lambda name: seeds[name].st_mtime_ns):
            if size <= _ROOM * 0.9 and len(seeds) <= _MOST * 0.9:
                break
            size -= sizes[name]
            del seeds[name]
            self.forget(name)


def deleted_tags(checkout: Checkout, missing: Mapping[str, str]) -> set[str]:
    """Of the tags that a seed offers and the repository lacks, those that came or went before."""
    seeds, found = SharedSeeds(checkout), set[str]()
    version = joined(*(each.version for each in Positions(checkout).recorded().values()))
    for point in (each for each in seeds.points() if each.is_within(version)):
        with contextlib.suppress(OSError, BadSeed):
            refs = Bundle(disk.chunks_of(seeds.path(point.id))).header.refs
            found.update(name for name, _ in missing.items() & refs.items())
        if len(found) == len(missing):
            break
    return found


def is_frontier(point: Point, version: Version) -> bool:
    """Whether it is the last of its replica's that work at `version` knows: a possible base."""
    return version.get(point.replica) == point.version[point.replica]
