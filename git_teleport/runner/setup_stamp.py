"""A project's `[setup]` in one checkout: when it is due, and keeping its work out of results."""

import contextlib
import hashlib
import os
import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from git_teleport import disk, shapes
from git_teleport.model.session import SessionContext, Setup
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.git import nul_terminated
from git_teleport.runner import rules
from git_teleport.seed.manifest import Snapshot
from git_teleport.text import some_of

_VARIABLE = re.compile(r"\$\{?([A-Za-z_]\w*)")


class _LastSetup(NamedTuple):
    fingerprint: str = ""  # of the last run, if it succeeded
    made: tuple[bytes, ...] = ()  # a folder's name ends with a slash
    empty_folders: tuple[bytes, ...] = ()  # not ignored, as they await a job's own files
    inputs: tuple[str, ...] = ()  # the paths among them
    inputs_digest: str = ""
    ended: int = 0  # as a ctime


class SetupStamp:
    def __init__(self, path: Path) -> None:
        self._path = path

    @property
    def made(self) -> tuple[bytes, ...]:
        """Every job in this checkout ignores these."""
        return self._last().made

    def has_made(self, checkout: Checkout) -> Callable[[bytes], bool]:
        """Tells its files from those that a job has added to its folders."""
        last = self._last()
        folders = tuple(each.rstrip(b"/") + b"/" for each in last.made)
        # Whatever is in a virtual environment may name its place.
        venvs = tuple(f for f in folders if os.path.exists(checkout.path(f + b"pyvenv.cfg")))
        return lambda path: (
            path.startswith(venvs)
            or (
                (path + b"/").startswith(folders)
                and os.lstat(checkout.path(path)).st_ctime_ns < last.ended
            )
        )

    def delete_environments(self, top: Path) -> None:
        """The virtual ones that it made, which are of no use elsewhere. What a job wrote stays."""
        last = self._last()
        for made in (top / os.fsdecode(each) for each in last.made):
            is_environment = made.resolve() == made and (made / "pyvenv.cfg").is_file()
            for folder, inner, names in os.walk(made) if is_environment else ():
                for path in (Path(folder, name) for name in (*inner, *names)):
                    # Not by ctime, which moves whenever an installer links its cached file again.
                    with contextlib.suppress(OSError):  # as for a folder
                        if path.suffix == ".pyc" or path.lstat().st_mtime_ns <= last.ended:
                            path.unlink()

    def expire_unless_for(self, checkout: Checkout, tree: str) -> None:
        """A job that has had other inputs here may have installed from them."""
        last = self._last()
        if last.fingerprint and _digest(checkout, tree, last.inputs) != last.inputs_digest:
            self._save(last._replace(fingerprint=""))

    def forget(self) -> None:
        self._path.unlink(missing_ok=True)

    def is_current(self, checkout: Checkout, fingerprint: str) -> bool:
        last = self._last()
        is_whole = all(os.path.lexists(checkout.path(path)) for path in last.made)
        if is_current := is_whole and last.fingerprint == fingerprint:
            for folder in last.empty_folders:  # which the last job's cleaning took
                with contextlib.suppress(OSError):
                    if checkout.holds(folder):
                        os.makedirs(checkout.path(folder))
        return is_current

    @contextlib.contextmanager
    def running(
        self, checkout: Checkout, snapshot: Snapshot, say: Callable[[str], None]
    ) -> Iterator[None]:
        """Afterwards git sees the checkout as before, so the first job is like every later one."""
        index, kept = checkout.git_dir / "index", self._path.with_name("index-before-setup")
        self._save(self._last()._replace(fingerprint=""))
        before = _untracked(checkout)
        shutil.copy2(index, kept)
        yield
        kept.replace(index)
        if edited := _put_back(checkout, snapshot.files_tree, before):
            say(f"what setup changed in {some_of(edited)} is undone")
        new = _untracked(checkout) - before
        empty = {path: _folders_if_empty(checkout, path) for path in new if path.endswith(b"/")}
        made = {*self.made, *(path for path in new if not empty.get(path))}
        made = {path for path in made if os.path.lexists(checkout.path(path))}
        folders = sorted(folder for each in empty.values() for folder in each)
        os.utime(self._path)
        ended = self._path.stat().st_ctime_ns
        self._save(_LastSetup("", tuple(sorted(made)), tuple(folders), ended=ended))
        with open(checkout.git_dir / "info/exclude", "ab") as file:
            file.writelines(rules.ignoring(path) + b"\n" for path in made)

    def succeeded(self, fingerprint: str, setup: Setup, checkout: Checkout, tree: str) -> None:
        digest = _digest(checkout, tree, paths := _paths_of(setup))
        self._save(
            self._last()._replace(fingerprint=fingerprint, inputs=paths, inputs_digest=digest)
        )

    def _last(self) -> _LastSetup:
        try:
            return shapes.loads(_LastSetup, self._path.read_bytes())
        except (FileNotFoundError, ValueError):
            return _LastSetup()

    def _save(self, last: _LastSetup) -> None:
        disk.write_file(self._path, shapes.dumps(last), durable=False)


