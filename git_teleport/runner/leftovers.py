"""What earlier jobs left in a checkout: caches, but perhaps the only copy of a checkpoint."""

import contextlib
import os
from pathlib import Path

from git_teleport import disk
from git_teleport.errors import Failure
from git_teleport.repo.checkout import Checkout
from git_teleport.runner.rescue import Rescue


def set_aside(top: Path, aside: Path) -> None:
    """Empty `top` of all that git can make again, and add the rest to `aside`."""
    if not top.exists():
        return
    _strip(top)
    if not merge(top, aside):
        top.rename(disk.temporary_name(aside))


def clear(top: Path, rescue: Rescue) -> None:
    """Leave nothing at `top`. What git cannot make again is rescued.

    That moves as one folder, so that `cp` can still tell whose each file is.
    """
    if not top.exists():
        return
    _strip(top)
    if any(e.name != ".git" and (e.is_symlink() or not e.is_dir()) for e in top.rglob("*")):
        rescue.whole(top)
    else:
        remove_tree(top)


def _strip(top: Path) -> None:
    top.chmod(0o700)
    with contextlib.suppress(Failure):  # without its index, every file has to be kept
        if checkout := Checkout.rooted_at(top):
            tracked = checkout.git.run("ls-files", "-z", "--recurse-submodules")
            for path in filter(checkout.holds, tracked.split(b"\0")[:-1]):
                with contextlib.suppress(OSError):
                    os.unlink(checkout.path(path))
    remove_tree(top / ".git")


def merge(source: Path, target: Path) -> bool:
    """Move what `target` lacks into it, and drop empty folders. False if anything is left."""
    source.chmod(0o700)
    for entry in list(source.iterdir()):
        there = target / entry.name
        if entry.is_dir() and not entry.is_symlink():
            if not there.is_symlink() and (there.is_dir() or not there.exists()):
                merge(entry, there)
        elif entry.name == ".git":  # a submodule's, whose repository has gone
            entry.unlink()
        elif not os.path.lexists(there):
            target.mkdir(parents=True, exist_ok=True)
            entry.rename(there)
    if any(source.iterdir()):
        return False
    source.rmdir()
    return True


def remove_tree(top: Path) -> None:
    """Some build tools leave directories that cannot be written."""
    disk.remove(top)
    for folder, names, _ in os.walk(top):
        for path in (Path(folder, name) for name in names):
            if not path.is_symlink():
                path.chmod(0o700)
    disk.remove(top)
