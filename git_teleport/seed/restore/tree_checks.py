"""Refusing trees that would write outside the work tree, or unfold into countless files."""

import re
from collections.abc import Iterable

from git_teleport.errors import BadSeed
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.git import Process
from git_teleport.repo.plumbing import PlumbingObjects
from git_teleport.repo.trees import Difference, differences, is_directory
from git_teleport.seed.manifest import is_safe_path
from git_teleport.text import printable
from git_teleport.units import MIB

# In bytes of trees, at about 40 for each file.
_ALWAYS_ALLOWED, _REPEATS_ALLOWED, _MOST = 8 * MIB, 50, 256 * MIB
MAX_DEPTH = 256


def refuse_tree_bombs(view: Checkout, trees: Iterable[str]) -> None:
    """Git would try to hold every path in memory, so this comes before any diff of `trees`."""
    with PlumbingObjects(view) as objects:
        unfolding = _Unfolding(objects)
        head = view.resolve("HEAD", "tree")
        for tree in set(trees):
            size = unfolding.size(head, tree, 0)
            if size > min(_ALWAYS_ALLOWED + _REPEATS_ALLOWED * unfolding.distinct_size, _MOST):
                raise BadSeed("the seed's trees repeat each other to make a huge number of files")


class _Unfolding:
    """Reads each tree once, however often it is named."""

    def __init__(self, objects: PlumbingObjects) -> None:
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
        if depth > MAX_DEPTH:
            raise BadSeed(f"the seed has folders nested more than {MAX_DEPTH} deep")
        if (old, new) not in self._sizes:
            size, subtrees = self._read(new)
            before = dict(self._read(old)[1])
            below = (self.size(before.get(name), oid, depth + 1) for name, oid in subtrees)
            self._sizes[old, new] = size + sum(below)
        return self._sizes[old, new]

    def _read(self, oid: str | None) -> tuple[int, list[tuple[bytes, str]]]:
        if oid and oid not in self._trees:
            kind, size = self._objects.describe(oid) or (None, 0)
            content = self._objects.read(oid) if kind == "tree" and size <= _MOST else b""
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
