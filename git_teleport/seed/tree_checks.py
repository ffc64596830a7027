"""Refusing trees that would write outside the work tree, or unfold into countless files."""

import re
from collections.abc import Iterable

from git_teleport.errors import BadSeed
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.git import Process
from git_teleport.repo.objects import ObjectStore
from git_teleport.repo.plumbing import PlumbingObjects
from git_teleport.repo.trees import Difference, differences, is_directory
from git_teleport.seed import limits
from git_teleport.seed.manifest import is_safe_path
from git_teleport.text import printable


def refuse_tree_bombs(view: Checkout, trees: Iterable[str]) -> None:
    """Git would try to hold every path in memory, so this comes before any diff of `trees`."""
    with PlumbingObjects(view) as objects:
        check_unfolding(objects, view.resolve("HEAD", "tree"), trees)


def check_unfolding(objects: ObjectStore, base: str | None, trees: Iterable[str]) -> None:
    """What `base` has at the same path is not counted."""
    unfolding = _Unfolding(objects)
    for tree in set(trees):
        size = unfolding.size(base, tree, 0)
        if size > limits.unfolded_size_limit(unfolding.distinct_size):
            raise BadSeed("the seed's trees repeat each other to make a huge number of files")


class _Unfolding:
    """Reads each tree once, however often it is named."""

    def __init__(self, objects: ObjectStore) -> None:
        self._objects = objects
        # Looking ahead may find a subtree that is not there, but cannot be made to skip one.
        self._subtree = re.compile(
            rb"4[0-7]{4} (?=([^\0]{1,4096}+)\0(.{%d}))" % objects.oid_size, re.S
        )
        self._trees: dict[str | None, tuple[int, list[tuple[bytes, str]]]] = {None: (0, [])}
        self._sizes: dict[tuple[str | None, str], int] = {}
        self.distinct_size = 0

    def size(self, old: str | None, new: str, depth: int) -> int:
        """Of the trees under `new` that differ from `old`'s, each as often as it occurs."""
        if old == new:
            return 0
        if depth > limits.MAX_FOLDER_DEPTH:
            raise BadSeed(f"the seed has folders nested more than {limits.MAX_FOLDER_DEPTH} deep")
        if (old, new) not in self._sizes:
            size, subtrees = self._read(new)
            before = dict(self._read(old)[1])
            below = (self.size(before.get(name), oid, depth + 1) for name, oid in subtrees)
            self._sizes[old, new] = size + sum(below)
        return self._sizes[old, new]

    def _read(self, oid: str | None) -> tuple[int, list[tuple[bytes, str]]]:
        if oid and oid not in self._trees:
            kind, size = self._objects.describe(oid) or (None, 0)
            is_readable = kind == "tree" and size <= limits.MAX_METADATA_OBJECT
            content = self._objects.read(oid) if is_readable else b""
            subtrees = [(name, binary.hex()) for name, binary in self._subtree.findall(content)]
            self._trees[oid] = (size if kind == "tree" else 0), subtrees
            self.distinct_size += len(content)
        return self._trees[oid]


def safe_differences(diff: Process) -> list[Difference]:
    """The files in a tree diff. A path that occurs twice may be a symlink to write through."""
    files, added = [], set()
    with diff:
        for difference in differences(diff):
            if difference.new:
                if (path := difference.path) in added or not is_safe_path(path):
                    raise BadSeed(f"the seed has the unsafe path '{printable(path[:200])}'")
                added.add(path)
            if not is_directory(difference):
                files.append(difference)
    return files
