"""Merging two whole states. The index and the files merge apart, so what was staged stays so."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from git_teleport.repo.objects import ObjectStore
from git_teleport.repo.refnames import short_name
from git_teleport.repo.trees import GITLINK, Entry, changed_files, edit_tree
from git_teleport.seed.manifest import IndexEntry, Snapshot
from git_teleport.seed.merge.commits import CommitMerger
from git_teleport.seed.merge.trees import (
    OURS,
    THEIRS,
    MergedTree,
    TreeMerger,
    index_with,
    with_sides,
)
from git_teleport.seed.operation import Operation


class SharedState(NamedTuple):
    """What both sides last had. Its objects are in the repository."""

    snapshot: Snapshot
    submodules: dict[bytes, "SharedState"]


class MergedState(NamedTuple):
    snapshot: Snapshot
    note: str | None  # for commits that had to be made


def committed(objects: ObjectStore, head: str | None, branch: str | None) -> Snapshot:
    tree = objects.commit(head).tree if head else objects.checkout.empty_tree
    return Snapshot(head, branch, tree, tree, tree)


def merge_states(
    objects: ObjectStore,
    base: Snapshot | None,
    ours: Snapshot,
    theirs: Snapshot,
    published: Sequence[str] | None,
    gitlinks: Mapping[bytes, str],
) -> MergedState:
    """With no `base`, from the commit that they have in common. See `CommitMerger`."""
    trees = TreeMerger(objects, base and base.files_tree, gitlinks, made={})
    message = f"Merge {short_name(theirs.branch or 'HEAD')} from another checkout\n"
    commits = CommitMerger(trees, published, message, lambda merged: merged, {})
    shared = base
    base = _nearest_base(commits, base, commits.common_ancestor(ours.head, theirs.head))
    files = trees.merge(base.files_tree, ours.files_tree, theirs.files_tree)
    edits = _Edits(
        objects, trees._replace(shared=None, gitlinks={}), base, {OURS: ours, THEIRS: theirs}
    )
    trees = trees._replace(files=files.tree)
    commits = commits._replace(trees=trees, settle=edits.settle if shared else commits.settle)
    head, head_tree, note = commits.merge(shared and shared.head, ours.head, theirs.head)
    index = trees.merge(base.index_tree, ours.index_tree, theirs.index_tree)
    index = edits.settle(index, is_index=True) if shared else index
    if not head_tree.stages:
        files = edits.over(head_tree.tree, files, lambda side: side.files_tree)
        index = edits.over(head_tree.tree, index, lambda side: side.index_tree)
    stages: tuple[IndexEntry, ...] = ()
    for merged in (files, index, head_tree):
        known = {each.path for each in stages}
        stages += tuple(each for each in merged.stages if each.path not in known)
    files_tree = edit_tree(objects, files.tree, _moved_gitlinks(objects, files.tree, gitlinks))
    index_tree = index_with(objects, index.tree, stages)
    git = objects.checkout.online
    raw: dict[bytes, str] = {}
    for side in (theirs, ours):  # exact bytes hold only for a file that is still that side's
        changed = changed_files(git, side.files_tree, files_tree) if side.raw else ()
        raw |= {path: side.raw[path] for path in side.raw.keys() - {each.path for each in changed}}
    intended = _merged_set(base.intent_to_add, ours.intent_to_add, theirs.intent_to_add)
    private = _merged_set(base.private, ours.private, theirs.private)
    unstaged = changed_files(git, index_tree, files_tree) if intended else ()
    untracked = {path for path, old, _ in unstaged if not old}
    snapshot = Snapshot(
        head,
        theirs.branch if base.branch == ours.branch else ours.branch,
        commits.tree_of(head),
        index_tree,
        files_tree,
        tuple(sorted(stages)),
        tuple(sorted((intended & untracked) - {each.path for each in stages})),
        raw,
        tuple(sorted(private)),
        _paused_merge(theirs.head, message) if head_tree.stages and theirs.head else None,
    )
    return MergedState(snapshot, note)


class _Edits(NamedTuple):
    """Both sides may stage or commit a file that only one has edited. That one's is the newer."""

    objects: ObjectStore
    trees: TreeMerger
    base: Snapshot
    sides: dict[int, Snapshot]

    def settle(self, merged: MergedTree, *, is_index: bool = False) -> MergedTree:
        if not merged.stages or merged.has_moves:
            return merged
        base, oids = self.base, {(each.path, each.stage): each.oid for each in merged.stages}
        edited = {
            n: self._changed(base.files_tree, side.files_tree) for n, side in self.sides.items()
        }
        only_staged = {
            n: set.intersection(
                *(
                    self._changed(t, side.index_tree)
                    for t in (side.head_tree, base.index_tree, base.files_tree)
                )
            )
            for n, side in self.sides.items()
        }
        chosen = {}
        for path in merged.conflicts:
            # By the ids where nothing else decides, so that both machines choose alike.
            loser, winner = sorted(
                self.sides,
                key=lambda n: (
                    path in edited[n],
                    is_index and path in only_staged[n],
                    oids.get((path, n), ""),
                ),
            )
            if path not in edited[loser] and not (is_index and path in only_staged[loser]):
                chosen[path] = winner
        return with_sides(self.objects, merged, chosen)

    def over(self, head: str, merged: MergedTree, tree_of: Callable[[Snapshot], str]) -> MergedTree:
        """Commits that merge one by one may conflict in sum. Then the edits go on their result."""
        base = self.base
        if not (paths := merged.conflicts):
            return merged
        for tree in (base.index_tree, base.files_tree):  # a side may have taken those edits back
            paths -= self._changed(base.head_tree, tree)
        trees = self.trees
        ours, theirs = (trees.merge(s.head_tree, head, tree_of(s)) for s in self.sides.values())
        both = trees.merge(head, ours.tree, theirs.tree)
        if any(each.has_moves for each in (merged, ours, theirs, both)):
            return merged
        paths -= ours.conflicts | theirs.conflicts | both.conflicts
        differing = changed_files(self.objects.checkout.online, merged.tree, both.tree)
        # One that is gone may have been renamed, and have taken a side's edit with it.
        settled = {path: new for path, _, new in differing if new and path in paths}
        # A side may have deleted a line that the commits' result never had.
        sides = [tree_of(each) for each in (base, *self.sides.values())]
        settled = {p: new for p, new in settled.items() if trees.keeps_edits(p, *sides, both.tree)}
        rest = tuple(each for each in merged.stages if each.path not in settled)
        return MergedTree(edit_tree(self.objects, merged.tree, settled), rest)

    def _changed(self, old: str, new: str) -> set[bytes]:
        return {each.path for each in changed_files(self.objects.checkout.online, old, new)}


