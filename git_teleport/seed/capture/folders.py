"""Searching a work tree for what git passes over in silence: pipes, sockets, closed folders."""

import contextlib
import os
import time
from collections.abc import Collection
from typing import NamedTuple

from git_teleport import disk
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.git import nul_terminated

_WORTH_REMEMBERING = 200  # folders
_SETTLED_AFTER = 3 * 10**9  # nanoseconds; a later change cannot then have the same time


class Oddities(NamedTuple):
    special: list[bytes]
    unreadable: list[bytes]


def find_oddities(checkout: Checkout, skipped: Collection[bytes]) -> Oddities:
    """In a large tree, a folder of only files and links is not read again until it changes."""
    top, cache = checkout.path(b""), checkout.state / "plain-folders"
    known, plain = set[bytes](), set[bytes]()
    with contextlib.suppress(OSError):
        known = set(cache.read_bytes().split(b"\0")[:-1])
    found, folders, settled = Oddities([], []), [b""], time.time_ns() - _SETTLED_AFTER
    while folders:
        folder = folders.pop()
        try:
            info = os.stat(top + folder)
            stamp = b"%d %d %d %s" % (info.st_ino, info.st_mtime_ns, info.st_ctime_ns, folder)
            others = [] if stamp in known else _neither_file_nor_link(top + folder)
        except OSError as error:
            found.unreadable.extend([folder] if isinstance(error, PermissionError) else [])
            continue
        if not others and info.st_ctime_ns < settled:
            plain.add(stamp)
        for entry in others:
            if (path := entry.path[len(top) :]) not in skipped and entry.name != b".git":
                (folders if entry.is_dir() else found.special).append(path)
    if len(plain - known) >= _WORTH_REMEMBERING:
        with contextlib.suppress(OSError):
            disk.write_file(cache, nul_terminated(plain), durable=False)
    return found


def _neither_file_nor_link(folder: bytes) -> list[os.DirEntry[bytes]]:
    with os.scandir(folder) as listing:
        return [e for e in listing if not (e.is_file(follow_symlinks=False) or e.is_symlink())]
