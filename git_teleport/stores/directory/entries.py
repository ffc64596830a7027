"""Names in a folder that others are changing too."""

import contextlib
import os
from pathlib import Path

from git_teleport import disk


def names(folder: Path) -> list[str]:
    try:
        return [name for name in os.listdir(folder) if not name.startswith(".")]
    except (FileNotFoundError, NotADirectoryError):
        return []


def touch(path: Path) -> None:
    for _ in range(10):
        # Someone may be removing the folder, having found it empty.
        with contextlib.suppress(FileNotFoundError, FileExistsError):
            disk.private_directory(path.parent)
            return path.touch(mode=0o600)
    return path.touch(mode=0o600)
