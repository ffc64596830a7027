"""refs/seed/*, which keep a seed's commits alive only while it is being built."""

import contextlib
import os
from collections.abc import Iterator, Mapping

from git_teleport import disk
from git_teleport.repo import held
from git_teleport.repo.objects import ObjectStore

PREFIX = "refs/seed/"
STASH, ROOT, META = f"{PREFIX}stash", f"{PREFIX}root", f"{PREFIX}meta"


@contextlib.contextmanager
def building(objects: ObjectStore) -> Iterator[list[str]]:
    """Own refs/seed/*, which linked work trees share. Yields the stale refs that were swept."""
    with disk.locked(objects.checkout.shared_state / "lock"):
        try:
            yield _sweep(objects)
        finally:
            _delete_refs(objects)


def anchor(objects: ObjectStore, refs: Mapping[str, str]) -> dict[str, str]:
    """Set ours among `refs`. Returns the others, and then ours as the repository has them."""
    is_kept = objects.keep()
    others = {name: oid for name, oid in refs.items() if not name.startswith(PREFIX)}
    for name in refs.keys() - others.keys():
        objects.set_ref(name, refs[name])
    ours = objects.refs(PREFIX)
    if not is_kept:  # git gc fails for as long as a ref reaches objects that it cannot see
        for name in ours:
            objects.delete_ref(name)
    return others | ours


def _sweep(objects: ObjectStore) -> list[str]:
    # Only the holder of our lock writes here, so git's lock files were left by a kill.
    for stale in (objects.checkout.common_dir / PREFIX).glob("*.lock"):
        os.unlink(stale)
    for scratch in (
        *objects.checkout.shared_state.glob(f"{disk.TEMPORARY_PREFIX}*"),
        *objects.checkout.objects_dir.glob(f"{held.PREFIX}*"),
    ):
        if disk.is_abandoned(scratch):
            disk.remove(scratch)
    return _delete_refs(objects)


def _delete_refs(objects: ObjectStore) -> list[str]:
    names = list(objects.refs(PREFIX))
    for name in names:
        objects.delete_ref(name)
    return names
