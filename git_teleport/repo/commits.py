"""Commit objects, as they are stored."""

import re
from collections.abc import Sequence
from typing import NamedTuple

_TRIMMED = "".join(map(chr, range(33))) + ",:;\"\\'"  # from the ends of a name, as git does


class Person(NamedTuple):
    name: str
    email: str

    def storable(self) -> "Person":
        """Without what a commit's header cannot hold. Ours stands in for an empty part."""
        name, email = (re.sub("[<>\n\0\ud800-\udfff]", "", part).strip(_TRIMMED) for part in self)
        return Person(name or AUTHOR.name, email or AUTHOR.email)


# Our commits name no person, so the same state gives the same ids everywhere.
AUTHOR = Person("git-teleport", "seed@git-teleport.invalid")


class Commit(NamedTuple):
    tree: str
    parents: list[str]
    time: int
    subject: bytes


def format_commit(
    tree: str, parents: Sequence[str], message: str, time: int, author: Person = AUTHOR
) -> bytes:
    """The commit that an ObjectStore's `write_commit` writes."""
    person = "{} <{}> {} +0000".format(*author.storable(), time)
    header = [f"tree {tree}", *(f"parent {oid}" for oid in parents)]
    header += [f"author {person}", f"committer {person}", "", ""]
    return "\n".join(header).encode() + message_bytes(message)


def reparented(content: bytes, tree: str, parent: str) -> bytes:
    """The same commit on another, less a signature that would no longer hold."""
    header, _, message = content.partition(b"\n\n")
    rest = re.sub(rb"(?m)^(tree|parent|gpgsig\S*|mergetag) .*\n( .*\n)*", b"", header + b"\n")
    return f"tree {tree}\nparent {parent}\n".encode() + rest + b"\n" + message


def message_bytes(message: str) -> bytes:
    return message.replace("\0", "").encode(errors="surrogateescape")


def parse_commit(content: bytes) -> Commit:
    header, _, message = content.partition(b"\n\n")
    ids = re.findall(rb"^(?:tree|parent) ([0-9a-f]+)$", header, re.M)
    time = re.search(rb"^committer .*> (\d{1,11}) ", header, re.M)
    tree, *parents = (oid.decode() for oid in ids)
    return Commit(tree, parents, int(time[1]) if time else 0, message.partition(b"\n")[0])