def _nearest_base(commits: CommitMerger, base: Snapshot | None, common: str | None) -> Snapshot:
    """Commits that both sides have pulled since are no change of either's."""
    objects, trees = commits.trees.objects, commits.trees._replace(shared=None)
    if not base:
        return committed(objects, common, None)
    if common in (None, base.head) or common == (
        fork := commits.common_ancestor(base.head, common)
    ):
        return base
    older, newer = commits.tree_of(fork), commits.tree_of(common)

    def advanced(tree: str) -> str:
        merged = trees.merge(older, tree, newer)
        pulled = changed_files(objects.checkout.online, merged.tree, newer) if merged.stages else ()
        return edit_tree(
            objects, merged.tree, {p: new for p, _, new in pulled if p in merged.conflicts}
        )

    return base._replace(index_tree=advanced(base.index_tree), files_tree=advanced(base.files_tree))


def _moved_gitlinks(
    objects: ObjectStore, tree: str, gitlinks: Mapping[bytes, str]
) -> dict[bytes, Entry | None]:
    """For the submodules that are still there."""
    if not gitlinks:
        return {}
    literal = (b":(literal)" + path for path in gitlinks)
    listing = objects.checkout.git.run("ls-tree", "-z", tree, "--", *literal).split(b"\0")
    paths = (line.partition(b"\t")[2] for line in listing if line.startswith(b"160000 "))
    return {path: Entry(GITLINK, gitlinks[path]) for path in paths}


def _merged_set(
    base: Sequence[bytes], ours: Sequence[bytes], theirs: Sequence[bytes]
) -> set[bytes]:
    return ({*ours} & {*theirs}) | ({*ours, *theirs} - {*base})


def _paused_merge(theirs: str, message: str) -> Operation:
    files = {"MERGE_HEAD": f"{theirs}\n".encode(), "MERGE_MSG": os.fsencode(message)}
    return Operation(files, {}, (theirs,))
