"""Building the trees of a working state, and the stash-shaped commit that holds them."""

import os
from collections.abc import Mapping
from typing import NamedTuple

from git_teleport.repo.objects import ObjectStore
from git_teleport.repo.refnames import is_valid_branch, short_name
from git_teleport.repo.status import Change, GitStatus
from git_teleport.repo.trees import edit_tree
from git_teleport.seed.capture.hashing import Hashed
from git_teleport.seed.manifest import IndexEntry, Snapshot
from git_teleport.seed.operation import Operation
from git_teleport.text import printable


class WorkingState(NamedTuple):
    """A snapshot, with the files tree split in two as a stash wants it."""

    snapshot: Snapshot
    tracked_tree: str
    untracked_tree: str | None = None


def clean_state(head: str | None, branch: str | None, tree: str) -> WorkingState:
    return WorkingState(Snapshot(head, _carried_branch(head, branch), tree, tree, tree), tree)


def _carried_branch(head: str | None, ref: str | None) -> str | None:
    """HEAD may name any ref, as jj's does. It travels detached, if it has a commit to be at."""
    if ref is None or is_valid_branch(ref):
        return ref
    return None if head else "refs/heads/unborn"


def build_state(
    objects: ObjectStore,
    status: GitStatus,
    changes: Mapping[bytes, Change],
    hashed: Hashed,
    raw: dict[bytes, str],
    operation: Operation | None,
) -> WorkingState:
    work = hashed.entries
    empty = objects.write("tree", b"") if not status.head else objects.checkout.empty_tree
    head_tree = objects.commit(status.head).tree if status.head else empty
    staged = {path: c.staged for path, c in changes.items() if c.staged != c.head or c.stages}
    index_tree = edit_tree(objects, head_tree, staged)
    edited = {p: work[p] for p, c in changes.items() if not c.untracked and work[p] != c.staged}
    tracked_tree = edit_tree(objects, index_tree, edited)
    untracked = {path: work[path] for path, c in changes.items() if c.untracked and work[path]}
    conflicts = (
        IndexEntry(path, stage, *entry)
        for path, change in changes.items()
        for stage, entry in enumerate(change.stages, 1)
        if entry
    )
    snapshot = Snapshot(
        status.head,
        _carried_branch(status.head, status.branch),
        head_tree,
        index_tree,
        edit_tree(objects, tracked_tree, untracked),
        tuple(sorted(conflicts)),
        tuple(sorted(path for path, change in changes.items() if change.intent_to_add)),
        {path: oid for path, oid in raw.items() if (entry := work[path]) and entry.oid != oid},
        tuple(sorted(path for path in hashed.private if work[path])),
        operation,
    )
    return WorkingState(
        snapshot, tracked_tree, edit_tree(objects, empty, untracked) if untracked else None
    )


def state_time(objects: ObjectStore, snapshot: Snapshot) -> int:
    """The date of our commits: HEAD's and not the clock's, so that they can be reproduced."""
    return max(objects.commit(snapshot.head).time if snapshot.head else 0, 1)


def write_stash(objects: ObjectStore, state: WorkingState, parent: str | None) -> list[str]:
    """The commits that were written, the stash last. With no `parent`, one is made up."""
    snapshot = state.snapshot
    time = state_time(objects, snapshot)
    place = printable(os.fsencode(short_name(snapshot.branch or "(no branch)")))
    written = []

    def commit(tree: str, parents: list[str], what: str) -> str:
        written.append(objects.write_commit(tree, parents, f"{what} on {place}: seed\n", time))
        return written[-1]

    parent = parent or commit(snapshot.head_tree, [], "base")
    parents = [parent, commit(snapshot.index_tree, [parent], "index")]
    if state.untracked_tree:
        parents.append(commit(state.untracked_tree, [], "untracked files"))
    commit(state.tracked_tree, parents, "WIP")
    return written
