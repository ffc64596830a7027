"""Long lists of paths, each kept once. A mark holds only how its own differs from one of them."""

import hashlib
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from git_teleport import disk
from git_teleport.repo.git import nul_terminated

_MOST_DIFFERENCES = 200


class ListPart(NamedTuple):
    """A list, less some of its paths."""

    name: str
    dropped: tuple[bytes, ...] = ()


class PathLists:
    def __init__(self, directory: Path) -> None:
        self._directory = directory

    def read(self, part: ListPart) -> set[bytes]:
        content = (self._directory / part.name).read_bytes()
        if _name(content) != part.name:
            raise ValueError("a list of paths is damaged")
        return set(content.split(b"\0")[:-1]).difference(part.dropped)

    def shorten(
        self, paths: Collection[bytes], last: ListPart | None
    ) -> tuple[tuple[bytes, ...], ListPart | None]:
        """Some paths, and where the others are: in the `last` list, if that is close."""
        if len(paths) <= _MOST_DIFFERENCES:
            return (*paths,), None
        if last:
            listed, wanted = self.read(ListPart(last.name)), set(paths)
            if len(listed ^ wanted) <= _MOST_DIFFERENCES:
                return (*wanted - listed,), ListPart(last.name, (*listed - wanted,))
        content = nul_terminated(sorted(paths))
        disk.write_file(self._directory / _name(content), content, durable=False)
        return (), ListPart(_name(content))

    def keep_only(self, names: Collection[str]) -> None:
        for file in self._directory.glob("*"):
            if file.name not in names and disk.is_abandoned(file):  # a mark may be on its way
                file.unlink(missing_ok=True)


def _name(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]
