"""Room for large files on their way to or from a store."""

from contextlib import AbstractContextManager
from pathlib import Path

from git_teleport import disk


def root() -> Path:
    return disk.private_directory(disk.cache_home() / "transfers")


def folder() -> AbstractContextManager[Path]:
    for abandoned in filter(disk.is_abandoned, root().iterdir()):
        disk.remove(abandoned)
    return disk.scratch_directory(root())
