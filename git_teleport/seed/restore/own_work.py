"""Which of a checkout's own changes may give way to arriving work."""

import stat
from collections.abc import Sequence, Set
from typing import NamedTuple

from git_teleport.errors import Refusal
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.plumbing import PlumbingObjects
from git_teleport.repo.trees import Entry, changed_files, edit_tree, parents_of
from git_teleport.seed.capture.hashing import lstat
from git_teleport.seed.manifest import Snapshot
from git_teleport.seed.marks import Mark, fingerprint
from git_teleport.seed.restore.journal import Journal
from git_teleport.seed.restore.local import Local
from git_teleport.seed.secrets import has_credential_name
from git_teleport.text import printable


class Replaceable(NamedTuple):
    """The first three are as in `Move`."""

    paths: Set[bytes]
    index_only: Set[bytes] = frozenset()
    unsent: Set[bytes] = frozenset()
    # Files that leave the index, and stay on disk.
    spared: dict[bytes, Entry | None] = {}  # noqa: RUF012 (never mutated)

    def with_spared(self, view: Checkout, target: Snapshot) -> Snapshot:
        if not self.spared:
            return target
        with PlumbingObjects(view) as objects:  # libgit2 cannot see into the quarantine
            return target._replace(files_tree=edit_tree(objects, target.files_tree, self.spared))


def sent_earlier(local: Local, marks: Sequence[Mark]) -> Replaceable | None:
    """The work, if it is exactly as it last came or went."""
    for mark in marks:
        if mark.head == local.status.head:
            carried = set(mark.carried)
            paths = (own_changes(local, [mark], carried) | carried) - local.unsavable
            index_only = paths.intersection(mark.left_behind) - _conflicted(local)
            if fingerprint(local.present(paths, index_only).snapshot) == mark.fingerprint:
                return Replaceable(paths | _conflicted(local), index_only)
    return None


def would_be_lost(
    ours: Snapshot, unstored: Sequence[Mark], view: Checkout, target: Snapshot
) -> bool:
    """Whether it is one of the `unstored`, with edits that the arriving work does not include."""
    if not any(mark.fingerprint == fingerprint(ours) for mark in unstored):
        return False
    from git_teleport.seed.merge.trees import MergedTree, TreeMerger

    with PlumbingObjects(view) as objects:
        merged = TreeMerger(objects).merge(ours.head_tree, target.files_tree, ours.files_tree)
    return merged != MergedTree(target.files_tree)


def less_withheld(
    local: Local, sent: Replaceable, withheld: Set[bytes], view: Checkout, target: Snapshot
) -> Replaceable:
    """Files that the other side did not send back have not been deleted there."""
    if not (withheld := withheld - sent.index_only - _conflicted(local)):
        return sent
    ours = local.present(sent.paths, sent.index_only)
    files, index = (
        {each.path: each for each in changed_files(view.online, ours.snapshot.head_tree, tree)}
        for tree in (target.files_tree, target.index_tree)
    )
    changed = {*files, *index, *target.intent_to_add, *(each.path for each in target.conflicts)}
    written = {path for path, each in files.items() if each.new}
    folders = {folder for path in written for folder in parents_of(path)}
    spared = {
        path: ours.work.get(path) or files[path].old
        for path in withheld & files.keys()
        if path in sent.paths or path not in local.changes
        if path not in folders and written.isdisjoint((path, *parents_of(path)))
        if (info := lstat(local.checkout, path)) and not stat.S_ISDIR(info.st_mode)
    }
    unsent = (withheld & changed & sent.paths) - spared.keys()
    return Replaceable(sent.paths - (withheld - changed), sent.index_only, unsent, spared)


def own_changes(local: Local, marks: Sequence[Mark], known: Set[bytes] = frozenset()) -> set[bytes]:
    """Those that a send would take, besides the `known`. The others can stay where they are."""
    staying = {*filter(has_credential_name, local.changes), *local.hidden, *local.unsavable}
    staying.update(known, *(mark.left_behind for mark in marks))
    paths = local.changes.keys() - staying
    return (paths - local.unchanged(paths)) | _conflicted(local)


def is_already(local: Local, paths: Set[bytes], snapshot: Snapshot) -> bool:
    if local.status.head != snapshot.head:
        return False
    return fingerprint(local.present(paths).snapshot) == fingerprint(snapshot)


def unlike(local: Local, paths: set[bytes], view: Checkout, target: Snapshot) -> set[bytes]:
    """Those of which the arriving work lacks what is on disk, or what is staged."""
    if not paths or local.operation or _conflicted(local):
        return paths
    here = local.present(paths).snapshot

    def differing(ours: str, theirs: str) -> set[bytes]:
        return {each.path for each in changed_files(view.online, ours, theirs)}

    staged = differing(here.head_tree, here.index_tree)
    staged &= differing(here.index_tree, target.index_tree)
    staged &= differing(here.index_tree, target.files_tree)
    return paths & (staged | differing(here.files_tree, target.files_tree))


def refuse_to_replace(local: Local, paths: set[bytes], *, may_stash: bool) -> None:
    if local.operation or _conflicted(local):
        raise Refusal(
            "operation_in_progress",
            f"a {local.operation.name if local.operation else 'merge'} is in progress here",
            hint="finish or abort it first",
        )
    if paths and not may_stash:
        details = sorted(map(printable, paths))
        journal = Journal(local.checkout)
        record = next(map(journal.read, journal.ids()), None)
        if record and journal.is_unfinished(record):
            message = f"the last {record.action} here stopped half way"
            hint = "run 'git teleport undo', then try again"
            raise Refusal("interrupted", message, hint=hint, details=details)
        raise Refusal("dirty", "this checkout has changes of its own", details=details)


def _conflicted(local: Local) -> set[bytes]:
    return {path for path, change in local.changes.items() if change.stages}
