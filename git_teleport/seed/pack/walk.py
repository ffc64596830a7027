"""Finding the objects that a commit or tree adds to those before it."""

from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

from git_teleport.repo.git import LARGE_BLOB
from git_teleport.repo.objects import ObjectStore, RawEntry
from git_teleport.repo.reader import MissingObject
from git_teleport.repo.trees import is_tree

_GITLINK = b"160000"


class Found(NamedTuple):
    paths: dict[str, bytes]  # of each object
    large: dict[str, bytes]  # of the large blobs among them


def is_large(described: tuple[str, int]) -> bool:
    return described[0] == "blob" and described[1] > LARGE_BLOB


class Walk:
    """Reads only the trees that differ, so its cost follows the change and not the repository.

    `has` tells which objects are already in the pack, with everything that they refer to.
    """

    def __init__(self, objects: ObjectStore, has: Callable[[str], bool], *, thin: bool) -> None:
        self._objects = objects
        self._has = has
        self._thin = thin
        self._seen: set[str] = set()
        self._found: dict[str, bytes] = {}
        self.forerunners: dict[str, str] = {}  # what each replaced, which the reader has by then
        self.unpacked_size = 0  # of all that was taken

    def __contains__(self, oid: str) -> bool:
        return oid in self._seen or self._has(oid)

    def take(self) -> Found:
        """What was found since the last call."""
        found = Found(self.discard(), {})
        for oid, path in found.paths.items():
            if described := self._objects.describe(oid):
                self.unpacked_size += described[1]
                if is_large(described):
                    found.large[oid] = path
        return found

    def discard(self) -> dict[str, bytes]:
        """For objects that are not going into the pack."""
        found, self._found = self._found, {}
        return found

    def add(self, oid: str, path: bytes = b"") -> bool:
        """Add one object, without what it refers to."""
        if oid in self:
            return False
        self._seen.add(oid)
        self._found[oid] = path
        return True

    def add_commits(self, commits: Iterable[str], shallow: Collection[str]) -> None:
        """Parents must come before their children."""
        trees: dict[str, str] = {}
        for oid in commits:
            commit = self._objects.commit(oid)
            trees[oid] = commit.tree
            if self.add(oid):
                parents = [] if oid in shallow else commit.parents
                bases = [
                    trees.get(parent) or self._objects.commit(parent).tree for parent in parents
                ]
                self.add_tree(commit.tree, bases)

    def add_tag(self, oid: str) -> None:
        """Add what a ref points at, unless it is a commit: those are walked as history."""
        kind = (self._objects.describe(oid) or (None,))[0]
        if kind is None:
            raise MissingObject(oid)
        if kind == "tree":
            self.add_tree(oid, [])
        elif kind != "commit" and self.add(oid) and kind == "tag":
            self.add_tag(self._objects.read(oid).split(maxsplit=2)[1].decode())

    def add_tree(self, tree: str, bases: Collection[str]) -> None:
        """Add what `tree` has and `bases` lack. The reader must have those, or get them first."""
        self._seen.update(bases)
        added: dict[str, bytes] = {}
        replaced: set[RawEntry] = set()
        forerunners = {tree: max(bases)} if bases else {}
        has_new_blobs = False
        pending = [(tree, set(bases), b"")]
        while pending:
            oid, older, path = pending.pop()
            if oid in added or oid in self:
                continue
            added[oid] = path
            entries = self._objects.entries(oid)
            before = {entry for base in older for entry in self._older(base)}
            gone = before.difference(entries)
            counterparts: dict[bytes, set[str]] = {}
            earlier = {name: old.hex() for mode, name, old in sorted(gone) if mode != _GITLINK}
            for mode, name, old in gone:
                if is_tree(mode):
                    counterparts.setdefault(name, set()).add(old.hex())
            for mode, name, new in (entry for entry in entries if entry not in before):
                inner = path + b"/" + name if path else name
                if name in earlier:
                    forerunners[new.hex()] = earlier[name]
                if is_tree(mode):
                    pending.append((new.hex(), counterparts.pop(name, set()), inner))
                elif mode != _GITLINK and new.hex() not in self:
                    added.setdefault(new.hex(), inner)
                    has_new_blobs = True
            replaced.update(e for e in gone if not is_tree(e[0]) or e[1] in counterparts)
        if self._thin and has_new_blobs:
            self._note_moved(replaced)
        # One that came back later might be made a delta of its own delta.
        self._seen.update(forerunners[oid] for oid in added.keys() & forerunners.keys())
        for oid, path in added.items():
            if self.add(oid, path) and oid in forerunners:
                self.forerunners[oid] = forerunners[oid]

    def _note_moved(self, entries: Iterable[RawEntry]) -> None:
        """What a rename took from one path need not be sent for another."""
        pending = list(entries)
        while pending:
            mode, _, oid = pending.pop()
            if mode != _GITLINK and oid.hex() not in self._seen:
                self._seen.add(oid.hex())
                if is_tree(mode):
                    pending += self._older(oid.hex())

    def _older(self, tree: str) -> list[RawEntry]:
        """A partial clone may lack the trees just outside a thin seed."""
        try:
            return self._objects.entries(tree)
        except MissingObject:
            return []
