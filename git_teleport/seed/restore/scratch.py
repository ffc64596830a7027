"""Temporary folders that a later run can tell were left by a kill."""

import contextlib
import fcntl
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

STAGING = ".tmp-teleport-"
QUARANTINE = "tmp_objdir-teleport-"  # git gc deletes old tmp_* too


@contextlib.contextmanager
def scratch_folder(parent: Path, prefix: str = STAGING, mode: int = 0o700) -> Iterator[Path]:
    """Locked for as long as it is in use. It may be renamed away."""
    clear_dead_folders(parent, prefix)
    while True:
        (path := parent / f"{prefix}{os.urandom(8).hex()}").mkdir(mode)
        with _locked(path, fcntl.LOCK_EX):
            if not path.exists():  # another run cleared it before we had the lock
                continue
            try:
                yield path
            finally:
                shutil.rmtree(path, ignore_errors=True)
            return


def clear_dead_folders(parent: Path, prefix: str = STAGING) -> None:
    for path in dead_folders(parent, prefix):
        shutil.rmtree(path, ignore_errors=True)


def dead_folders(parent: Path, prefix: str = STAGING) -> Iterator[Path]:
    """Each is locked until the next is asked for."""
    for path in list(parent.glob(prefix + "[0-9a-f]" * 16)):
        with _locked(path, fcntl.LOCK_EX | fcntl.LOCK_NB) as is_dead:
            if is_dead:
                yield path


@contextlib.contextmanager
def _locked(folder: Path, how: int) -> Iterator[bool]:
    """Some network disks cannot lock a folder. Nothing is cleared there."""
    with contextlib.ExitStack() as stack:
        try:
            descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            stack.callback(os.close, descriptor)
            fcntl.flock(descriptor, how)
        except OSError:
            has_lock = False
        else:
            has_lock = True
        yield has_lock
