"""Reading and writing objects and refs, whichever engine can open the repository."""

import contextlib
import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple, Self

from git_teleport.errors import Failure
from git_teleport.repo.checkout import Checkout

# Our commits name no person, so the same state gives the same ids everywhere.
AUTHOR = ("git-teleport", "seed@git-teleport.invalid")


class Commit(NamedTuple):
    tree: str
    parents: list[str]
    time: int
    subject: bytes


class MissingObject(Failure):
    def __init__(self, oid: str) -> None:
        super().__init__(
            "damaged_repository",
            f"object {oid} is missing or unreadable",
            hint="run 'git fsck' to see what is damaged",
        )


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
    def write_commit(self, tree: str, parents: Sequence[str], message: str, time: int) -> str: ...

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


def parse_commit(content: bytes) -> Commit:
    header, _, message = content.partition(b"\n\n")
    ids = re.findall(rb"^(?:tree|parent) ([0-9a-f]+)$", header, re.M)
    time = re.search(rb"^committer .*> (\d{1,11}) ", header, re.M)
    tree, *parents = (oid.decode() for oid in ids)
    return Commit(tree, parents, int(time[1]) if time else 0, message.partition(b"\n")[0])


def open_objects(checkout: Checkout) -> ObjectStore:
    """libgit2 where it sees what git sees; git's plumbing for reftable, SHA-256 and grafts."""
    if (
        checkout.object_format == "sha1"
        and checkout.has_ref_files
        and not (checkout.common_dir / "info/grafts").exists()
    ):
        # A runner that was copied to an ssh host has only the standard library.
        with contextlib.suppress(ModuleNotFoundError):
            from git_teleport.repo.libgit2 import open_with_libgit2

            if objects := open_with_libgit2(checkout):
                return objects
    from git_teleport.repo.plumbing import PlumbingObjects

    return PlumbingObjects(checkout)
