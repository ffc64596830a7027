"""Finding what writing a set of files would destroy."""

import os
import stat
from collections.abc import Callable, Collection, Iterator, Sequence

from git_teleport.repo.checkout import Checkout
from git_teleport.repo.trees import GITLINK, Difference, parents_of
from git_teleport.seed.capture.hashing import lstat


def find_obstacles(
    checkout: Checkout,
    writes: Sequence[Difference],
    kept: Collection[bytes],
    fold: Callable[[bytes], bytes],
) -> set[bytes]:
    """Kept files that would change, and unknown ones where a new file or its folder must go."""
    leaving = {fold(path) for path, old, _ in writes if old}
    found = {path for path, _, _ in writes if path in kept}
    is_folder: dict[bytes, bool] = {}

    def has_folder(path: bytes) -> bool:
        """Never looks through a symlink."""
        for parent in reversed([*parents_of(path)]):
            if parent not in is_folder:
                info = lstat(checkout, parent)
                is_folder[parent] = bool(info and stat.S_ISDIR(info.st_mode))
                if info and not is_folder[parent] and fold(parent) not in leaving:
                    found.add(parent)
            if not is_folder[parent]:
                return False
        return True

    for path, old, new in writes:
        if not new or (old and (old.mode == GITLINK) == (new.mode == GITLINK)):
            continue
        if not has_folder(path) or not (info := lstat(checkout, path)):
            continue
        if not stat.S_ISDIR(info.st_mode):
            inside: Iterator[bytes] = iter([path])
        elif new.mode == GITLINK and os.path.isfile(checkout.path(path + b"/.git")):
            continue  # a submodule that an earlier checkout left
        else:
            inside = _files_under(checkout, path)
        found.update(each for each in inside if fold(each) not in leaving)
    return found


def _files_under(checkout: Checkout, folder: bytes) -> Iterator[bytes]:
    with os.scandir(checkout.path(folder)) as listing:
        entries = list(listing)
    for entry in entries:
        path = folder + b"/" + entry.name
        if entry.name != b".git" and entry.is_dir(follow_symlinks=False):
            yield from _files_under(checkout, path)
        else:
            yield path
