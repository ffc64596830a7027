"""The states that this repository has shared with others, kept as the bases of later merges."""

import contextlib
import functools
import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from git_teleport import disk, shapes
from git_teleport.errors import BadSeed, Failure
from git_teleport.model.descent import Point, Version, joined
from git_teleport.model.session import Session
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.git import lines
from git_teleport.repo.reader import stream_blob
from git_teleport.seed.bundle import Bundle
from git_teleport.seed.merge.ancestry import latest_shared
from git_teleport.seed.merge.states import SharedState
from git_teleport.seed.positions import Positions
from git_teleport.seed.restore.repository import Module
from git_teleport.seed.restore.unpack import Base, Unpacked, unpack
from git_teleport.session.find import keys_to_search
from git_teleport.session.lines.tips import descent_of, is_in_a_line, point_of
from git_teleport.session.seeds import seeds_of
from git_teleport.stores.base import Store
from git_teleport.units import MIB

LARGEST, _ROOM, _MOST = 16 * MIB, 64 * MIB, 1000
_Opener = Callable[[], tuple[Bundle, Sequence[Base]]]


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


def last_shared(
    checkout: Checkout, store: Store | None, ours: Version, theirs: Session
) -> SharedState | None:
    """None if they shared nothing, or nothing of it is left."""
    seeds, version = SharedSeeds(checkout), point_of(theirs).version
    found: dict[str, tuple[Point, _Opener]] = {}
    for point in seeds.points():
        found[point.id] = point, functools.partial(_kept_seed, seeds, point.id)

    def add_bases_attached_to(session: Session, store: Store) -> None:
        for point, file_id in descent_of(session).bases:
            found.setdefault(point.id, (point, functools.partial(_stored_seed, store, file_id)))

    if store:
        add_bases_attached_to(theirs, store)
    common = {name: min(number, version[name]) for name, number in ours.items() if name in version}
    if not common:
        return None
    if store and not any(point.version == common for point, _ in found.values()):
        for session in filter(is_in_a_line, store.sessions(keys_to_search(checkout))):
            if (point := point_of(session)).is_within(ours) or point.is_within(version):
                found.setdefault(point.id, (point, functools.partial(seeds_of, store, session)))
                add_bases_attached_to(session, store)
    known = [(point, functools.partial(_opened, checkout, each)) for point, each in found.values()]
    return latest_shared(checkout, known, ours, version)


def _opened(checkout: Checkout, opener: _Opener) -> SharedState:
    return _admitted(checkout, *opener())


def _admitted(checkout: Checkout, bundle: Bundle, bases: Sequence[Base] = ()) -> SharedState:
    with unpack(checkout, bundle, bases, vouched=True) as unpacked:
        return admit(unpacked)


def admit(unpacked: Unpacked) -> SharedState:
    """With the objects of those submodules that are checked out."""
    checkout = unpacked.quarantine.checkout
    unpacked.quarantine.admit()
    submodules = {
        path: _admitted(inner, Bundle(stream_blob(checkout.git, seed)))
        for path, name, seed in unpacked.manifest.submodules
        if (inner := Module(checkout, path, name).checked_out())
    }
    return SharedState(unpacked.manifest.snapshot, submodules)


def _kept_seed(seeds: SharedSeeds, session_id: str) -> tuple[Bundle, Sequence[Base]]:
    return seeds.opened(session_id), ()


def _stored_seed(store: Store, file_id: str) -> tuple[Bundle, Sequence[Base]]:
    return Bundle(store.fetch_file(file_id)), ()
