"""Finding the state that two sides last shared, among kept seeds or in the store."""

import functools
from collections.abc import Callable, Sequence

from git_teleport.model.descent import Point, Version
from git_teleport.model.session import Session
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.reader import stream_blob
from git_teleport.seed.bundle import Bundle
from git_teleport.seed.merge.ancestry import latest_shared
from git_teleport.seed.merge.states import SharedState
from git_teleport.seed.restore.repository import Module
from git_teleport.seed.restore.unpack import Base, Unpacked, unpack
from git_teleport.session.find import keys_to_search
from git_teleport.session.lines.shared import SharedSeeds
from git_teleport.session.lines.tips import descent_of, is_in_a_line, point_of
from git_teleport.session.seeds import seeds_of
from git_teleport.stores.base import Store

_Opener = Callable[[], tuple[Bundle, Sequence[Base]]]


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
