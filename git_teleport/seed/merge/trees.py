"""A three-way merge of trees. It writes objects, and nothing else."""

import functools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from git_teleport.repo.bulk import write_objects
from git_teleport.repo.commits import format_commit
from git_teleport.repo.objects import ObjectStore
from git_teleport.repo.pack_format import object_id
from git_teleport.repo.trees import FILE, GITLINK, Entry, changed_files, edit_tree
from git_teleport.seed.manifest import IndexEntry
from git_teleport.seed.merge.blends import blends, content_at, text_at
from git_teleport.units import MIB

OURS, THEIRS = 2, 3  # git's stages
_LARGEST_RELABELLED = 16 * MIB


class MergedTree(NamedTuple):
    tree: str  # with conflict markers
    stages: tuple[IndexEntry, ...] = ()
    # A side's version is at another path than its own: git followed a rename, or made room for a
    # folder. To settle such a conflict path by path would lose that version.
    has_moves: bool = False

    @property
    def conflicts(self) -> set[bytes]:
        return {each.path for each in self.stages}


class TreeMerger(NamedTuple):
    objects: ObjectStore
    # The files that both sides last had. To commit or stage them is no change of one's own.
    shared: str | None = None
    gitlinks: Mapping[bytes, str] = {}  # the submodules' merged commits
    files: str | None = None  # the merged ones, when it is the index or commits that are merged
    # Files, index and commits are often the same three trees, which git need merge only once.
    made: dict[tuple[str, ...], MergedTree] | None = None

    def merge(self, base: str, ours: str, theirs: str) -> MergedTree:
        merged = self._once(base, ours, theirs)
        if merged.stages and self.shared and self.shared != base:
            merged = self._from_nearer(merged, self.shared, base, ours, theirs)
        settled = {
            path: Entry(GITLINK, self.gitlinks[path])
            for path in merged.conflicts & set(self.gitlinks)
        }
        stages = tuple(each for each in merged.stages if each.path not in settled)
        return merged._replace(tree=edit_tree(self.objects, merged.tree, settled), stages=stages)

    def keeps_edits(self, path: bytes, *trees: str) -> bool:
        """Whether the last of base, ours, theirs and a result reverts neither side."""
        files = None if self.files is None else content_at(self.objects, path, self.files)
        return text_at(self.objects, path, *trees).is_faithful(files)

    def _from_nearer(self, merged: MergedTree, shared: str, base: str, *sides: str) -> MergedTree:
        """Try the conflicts again, from a base that has the shared edits."""
        objects = self.objects
        changed = changed_files(objects.checkout.online, base, shared)
        nearer = {path: new for path, _, new in changed if path in merged.conflicts}
        again = self._once(edit_tree(objects, base, nearer), *sides)

        def reverting(result: MergedTree) -> list[bytes]:
            settled = nearer.keys() - result.conflicts if self.files else ()
            return [p for p in settled if not self.keeps_edits(p, base, *sides, result.tree)]

        # From there, an edit that a side has not committed yet looks like one that it took back.
        if self.files and (paths := reverting(again)):
            for path in paths:
                ends = (content_at(objects, path, tree) for tree in (shared, self.files))
                text = text_at(objects, path, base, *sides, again.tree).base_towards(*ends)
                mode = entry.mode if (entry := nearer[path]) else FILE
                nearer[path] = Entry(mode, objects.write("blob", text))
            again = self._once(edit_tree(objects, base, nearer), *sides)
            if reverting(again):
                return merged
        return again if again.conflicts < merged.conflicts else merged

    def _once(self, base: str, ours: str, theirs: str) -> MergedTree:
        if base in (ours, theirs) or ours == theirs:
            return MergedTree(theirs if base == ours else ours)
        made = {} if self.made is None else self.made
        if (trees := (base, ours, theirs)) not in made:
            made[trees] = self._by_git(*trees)
        return made[trees]

    def _by_git(self, base: str, ours: str, theirs: str) -> MergedTree:
        objects, checkout = self.objects, self.objects.checkout
        # Older gits cannot be told the merge base, so it is made the only ancestor of both sides.
        oid_of = functools.partial(object_id, checkout.object_format, "commit")
        root = format_commit(base, [], "shared\n", 1)
        tips = [format_commit(tree, [oid_of(root)], "since\n", 2) for tree in (ours, theirs)]
        write_objects(checkout, checkout.git, "commit", [root, *tips])
        sides = list(map(oid_of, tips))
        git = checkout.online
        if (checkout.config.get("merge.directoryRenames") or "conflict") == "conflict":
            git = git.with_settings({"merge.directoryRenames": "false"})  # a new file stays put
        answer = git.run("merge-tree", "--write-tree", "--no-messages", "-z", *sides, ok=(0, 1))
        tree, *lines = filter(None, answer.split(b"\0"))
        merged = MergedTree(tree.decode(), tuple(map(_stage, lines)))
        merged = _without_surplus(objects, merged, base, ours, theirs)
        if not merged.stages:
            return merged
        has_moves = _is_moved(objects, merged, OURS, ours) or _is_moved(
            objects, merged, THEIRS, theirs
        )
        return _relabelled(objects, merged, base, sides)._replace(has_moves=has_moves)


