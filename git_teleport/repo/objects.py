"""Reading and writing objects and refs, whichever engine can open the repository."""

import contextlib
import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Self

from git_teleport.repo.bulk import WORTH_A_PACK, write_objects
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.commits import AUTHOR, Commit, Person, parse_commit
from git_teleport.repo.held import HeldObjects
from git_teleport.repo.reader import MissingObject

# A tree entry's mode in octal, its name and its binary id. Names need not be UTF-8, which pygit2's
# own tree builder insists on.
RawEntry = tuple[bytes, bytes, bytes]


class ObjectStore(ABC):
    """A tentative store keeps files' content out of the repository until `keep` is called.

    Until then, only git that is run through this store's `checkout` can read it.
    """

    def __init__(self, checkout: Checkout) -> None:
        self.checkout = checkout
        self.oid_size = len(checkout.empty_tree) // 2
        self.is_tentative = False
        self._held: HeldObjects | None = None
        self._is_postponing = False

    @abstractmethod
    def describe(self, oid: str) -> tuple[str, int] | None:
        """An object's kind and size, if it is here. Never fetches."""

    def among(self, kind: str, names: Iterable[str]) -> tuple[str, ...]:
        """Of what another machine has named, the ids of objects of that kind which are here."""
        shape = re.compile(f"[0-9a-f]{{{len(self.checkout.empty_tree)}}}")
        oids = filter(shape.fullmatch, names)
        return tuple(oid for oid in oids if (found := self.describe(oid)) and found[0] == kind)

    @abstractmethod
    def read(self, oid: str) -> bytes: ...

    @abstractmethod
    def entries(self, tree: str) -> list[RawEntry]: ...

    @abstractmethod
    def write(self, kind: str, content: bytes) -> str: ...

    def write_trees(self, trees: Mapping[str, bytes]) -> None:
        """By their ids."""
        if len(trees) >= WORTH_A_PACK:
            new = (content for oid, content in trees.items() if not self.describe(oid))
            write_objects(self.checkout, self.checkout.git, "tree", new)
        else:
            for content in trees.values():
                self.write("tree", content)

    @abstractmethod
    def write_commit(
        self, tree: str, parents: Sequence[str], message: str, time: int, author: Person = AUTHOR
    ) -> str:
        """`author` is the committer too. Both engines give the same id."""

    @abstractmethod
    def commits(self, tips: Collection[str], hidden: Collection[str]) -> list[str]:
        """Those reachable from `tips` and not from `hidden`, parents first."""

    @abstractmethod
    def merge_base(self, one: str, other: str) -> str | None: ...

    @abstractmethod
    def refs(self, prefix: str) -> dict[str, str]: ...

    @abstractmethod
    def set_ref(self, name: str, oid: str) -> None: ...

    @abstractmethod
    def delete_ref(self, name: str) -> None: ...

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _borrow_from(self, directory: Path) -> None: ...

    def held(self) -> HeldObjects:
        if not self._held:
            self._held = HeldObjects(self.checkout)
            self.checkout = self._held.view
            self._borrow_from(self._held.directory)
        return self._held

    def keep(self) -> bool:
        """False if that has been postponed."""
        if self._held and not self._is_postponing:
            self._held.admit()
        return not (self._held and self._is_postponing)

    @contextlib.contextmanager
    def postponing(self) -> Iterator[None]:
        """For a caller that may yet be refused, after a seed has been built."""
        self._is_postponing = True
        try:
            yield
        finally:
            self._is_postponing = False

    def size(self, oid: str) -> int:
        if described := self.describe(oid):
            return described[1]
        raise MissingObject(oid)

    def commit(self, oid: str) -> Commit:
        return parse_commit(self.read(oid))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
