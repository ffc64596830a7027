"""Files that many jobs need, such as packs of refs. They cross to a host once."""

import contextlib
import os
import time
from collections.abc import Iterable
from pathlib import Path

from git_teleport import disk

_OFFERED_FOR, _KEPT_FOR = 14 * 86400, 60 * 86400  # after its last use; a job may long be queued
_MOST_OFFERED = 2000


class KeptFiles:
    def __init__(self, repository_folder: Path) -> None:
        self.path = repository_folder / "kept"

    def names(self) -> list[str]:
        """Of those that a new job may count on."""
        ages = self._ages()
        return sorted((n for n in ages if ages[n] < _OFFERED_FOR), key=ages.__getitem__)[
            :_MOST_OFFERED
        ]

    def add(self, name: str, chunks: Iterable[bytes]) -> None:
        path = disk.private_directory(self.path) / name
        with disk.replacing(path, mode=0o444, durable=False) as file:
            file.writelines(chunks)

    def use(self, names: Iterable[str], arrivals: Path) -> None:
        """For a job that is starting. It takes the files in the folder `arrivals`."""
        for path in arrivals.glob("file_*"):
            disk.move_file(path, disk.private_directory(self.path) / path.name)
        for name in names:
            with contextlib.suppress(FileNotFoundError):
                os.utime(self.path / name)
        for name, age in self._ages().items():
            if age > _KEPT_FOR:
                (self.path / name).unlink(missing_ok=True)

    def _ages(self) -> dict[str, float]:
        ages = {}
        for path in self.path.glob("file_*"):
            with contextlib.suppress(FileNotFoundError):
                ages[path.name] = time.time() - path.lstat().st_mtime
        return ages
