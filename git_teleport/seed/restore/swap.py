"""Writing a work tree that someone may be editing.

Git looks at every file and then writes them all, so an edit made in between is overwritten. Here
git writes to a folder of ours. Each old file is then moved aside, where it holds still to be
checked, and the new one takes its name only if that is free.
"""

import contextlib
import os
import stat
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from git_teleport.errors import Refusal
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.git import Git, nul_terminated
from git_teleport.repo.reader import stream_blob
from git_teleport.repo.trees import GITLINK, Difference, parents_of
from git_teleport.seed.restore.scratch import scratch_folder
from git_teleport.text import printable

_Stamp = tuple[int, ...] | None


class Swap:
    """Make one before git checks the old files at `paths`, so that no change is missed."""

    def __init__(self, checkout: Checkout, folder: Path, paths: Collection[bytes]) -> None:
        self._checkout, self._folder = checkout, os.fsencode(folder)
        self._before = {path: _stamp(checkout.path(path)) for path in paths}
        self._done: list[tuple[bytes, bytes | None, _Stamp]] = []  # the old file, and the new one

    def write(
        self, git: Git, writes: Sequence[Difference], raw: Mapping[bytes, str], shown: set[bytes]
    ) -> None:
        """`git`'s index has the new files. A sparse checkout gains only those to be `shown`."""
        files = {path for path, _, new in writes if new and new.mode != GITLINK}
        files.update(path for path in raw if self._before.get(path))
        if self._checkout.is_sparse:
            files -= {p for p, old, _ in writes if old and not (self._before[p] or p in shown)}
        gone = [each for each in writes if each.old and each.path not in files]
        rules = {path for path in (*files, *(each.path for each in gone)) if _holds_rules(path)}
        for each in gone:
            if each.path in rules:
                self._remove(each)
        self._stage(git, files & rules, raw)
        for path in files & rules:  # first, since they say how git is to write the others
            self._replace(path, self._staged(path))
        self._stage(git, files - rules, raw)
        for each in reversed(gone):
            if each.path not in rules:
                self._remove(each)
        for path in sorted(files - rules):
            self._replace(path, self._staged(path))
        for path, _, new in writes:
            if new and new.mode == GITLINK:
                self._make_folders(path + b"/")
        for path, aside, _ in self._done:  # it may have been open for writing all along
            if aside and _stamp(aside) != self._before[path]:
                raise _changed(path)

    def take_back(self) -> None:
        """A new file that has been edited already stays."""
        for path, aside, ours in reversed(self._done):
            with contextlib.suppress(Refusal):
                self._exchange(path, aside, ours)

    def _stage(self, git: Git, paths: set[bytes], raw: Mapping[bytes, str]) -> None:
        if paths:
            options = ("--ignore-skip-worktree-bits", "-z", "--stdin")
            prefix = b"--prefix=" + self._staged(b"")
            git.run("checkout-index", prefix, *options, stdin=nul_terminated(sorted(paths)))
        for path in paths & raw.keys():
            if not os.path.islink(self._staged(path)):
                with open(self._staged(path), "wb") as file:
                    file.writelines(stream_blob(self._checkout.git, raw[path]))

    def _staged(self, path: bytes) -> bytes:
        return self._folder + b"/new/" + path

    def _remove(self, write: Difference) -> None:
        if write.new and write.old and write.new.mode == write.old.mode == GITLINK:
            return
        if self._before[write.path]:
            self._replace(write.path, None)
        with contextlib.suppress(OSError):  # a submodule's folder goes only if it is empty
            os.rmdir(self._checkout.path(write.path))
        with contextlib.suppress(OSError):
            for folder in parents_of(write.path):
                os.rmdir(self._checkout.path(folder))

    def _replace(self, path: bytes, new: bytes | None) -> None:
        ours = _stamp(new) if new else None
        self._done.append((path, self._exchange(path, new, self._before.get(path)), ours))

    def _exchange(self, path: bytes, new: bytes | None, expected: _Stamp) -> bytes | None:
        """Returns where the old file went."""
        place, aside = self._checkout.path(path), None
        if _stamp(place) != expected:
            raise _changed(path)
        if expected:
            os.rename(place, aside := self._folder + b"/" + os.urandom(8).hex().encode())
        elif new:
            self._make_folders(path)
            with contextlib.suppress(OSError):
                os.rmdir(place)
        try:
            if (aside and _stamp(aside) != expected) or (new and not _claim(new, place)):
                raise _changed(path)
        except BaseException:
            if aside:
                _claim(aside, place)
            raise
        return aside

    def _make_folders(self, path: bytes) -> None:
        """Never through a symlink."""
        for folder in reversed([*parents_of(path)]):
            with contextlib.suppress(FileExistsError):
                os.mkdir(self._checkout.path(folder))
            if not stat.S_ISDIR(os.lstat(self._checkout.path(folder)).st_mode):
                raise _changed(folder)


@contextlib.contextmanager
def swapping(checkout: Checkout, paths: Collection[bytes]) -> Iterator[Swap]:
    """If the block fails, the old files are put back."""
    is_near = checkout.state.stat().st_dev == checkout.top.stat().st_dev
    with scratch_folder(checkout.state if is_near else checkout.top) as folder:
        swap = Swap(checkout, folder, paths)
        try:
            yield swap
        except BaseException:
            swap.take_back()
            raise


def _stamp(file: bytes) -> _Stamp:
    """What a rename leaves alone, and a write does not. None for a folder, too."""
    try:
        found = os.lstat(file)
    except (FileNotFoundError, NotADirectoryError):
        return None
    is_folder = stat.S_ISDIR(found.st_mode)
    return None if is_folder else (found.st_ino, found.st_mode, found.st_size, found.st_mtime_ns)


def _claim(source: bytes, place: bytes) -> bool:
    """Move a file to a name, unless that is taken."""
    try:
        os.link(source, place, follow_symlinks=False)
    except FileExistsError:
        return False
    except (OSError, NotImplementedError):  # this disk has no hard links
        if os.path.lexists(place):
            return False
        os.rename(source, place)
    else:
        os.unlink(source)
    return True


def _holds_rules(path: bytes) -> bool:
    return path.rpartition(b"/")[2] == b".gitattributes"


def _changed(path: bytes) -> Refusal:
    return Refusal("dirty", "a file changed just now", hint="try again", details=[printable(path)])
