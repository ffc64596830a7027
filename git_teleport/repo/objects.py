"""Reading and writing objects and refs, whichever engine can open the repository."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Sequence
from typing import Self

from git_teleport.repo.checkout import Checkout
from git_teleport.repo.commits import AUTHOR, Commit, Person, parse_commit
from git_teleport.repo.reader import MissingObject


class ObjectStore(ABC):
    def __init__(self, checkout: Checkout) -> None:
        self.checkout = checkout
        self.oid_size = len(checkout.empty_tree) // 2

    @abstractmethod
    def describe(self, oid: str) -> tuple[str, int] | None:
        """An object's kind and size, if it is here. Never fetches."""

    @abstractmethod
    def read(self, oid: str) -> bytes: ...

    @abstractmethod
    def write(self, kind: str, content: bytes) -> str: ...

    @abstractmethod
    def write_commit(
        self, tree: str, parents: Sequence[str], message: str, time: int, author: Person = AUTHOR
    ) -> str:
        """`author` is the committer too. Both engines give the same id."""

    @abstractmethod
    def commits(self, tips: Collection[str], hidden: Collection[str]) -> list[str]:
        """Those reachable from `tips` and not from `hidden`, parents first."""

    @abstractmethod
    def ref_names(self, prefix: str) -> Iterable[str]: ...

    @abstractmethod
    def set_ref(self, name: str, oid: str) -> None: ...

    @abstractmethod
    def delete_ref(self, name: str) -> None: ...

    @abstractmethod
    def close(self) -> None: ...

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
