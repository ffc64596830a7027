"""What a checkout holds now, before anything is written to it."""

import stat
from collections.abc import Collection, Iterable
from typing import NamedTuple

from git_teleport.repo.blobs import hash_files
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.engine import open_objects
from git_teleport.repo.plumbing import PlumbingObjects
from git_teleport.repo.status import Change, GitStatus
from git_teleport.repo.trees import Entry, parents_of
from git_teleport.seed import annex, stand_ins
from git_teleport.seed.capture import hashing, off_limits, selection
from git_teleport.seed.capture.stash import WorkingState, build_state, clean_state
from git_teleport.seed.capture.untracked import start_status
from git_teleport.seed.manifest import Snapshot
from git_teleport.seed.operation import read_operation

_FEW_PATHS = 8  # for which git's plumbing costs less than importing libgit2


class Present(NamedTuple):
    """The checkout's state, counting only the changes that are to be replaced."""

    state: WorkingState
    work: dict[bytes, Entry | None]
    cleaned: dict[bytes, Entry | None]  # where git reads a file otherwise than `work` has it

    @property
    def snapshot(self) -> Snapshot:
        return self.state.snapshot


class Local:
    """`fresh` is for a work tree that was just made, and has neither files nor an index.

    One that is only to be compared comes with the status `seen`, and stores no large file.
    """

    def __init__(
        self, checkout: Checkout, *, fresh: bool = False, seen: GitStatus | None = None
    ) -> None:
        self.checkout, self._is_tentative = checkout, seen is not None
        self.fresh = fresh
        self._presents: dict[tuple[frozenset[bytes], ...], Present] = {}
        self.status = GitStatus(None, None, {}, set(), set(), {}, {})
        self.operation = None
        self._head_tree = checkout.empty_tree
        if not fresh:
            pending = seen or start_status(checkout)
            self._head_tree = checkout.resolve("HEAD", "tree") or checkout.empty_tree
            self.operation = read_operation(checkout)
            status = pending if isinstance(pending, GitStatus) else pending.result()
            self.status = off_limits.as_ignored(checkout, status)
            self.status = stand_ins.seen_through(checkout, self.status)
        hidden = selection.hidden_edits(checkout, self.status)
        self.changes = self.status.changes | hidden
        self.hidden = set(hidden)
        self.unsavable = {
            path
            for path, change in self.changes.items()
            if selection.file_problem(checkout, path, change)
        }

    def is_unreported(self, path: bytes) -> bool:
        """Whether git would say nothing of a file there."""
        return self.status.is_ignored(path) or not self.status.nested.isdisjoint(parents_of(path))

    def unchanged(self, paths: Iterable[bytes]) -> set[bytes]:
        """Those that git calls modified, though HEAD has their content before or after cleaning."""
        suspects = {
            path: change.head.oid
            for path in paths
            if (change := self.changes.get(path)) and change.head and path not in self.unsavable
            if change == Change(change.head, change.head, change.head.mode)
            if (info := hashing.lstat(self.checkout, path)) and stat.S_ISREG(info.st_mode)
        }
        found: set[bytes] = set()
        for filters in (False, True):
            unsure = sorted(suspects.keys() - found)
            oids = hash_files(self.checkout.git, unsure, filters=filters, write=False)
            found.update(path for path, _ in oids.items() & suspects.items())
        return found

    def present(self, paths: Collection[bytes], index_only: Collection[bytes] = ()) -> Present:
        """`paths` may include ignored files. Nothing is held back, as this stays here.

        Of those in `index_only`, the index entry counts and the file does not.
        """
        if (key := (frozenset(paths), frozenset(index_only))) not in self._presents:
            self._presents[key] = self._read(*key)
        return self._presents[key]

    def _read(self, paths: frozenset[bytes], index_only: frozenset[bytes]) -> Present:
        checkout, status = self.checkout, self.status
        changes = {path: change for path, change in self.changes.items() if path in paths}
        changes |= selection.as_untracked(checkout, changes, filter(self.is_unreported, paths))
        for path in index_only & changes.keys():
            changes[path] = changes[path]._replace(work_mode=None, untracked=False)
        if not changes:
            state = clean_state(status.head, status.branch, self._head_tree)
            snapshot = state.snapshot._replace(operation=self.operation)
            return Present(state._replace(snapshot=snapshot), {}, {})
        folders = {folder for path in changes for folder in parents_of(path)}
        engine = PlumbingObjects if len(changes) + len(folders) <= _FEW_PATHS else open_objects
        with engine(checkout) as objects:
            objects.is_tentative = self._is_tentative
            by_git = hashing.hash_changes(objects, changes)
            hashed = stand_ins.as_arrived(checkout, annex.with_content(objects, changes, by_git))
            raw = hashing.exact_bytes(checkout, hashed.converted)
            state = build_state(objects, status, changes, hashed, raw, self.operation)
        work = {path: entry for path, entry in hashed.entries.items() if path not in index_only}
        return Present(state, work, dict(by_git.entries.items() - hashed.entries.items()))