def fingerprint_of(
    setup: Setup, context: SessionContext, checkout: Checkout, snapshot: Snapshot
) -> str:
    """A recorded variable that the command or the inputs name counts as part of the command."""
    named = set(_VARIABLE.findall(" ".join((*setup.command, *setup.inputs))))
    values = {k: v for k, v in (context.variables | context.matrix).items() if k in named}
    digest = hashlib.sha256(shapes.dumps([setup.command, values]))
    digest.update((context.image or "").encode())
    if paths := _paths_of(setup):
        git = checkout.git
        if snapshot.index_tree != snapshot.files_tree or context.withheld:
            # The index lacks what is unstaged in a paused operation, or was sent but is ignored.
            index = disk.temporary_name(checkout.git_dir)
            git = git.with_environment(GIT_INDEX_FILE=str(index))
            git.run("read-tree", snapshot.files_tree)
        digest.update(git.run("ls-files", "-zs", "--recurse-submodules", "--", *paths))
        if git is not checkout.git:
            index.unlink()
    return digest.hexdigest()


def _paths_of(setup: Setup) -> tuple[str, ...]:
    return tuple(each for each in setup.inputs if not _VARIABLE.match(each))


def _digest(checkout: Checkout, tree: str, paths: Sequence[str]) -> str:
    if not paths:
        return ""
    listing = checkout.git.run("diff-tree", "-r", "-z", checkout.empty_tree, tree, "--", *paths)
    return hashlib.sha256(listing).hexdigest()


def _untracked(checkout: Checkout) -> set[bytes]:
    return set(checkout.git.run("ls-files", "-zo", "--directory").split(b"\0")[:-1])


def _put_back(checkout: Checkout, tree: str, untracked: set[bytes]) -> list[bytes]:
    """Returns the tracked files that had changed."""
    options = ("-z", "--name-only", "--no-renames", "--ignore-submodules", "--diff-filter=a")
    paths = checkout.git.run("diff", *options, tree, "--").split(b"\0")[:-1]
    if paths:
        listing = nul_terminated(b":(literal)" + path for path in paths)
        from_input = ("--pathspec-from-file=-", "--pathspec-file-nul")
        checkout.online.run("restore", f"--source={tree}", *from_input, stdin=listing)
    folders = tuple(path for path in untracked if path.endswith(b"/"))
    return [path for path in paths if path not in untracked and not path.startswith(folders)]


def _folders_if_empty(checkout: Checkout, folder: bytes) -> list[bytes]:
    found = []
    for path, _, files in os.walk(checkout.path(folder)):
        if files:
            return []
        found.append(os.path.relpath(path, os.fsencode(checkout.top)))
    return found
