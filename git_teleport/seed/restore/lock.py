"""Keeping git, and other runs of ours, from changing a checkout."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from git_teleport import disk
from git_teleport.errors import Refusal
from git_teleport.repo.checkout import Checkout
from git_teleport.seed.restore.scratch import QUARANTINE, clear_dead_folders

_SIGNATURE = b"git-teleport\n"


@contextlib.contextmanager
def exclusive(checkout: Checkout, note: str = "") -> Iterator[None]:
    """`note` is for whoever finds the lock after a kill."""
    lock = checkout.git_dir / "index.lock"
    with disk.locked(checkout.state / "lock"):
        _clear_dead_lock(lock)
        try:
            _create_signed(lock, checkout.state / "signature", _SIGNATURE + note.encode())
        except FileExistsError:
            raise Refusal(
                "locked",
                "another git command seems to be running in this checkout",
                hint=f"wait for it; if it crashed, delete '{lock}'",
            ) from None
        try:
            yield
        finally:
            lock.unlink(missing_ok=True)


def clear_after_kill(checkout: Checkout) -> str | None:
    """Returns the note on our lock, if one was left in git's way."""
    clear_dead_folders(checkout.objects_dir, QUARANTINE)
    if not (lock := checkout.git_dir / "index.lock").exists():
        return None
    with disk.locked(checkout.state / "lock"):
        return _clear_dead_lock(lock)


def is_signed(lock: Path) -> bool:
    """Whether an index.lock is ours, and not git's."""
    with open(lock, "rb") as file:
        return file.read(len(_SIGNATURE)) == _SIGNATURE


def _clear_dead_lock(lock: Path) -> str | None:
    """With our own lock held, an index.lock that we signed was left by a kill."""
    with contextlib.suppress(FileNotFoundError), open(lock, "rb") as file:
        if file.read(len(_SIGNATURE)) == _SIGNATURE:
            lock.unlink()
            return file.read().decode(errors="replace")
    return None


def _create_signed(lock: Path, draft: Path, content: bytes) -> None:
    """By a link where the disk has them, so that the lock is never there unsigned."""
    draft.unlink(missing_ok=True)
    draft.write_bytes(content)
    try:
        os.link(draft, lock)
    except OSError:
        with open(lock, "xb") as file:
            file.write(content)
