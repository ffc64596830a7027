"""The object store on git's plumbing, for repositories that libgit2 cannot open."""

import functools
import re
import stat
from collections.abc import Collection, Sequence
from pathlib import Path

from git_teleport.repo.checkout import Checkout
from git_teleport.repo.commits import AUTHOR, Person, format_commit
from git_teleport.repo.git import lines
from git_teleport.repo.loose import write_loose
from git_teleport.repo.objects import ObjectStore, RawEntry
from git_teleport.repo.reader import ObjectReader


class PlumbingObjects(ObjectStore):
    def __init__(self, checkout: Checkout) -> None:
        super().__init__(checkout)
        self._git = checkout.git
        self._own_reader = ObjectReader(checkout.git)

    @property
    def _reader(self) -> ObjectReader:
        return self.checkout.kept_reader or self._own_reader

    def describe(self, oid: str) -> tuple[str, int] | None:
        return (found.kind, found.size) if (found := self._reader.describe(oid)) else None

    def read(self, oid: str) -> bytes:
        return b"".join(self._reader.stream(oid))

    def entries(self, tree: str) -> list[RawEntry]:
        found = re.findall(rb"(?s)([0-7]+) ([^\0]+)\0(.{%d})" % self.oid_size, self.read(tree))
        return [(_canonical(mode), name, oid) for mode, name, oid in found]

    def write(self, kind: str, content: bytes) -> str:
        return write_loose(self.checkout, kind, content) or self._git.text(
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

    def merge_base(self, one: str, other: str) -> str | None:
        return self._git.text("merge-base", one, other, ok=(0, 1)) or None

    def refs(self, prefix: str) -> dict[str, str]:
        listing = self._git.text("for-each-ref", "--format=%(refname) %(objectname)", prefix)
        return dict(line.split(" ") for line in listing.split("\n") if line)

    def set_ref(self, name: str, oid: str) -> None:
        self._git.run("update-ref", "--no-deref", name, oid)

    def delete_ref(self, name: str) -> None:
        self._git.run("update-ref", "--no-deref", "-d", name)

    def close(self) -> None:
        self._own_reader.close()

    def _borrow_from(self, directory: Path) -> None:
        self._own_reader.close()
        self._own_reader = ObjectReader(self.checkout.git)


@functools.cache
def _canonical(mode: bytes) -> bytes:
    """As git and libgit2 read the modes that old programs wrote, such as 100664 or 040000."""
    number = int(mode, 8)
    if stat.S_ISREG(number):
        return b"100755" if number & 0o100 else b"100644"
    return b"%o" % stat.S_IFMT(number)
