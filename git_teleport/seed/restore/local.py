"""What a checkout holds now, before anything is written to it."""

import contextlib
import os
from collections.abc import Collection, Iterator
from typing import NamedTuple

from git_teleport import disk
from git_teleport.errors import Refusal
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.engine import open_objects
from git_teleport.repo.status import PendingStatus, Status
from git_teleport.repo.trees import Entry
from git_teleport.seed.capture import hashing, selection
from git_teleport.seed.capture.stash import WorkingState, build_state, clean_state
from git_teleport.seed.manifest import Snapshot
from git_teleport.seed.operation import read_operation

_OUR_LOCK = b"git-teleport\n"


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
            pending = PendingStatus(checkout)
            self._head_tree = checkout.resolve("HEAD", "tree") or checkout.empty_tree
            self.operation = read_operation(checkout)
            self.status = pending.result()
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


@contextlib.contextmanager
def exclusive(checkout: Checkout) -> Iterator[None]:
    """Keep git, and other runs of ours, from changing the checkout."""
    lock = checkout.git_dir / "index.lock"
    with disk.locked(checkout.state / "lock"):
        with contextlib.suppress(FileNotFoundError):
            # With our own lock held, an index.lock that we wrote was left by a kill.
            if lock.stat().st_size == len(_OUR_LOCK) and lock.read_bytes() == _OUR_LOCK:
                lock.unlink()
        try:
            descriptor = os.open(lock, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666)
        except FileExistsError:
            raise Refusal(
                "locked",
                "another git command seems to be running in this checkout",
                hint=f"wait for it; if it crashed, delete '{lock}'",
            ) from None
        try:
            with open(descriptor, "wb") as file:
                file.write(_OUR_LOCK)
            yield
        finally:
            lock.unlink(missing_ok=True)
