"""Room for large files on their way to or from a store. Not /tmp, which is often memory."""

import contextlib
import shutil
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from git_teleport import disk

_ABANDONED_AFTER = 24 * 3600


def root() -> Path:
    return disk.private_directory(disk.cache_home() / "transfers")


@contextlib.contextmanager
def folder() -> Iterator[Path]:
    for other in root().iterdir():
        with contextlib.suppress(FileNotFoundError):
            if time.time() - other.stat().st_mtime > _ABANDONED_AFTER:  # left by a kill
                shutil.rmtree(other, ignore_errors=True)
    with tempfile.TemporaryDirectory(dir=root(), ignore_cleanup_errors=True) as path:
        yield Path(path)
