"""The "carried" section of a session: ignored files that go beside its seed, and their names."""

import hashlib
from typing import NamedTuple

DIGEST_LENGTH = 16
_MOST_VERSIONS = 60
_MOST_BASES = 20


class CarriedFile(NamedTuple):
    # Its own, then those that it descends from. Each starts with the digest of its content.
    versions: tuple[str, ...]
    file_id: str = ""
    is_executable: bool = False
    # Of the recent versions, which are those that a merge can start from.
    parents: dict[str, tuple[str, ...]] = {}  # noqa: RUF012 (never mutated)

    @property
    def digest(self) -> str:
        return self.versions[0][:DIGEST_LENGTH]

    def descends_from(self, other: "CarriedFile") -> bool:
        return other.versions[0] in self.versions


class Carried(NamedTuple):
    # How often each name has been added or removed. So odd means carried, and more means later.
    names: dict[str, int]
    files: dict[str, CarriedFile]
    is_linked: bool = False  # it came from a linked work tree
    history_file_id: str = ""  # a zip of recent versions, for a machine that skipped them


def successor(digest: str, *parents: CarriedFile, is_executable: bool) -> CarriedFile:
    """Two machines that make the same edit, or the same merge, make the same version."""
    heads = sorted(each.versions[0] for each in parents)
    own = digest + hashlib.sha256(" ".join(heads).encode()).hexdigest()[:8]
    ages = sorted((age, name) for each in parents for age, name in enumerate(each.versions))
    versions = (*dict.fromkeys([own, *(name for _, name in ages)]),)
    known = {name: older for each in parents for name, older in each.parents.items()}
    known[own] = tuple(heads)
    recent = {name: known[name] for name in versions[:_MOST_BASES] if name in known}
    return CarriedFile(versions[:_MOST_VERSIONS], "", is_executable, recent)
