"""The object store on git's plumbing, for repositories that libgit2 cannot open."""

import subprocess
from collections.abc import Collection, Iterable, Sequence

from git_teleport.repo.checkout import Checkout
from git_teleport.repo.git import Process, lines
from git_teleport.repo.objects import AUTHOR, MissingObject, ObjectStore


class PlumbingObjects(ObjectStore):
    def __init__(self, checkout: Checkout) -> None:
        super().__init__(checkout)
        self._git = checkout.git
        self._reader: Process | None = None

    def describe(self, oid: str) -> tuple[str, int] | None:
        return self._ask("info", oid)

    def read(self, oid: str) -> bytes:
        described = self._ask("contents", oid)
        if not described or not self._reader:
            raise MissingObject(oid)
        return self._reader.stdout.read(described[1] + 1)[:-1]

    def write(self, kind: str, content: bytes) -> str:
        return self._git.text(
            "hash-object", "-w", "--literally", "-t", kind, "--stdin", stdin=content
        )

    def write_commit(self, tree: str, parents: Sequence[str], message: str, time: int) -> str:
        person = f"{AUTHOR[0]} <{AUTHOR[1]}> {time} +0000"
        header = [f"tree {tree}", *(f"parent {oid}" for oid in parents)]
        header += [f"author {person}", f"committer {person}", ""]
        return self.write("commit", lines(header) + message.encode())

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
        if self._reader:
            self._reader.stop()
            self._reader = None

    def _ask(self, request: str, oid: str) -> tuple[str, int] | None:
        if not self._reader:
            self._reader = self._git.start("cat-file", "--batch-command", stdin=subprocess.PIPE)
        self._reader.stdin.write(f"{request} {oid}\n".encode())
        self._reader.stdin.flush()
        answer = self._reader.stdout.readline().split()
        if not answer:  # older gits die at an object that they are forbidden to fetch
            self.close()
        return (answer[1].decode(), int(answer[2])) if len(answer) == 3 else None