def _without_surplus(objects: ObjectStore, merged: MergedTree, *trees: str) -> MergedTree:
    """Where git has silently doubled an edit or kept a deleted line, there is a conflict."""
    edits: dict[bytes, Entry | None] = {}
    stages = list(merged.stages)
    for blend in blends(objects, (*trees, merged.tree), merged.conflicts):
        path, (*sides, made) = blend
        marked = blend.text(objects).with_surplus_marked()
        if made and marked and not _has_own_driver(objects, path):
            edits[path] = made._replace(oid=objects.write("blob", marked))
            stages += (IndexEntry(path, n, *side) for n, side in enumerate(sides, 1) if side)
    return MergedTree(edit_tree(objects, merged.tree, edits), tuple(stages))


def _has_own_driver(objects: ObjectStore, path: bytes) -> bool:
    driver = objects.checkout.git.run("check-attr", "-z", "merge", "--", path).split(b"\0")[2]
    return driver not in (b"unspecified", b"set", b"text")


def _is_moved(objects: ObjectStore, merged: MergedTree, stage: int, side: str) -> bool:
    differences = changed_files(objects.checkout.online, side, merged.tree)
    absent = {path for path, old, _ in differences if not old}
    return any(each.stage == stage and each.path in absent for each in merged.stages)


def _relabelled(
    objects: ObjectStore, merged: MergedTree, base: str, sides: Sequence[str]
) -> MergedTree:
    """Markers and displaced files bear the ids of the `sides`, which would tell nobody anything."""

    def relabel(text: bytes) -> bytes:
        return text.replace(sides[0].encode(), b"ours").replace(sides[1].encode(), b"theirs")

    git, conflicts = objects.checkout.online, merged.conflicts
    names = {path: relabel(path) for path in conflicts if relabel(path) != path}
    literal = [b":(literal)" + name for name in names.values()]
    if names and git.run("ls-tree", merged.tree, "--", *literal):  # such a name is taken
        names = {}
    edits: dict[bytes, Entry | None] = {}
    for path, _, new in changed_files(git, base, merged.tree):
        if path in conflicts and new:
            if new.mode != GITLINK and objects.size(new.oid) <= _LARGEST_RELABELLED:
                new = new._replace(oid=objects.write("blob", relabel(objects.read(new.oid))))
            edits |= {path: None} | {names.get(path, path): new}
    stages = tuple(each._replace(path=names.get(each.path, each.path)) for each in merged.stages)
    return MergedTree(edit_tree(objects, merged.tree, edits), stages)


def with_sides(objects: ObjectStore, merged: MergedTree, sides: Mapping[bytes, int]) -> MergedTree:
    """Settle those conflicts by taking the stage that is given for each."""
    edits: dict[bytes, Entry | None] = dict.fromkeys(merged.conflicts & sides.keys())
    for path, stage, mode, oid in merged.stages:
        if sides.get(path) == stage:
            edits[path] = Entry(mode, oid)
    rest = tuple(each for each in merged.stages if each.path not in edits)
    return MergedTree(edit_tree(objects, merged.tree, edits), rest)


def index_with(objects: ObjectStore, index: str, stages: tuple[IndexEntry, ...]) -> str:
    """As a `Snapshot` has it: with "ours" for each conflict."""
    return with_sides(objects, MergedTree(index, stages), {each.path: OURS for each in stages}).tree


def _stage(line: bytes) -> IndexEntry:
    fields, _, path = line.partition(b"\t")
    mode, oid, stage = fields.split()
    return IndexEntry(path, int(stage), int(mode, 8), oid.decode())
