"""Finding a watched repository and its work trees, also after a move."""

import collections
import contextlib
import itertools
import os
from collections.abc import Iterator
from pathlib import Path

from git_teleport import caller
from git_teleport.errors import Failure
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.git import unlocated_environment
from git_teleport.session import watched

_MOST_SEARCHED, _DEEPEST = 5000, 4


def open_repository(entry: watched.Watched) -> Checkout:
    """Its main work tree, or itself if it is bare. Never a repository around the place it was."""
    path = Path(entry.path)
    if watched.has_work_tree(path):
        return Checkout.at(path)
    if watched.is_bare_repository(path):
        with caller.acting_in(path, unlocated_environment()):
            return Checkout.bare() or Checkout.located(path, path)
    if new := _home_by_stamp(entry):
        watched.amend(entry.path, new)
        raise Relocated
    raise Failure(
        "repository_missing",
        f"there is no repository at '{path}' any more",
        hint="if it has moved, run 'git teleport status' there; "
        "else run 'git teleport watch --uninstall' outside any repository",
    )


def any_work_tree(entry: watched.Watched) -> Checkout | None:
    """Of a repository that need not be in the list, wherever it is now."""
    home = _home_by_stamp(entry)
    trees = (home, *linked_work_trees(home)) if home else ()
    return next((Checkout.at(tree) for tree in trees if watched.has_work_tree(tree)), None)


class Relocated(Exception):
    """The list now has it under its new path."""


def linked_work_trees(common_dir: Path) -> Iterator[Path]:
    """Those that are there. It is asked often, so it starts no git."""
    for pointer in sorted(common_dir.glob("worktrees/*/gitdir")):
        with contextlib.suppress(OSError):
            link = pointer.parent / os.fsdecode(pointer.read_bytes().removesuffix(b"\n"))
            back = link.parent / os.fsdecode(
                link.read_bytes().removeprefix(b"gitdir: ").rstrip(b"\n")
            )
            # A copy of a repository lists the original's. One with no index is still being made.
            if back.resolve() != pointer.parent.resolve() and back.exists():
                continue
            if (pointer.parent / "index").exists():
                yield link.parent.resolve()


def _home_by_stamp(entry: watched.Watched) -> Path | None:
    listed = (Path(each.path) for each in (entry, *watched.entries()))
    places = itertools.chain(listed, _near(Path(entry.path)))
    return next((folder for folder in places if _is_there(entry, folder)), None)


def _is_there(entry: watched.Watched, folder: Path) -> bool:
    return watched.has_moved_to(entry, folder / ".git") or watched.has_moved_to(entry, folder)


def _near(path: Path) -> Iterator[Path]:
    """Nearest first. Hidden folders are passed over, since one is the wastebasket."""
    starts = [folder for folder in path.parents if os.path.isdir(folder)][:2]
    pending = collections.deque((folder, 0) for folder in starts)
    seen = set(starts)
    while pending and len(seen) < _MOST_SEARCHED:
        folder, depth = pending.popleft()
        yield folder
        if depth < _DEEPEST and not (depth and os.path.exists(folder / ".git")):
            with contextlib.suppress(OSError), os.scandir(folder) as entries:
                inner = (e for e in entries if e.is_dir(follow_symlinks=False) and e.name[0] != ".")
                for each in {Path(entry) for entry in inner} - seen:
                    seen.add(each)
                    pending.append((each, depth + 1))
