"""The object store on libgit2."""

import contextlib
import os
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import pygit2
from pygit2.enums import ObjectType, RepositoryOpenFlag, SortMode

from git_teleport.errors import Failure
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.commits import AUTHOR, Person, message_bytes
from git_teleport.repo.objects import ObjectStore, RawEntry
from git_teleport.repo.reader import MissingObject


class Libgit2Objects(ObjectStore):
    def __init__(self, checkout: Checkout, repository: pygit2.Repository) -> None:
        super().__init__(checkout)
        self._repository = repository
        self._odb = repository.odb

    def describe(self, oid: str) -> tuple[str, int] | None:
        try:
            kind, size = self._odb.read_header(oid)
        except (KeyError, pygit2.GitError):
            return None
        return ObjectType(kind).name.lower(), size

    def read(self, oid: str) -> bytes:
        try:
            return self._odb.read(oid)[1]
        except (KeyError, OSError, pygit2.GitError):
            if oid == self.checkout.empty_tree:  # which every repository has without storing it
                return b""
            raise MissingObject(oid) from None

    def entries(self, tree: str) -> list[RawEntry]:
        try:
            found = self._repository[tree].peel(pygit2.Tree)
        except (KeyError, ValueError, OSError, pygit2.GitError):
            raise MissingObject(tree) from None
        return [(b"%o" % each.filemode, each.raw_name or b"", each.id.raw) for each in found]

    def write(self, kind: str, content: bytes) -> str:
        with _reporting("write an object"):
            return str(self._odb.write(ObjectType[kind.upper()], content))

    def write_commit(
        self, tree: str, parents: Sequence[str], message: str, time: int, author: Person = AUTHOR
    ) -> str:
        person, text = pygit2.Signature(*author.storable(), time, 0), message_bytes(message)
        with _reporting("write a commit"):
            return str(self._repository.create_commit(None, person, person, text, tree, [*parents]))

    def commits(self, tips: Collection[str], hidden: Collection[str]) -> list[str]:
        wanted = set(tips).difference(hidden)
        if not wanted:
            return []
        with _reporting("walk the history"):
            starts = [self._repository[oid].peel(pygit2.Commit) for oid in {*wanted, *hidden}]
            walker = self._repository.walk(None, SortMode.TOPOLOGICAL | SortMode.REVERSE)
            # Given its starts out of order, libgit2 walks to the root before it sees the end.
            for start in sorted(starts, key=lambda commit: (commit.commit_time, commit.id)):
                (walker.push if str(start.id) in wanted else walker.hide)(start.id)
            return [str(commit.id) for commit in walker]

    def merge_base(self, one: str, other: str) -> str | None:
        with _reporting("walk the history"):
            found = self._repository.merge_base(one, other)
        return None if found is None else str(found)

    def refs(self, prefix: str) -> dict[str, str]:
        with _reporting("read the refs"):
            wanted = sorted(name for name in self._names_near(prefix) if name.startswith(prefix))
            return {name: str(self._repository.references[name].target) for name in wanted}

    def set_ref(self, name: str, oid: str) -> None:
        with _reporting(f"set {name}"):
            self._repository.references.create(name, oid, force=True)

    def delete_ref(self, name: str) -> None:
        with _reporting(f"delete {name}"):
            if name in self._repository.references:
                self._repository.references.delete(name)

    def close(self) -> None:
        self._repository.free()

    def _names_near(self, prefix: str) -> Iterator[str]:
        """libgit2 can only list them all, and opens each file to do so."""
        common = self.checkout.common_dir
        with contextlib.suppress(FileNotFoundError):
            if os.fsencode(prefix) in (common / "packed-refs").read_bytes():
                return map(os.fsdecode, self._repository.raw_listall_references())
        files = (path for path in (common / prefix).rglob("*") if path.is_file())
        names = (str(path.relative_to(common)) for path in files if path.suffix != ".lock")
        return filter(self._is_ref, names)

    def _is_ref(self, name: str) -> bool:
        with contextlib.suppress(pygit2.GitError, ValueError):  # a kill may have left it empty
            return name in self._repository.references
        return False

    def _borrow_from(self, directory: Path) -> None:
        self._odb.add_disk_alternate(str(directory))


def open_with_libgit2(checkout: Checkout) -> Libgit2Objects | None:
    """None if the repository uses an extension that libgit2 does not know."""
    flags = RepositoryOpenFlag.NO_SEARCH | RepositoryOpenFlag.BARE
    try:
        return Libgit2Objects(checkout, pygit2.Repository(str(checkout.common_dir), flags))
    except (pygit2.GitError, OSError, ValueError, KeyError):
        return None


@contextlib.contextmanager
def _reporting(action: str) -> Iterator[None]:
    try:
        yield
    except (pygit2.GitError, OSError, KeyError, ValueError) as error:
        raise Failure(
            "disk_full" if "No space left" in str(error) else "git_failed",
            f"cannot {action}: {error}",
            hint="check that the repository is writable and has room, then run 'git fsck'",
        ) from error
