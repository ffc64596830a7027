"""The "carried" section of a session: ignored files that go beside its seed, and their names."""

import hashlib
from typing import NamedTuple

DIGEST_LENGTH = 24
_MOST_VERSIONS = 60


class CarriedFile(NamedTuple):
    # Its own, then those that it descends from. Each starts with the digest of its content.
    versions: tuple[str, ...]
    file_id: str = ""
    is_executable: bool = False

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


def successor(digest: str, *parents: CarriedFile, is_executable: bool) -> CarriedFile:
    """Two machines that make the same edit, or the same merge, make the same version."""
    heads = sorted(each.versions[0] for each in parents)
    own = digest + hashlib.sha256(" ".join(heads).encode()).hexdigest()[:8]
    ages = sorted((age, name) for each in parents for age, name in enumerate(each.versions))
    versions = (*dict.fromkeys([own, *(name for _, name in ages)]),)
    return CarriedFile(versions[:_MOST_VERSIONS], is_executable=is_executable)
