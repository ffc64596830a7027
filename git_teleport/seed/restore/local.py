"""What a checkout holds now, before anything is written to it."""

from collections.abc import Collection
from typing import NamedTuple

from git_teleport.repo.checkout import Checkout
from git_teleport.repo.engine import open_objects
from git_teleport.repo.status import Status
from git_teleport.repo.trees import Entry
from git_teleport.seed.capture import hashing, off_limits, selection
from git_teleport.seed.capture.stash import WorkingState, build_state, clean_state
from git_teleport.seed.capture.untracked import start_status
from git_teleport.seed.manifest import Snapshot
from git_teleport.seed.operation import read_operation


class Present(NamedTuple):
    """The checkout's state, counting only the changes that are to be replaced."""

    state: WorkingState
    work: dict[bytes, Entry | None]

    @property
    def snapshot(self) -> Snapshot:
        return self.state.snapshot


class Local:
    """`fresh` is for a work tree that was just made, and has neither files nor an index."""

    def __init__(self, checkout: Checkout, *, fresh: bool = False) -> None:
        self.checkout = checkout
        self.fresh = fresh
        self._presents: dict[frozenset[bytes], Present] = {}
        self.status = Status(None, None, {}, set(), set(), {}, {})
        self.operation = None
        self._head_tree = checkout.empty_tree
        if not fresh:
            pending = start_status(checkout)
            self._head_tree = checkout.resolve("HEAD", "tree") or checkout.empty_tree
            self.operation = read_operation(checkout)
            self.status = off_limits.as_ignored(checkout, pending.result())
        hidden = selection.hidden_edits(checkout, self.status)
        self.changes = self.status.changes | hidden
        self.hidden = set(hidden)
        self.unsavable = {
            path
            for path, change in self.changes.items()
            if selection.file_problem(checkout, path, change)
        }

    def present(self, paths: Collection[bytes]) -> Present:
        """`paths` may include ignored files. Nothing is held back, as this stays here."""
        if (key := frozenset(paths)) not in self._presents:
            self._presents[key] = self._read(key)
        return self._presents[key]

    def _read(self, paths: frozenset[bytes]) -> Present:
        checkout, status = self.checkout, self.status
        changes = {path: change for path, change in self.changes.items() if path in paths}
        ignored = [path for path in paths if status.is_ignored(path)]
        changes |= selection.as_untracked(checkout, changes, ignored)
        if not changes:
            state = clean_state(status.head, status.branch, self._head_tree)
            snapshot = state.snapshot._replace(operation=self.operation)
            return Present(state._replace(snapshot=snapshot), {})
        with open_objects(checkout) as objects:
            hashed = hashing.hash_changes(objects, changes)
            raw = hashing.exact_bytes(checkout, hashed.converted)
            state = build_state(objects, status, changes, hashed, raw, self.operation)
        return Present(state, hashed.entries)
