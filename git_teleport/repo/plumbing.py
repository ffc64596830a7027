"""The object store on git's plumbing, for repositories that libgit2 cannot open."""

from collections.abc import Collection, Iterable, Sequence

from git_teleport.repo.checkout import Checkout
from git_teleport.repo.commits import AUTHOR, Person, format_commit
from git_teleport.repo.git import lines
from git_teleport.repo.objects import ObjectStore
from git_teleport.repo.reader import ObjectReader


class PlumbingObjects(ObjectStore):
    def __init__(self, checkout: Checkout) -> None:
        super().__init__(checkout)
        self._git = checkout.git
        self._reader = ObjectReader(checkout.git)

    def describe(self, oid: str) -> tuple[str, int] | None:
        return (found.kind, found.size) if (found := self._reader.describe(oid)) else None

    def read(self, oid: str) -> bytes:
        return b"".join(self._reader.stream(oid))

    def write(self, kind: str, content: bytes) -> str:
        return self._git.text(
            "hash-object", "-w", "--literally", "-t", kind, "--stdin", stdin=content
        )

    def write_commit(
        self, tree: str, parents: Sequence[str], message: str, time: int, author: Person = AUTHOR
    ) -> str:
        return self.write("commit", format_commit(tree, parents, message, time, author))

    def commits(self, tips: Collection[str], hidden: Collection[str]) -> list[str]:
        if not tips:
            return []
        revisions = lines([*sorted(tips), *(f"^{oid}" for oid in hidden)])
        return self._git.text(
            "rev-list", "--topo-order", "--reverse", "--stdin", stdin=revisions
        ).split()

    def ref_names(self, prefix: str) -> Iterable[str]:
        return self._git.text("for-each-ref", "--format=%(refname)", prefix).split()

    def set_ref(self, name: str, oid: str) -> None:
        self._git.run("update-ref", "--no-deref", name, oid)

    def delete_ref(self, name: str) -> None:
        self._git.run("update-ref", "--no-deref", "-d", name)

    def close(self) -> None:
        self._reader.close()
