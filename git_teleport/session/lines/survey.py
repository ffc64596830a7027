"""Finding a repository's tips in a store. Each record is read once, and then remembered."""

import contextlib
import hashlib
import json
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from git_teleport import disk
from git_teleport.model.descent import Version
from git_teleport.repo.checkout import Checkout
from git_teleport.seed.positions import Positions
from git_teleport.session import find
from git_teleport.session.lines.tips import Sighting, Tip, is_in_a_line, last_sighting, tips_among
from git_teleport.stores.base import Store

_FORMAT, _ID_LENGTH = 1, 8


class _Memory(NamedTuple):
    ids: str  # of every session that has been read, run together
    ancestry: dict[str, Version]
    tips: list[Tip]


def survey(store: Store, checkout: Checkout | None) -> Sighting:
    """With no checkout, the tips of every repository, none of which can be known to be closed."""
    if not checkout:
        tips = tips_among(map(Tip.of, filter(is_in_a_line, store.sessions())), {})
        return Sighting(store.location, time.time(), tips, [], _unreadable(store))
    keys = find.keys_to_search(checkout)
    with store.one_look():
        tips = [] if checkout.shallow_commits() else _tips(store, keys)
        if not tips:  # it may be known only by its commits
            sessions = filter(is_in_a_line, find.by_commits(store, checkout, keys))
            tips = tips_among(map(Tip.of, sessions), {})
    earlier, tips = last_sighting(checkout, store.location), of_this_project(checkout, keys, tips)
    if earlier and (endings := _still_needed(earlier, tips, checkout)):
        tips = tips_among([*tips, *endings], {})
    sighting = Sighting(store.location, time.time(), tips, [], _unreadable(store))
    if tips:
        from git_teleport.session.lines.closure import with_closed

        sighting = with_closed(sighting, earlier, checkout, store)
    sighting.save(checkout)
    return sighting


def of_this_project(checkout: Checkout, keys: Sequence[str], tips: Sequence[Tip]) -> list[Tip]:
    """Projects made from one template share a first commit. A fork shares its name, or more."""
    doubtful = {tip.id: tip.default_tip or "" for tip in tips if not is_evident(tip, keys)}
    found = checkout.lookup(f"{oid}^" for oid in doubtful.values() if oid.isalnum())
    shared = {*(name.removesuffix("^") for name in found), *checkout.shallow_commits()}
    return [tip for tip in tips if tip.id not in doubtful or doubtful[tip.id] in shared]


def is_evident(tip: Tip, keys: Sequence[str]) -> bool:
    """Whether its keys alone show that it is of the project that has `keys`."""
    ours, theirs = (
        {key.rpartition("/")[2] for key in each if key.startswith("url:")}
        for each in (keys, tip.keys)
    )
    has_own_key = any(not key.startswith("root:") for key in set(keys).intersection(tip.keys))
    return has_own_key or not (ours and theirs) or bool(ours & theirs)


def _still_needed(earlier: Sighting, tips: Sequence[Tip], checkout: Checkout) -> list[Tip]:
    """Endings that the store has dropped, of work that is still here and would look unsent.

    They delete nothing any more, since what is here may now be the only copy.
    """
    present = {tip.id for tip in tips}
    if not (dropped := [tip for tip in earlier.tips if tip.ends_line and tip.id not in present]):
        return []
    positions, branches = Positions(checkout), checkout.refs("refs/heads/")
    return [
        ending._replace(was_deleted=False)
        for ending in dropped
        if ending.line in branches or not ending.line.startswith("refs/heads/")
        if (position := positions.get(ending.line)) and not position.is_ended
        if position.point.is_within(ending.version)
    ]


def _tips(store: Store, keys: Sequence[str]) -> list[Tip]:
    # A project's checkouts differ in one key, and share what has been read all the same.
    project = [key for key in keys if not key.startswith("checkout:")] or keys
    name = json.dumps([_FORMAT, store.location, store.viewer, *project]).encode()
    path = disk.cache_home() / "lines" / hashlib.sha256(name).hexdigest()[:32]
    for memory in (_recalled(path), _Memory("", {}, [])):
        known = {memory.ids[n : n + _ID_LENGTH] for n in range(0, len(memory.ids), _ID_LENGTH)}
        present, new = store.news(keys, known)
        tips = tips_among([*memory.tips, *map(Tip.of, filter(is_in_a_line, new))], memory.ancestry)
        if all(tip.id in present for tip in tips):  # else what it descended from is a tip again
            break
    if present != known:
        with contextlib.suppress(OSError):
            document = json.dumps(_Memory("".join(present), memory.ancestry, tips)).encode()
            disk.write_file(path, document, durable=False)
    return tips


def _recalled(path: Path) -> _Memory:
    with contextlib.suppress(OSError, ValueError, TypeError):
        ids, ancestry, tips = json.loads(path.read_bytes())
        return _Memory(ids, ancestry, [Tip(*each) for each in tips])
    return _Memory("", {}, [])


def _unreadable(store: Store) -> dict[str, str]:
    return {session_id: failure.message for session_id, failure in store.unreadable.items()}
