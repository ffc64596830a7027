"""refs/seed/*, which keep a seed's commits alive only while it is being built."""

import contextlib
import os
from collections.abc import Iterator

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
            _sweep(objects)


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
    names = list(objects.refs(PREFIX))
    for name in names:
        objects.delete_ref(name)
    return names
