"""What may lie in a work tree and is never work: git directories, and our own data."""

import contextlib
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from git_teleport import caller, disk
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.status import Change, GitStatus
from git_teleport.repo.trees import parents_of

GIT_DIRECTORY = "a git directory"
OWN_DATA = "git-teleport's own data"
BLOB_STORE_MARK = b"This marks the blob store of a git-teleport hub.\n"

_ONLY_UNTRACKED = Change(untracked=True)
_VARIABLES = ("GIT_TELEPORT_KEY_FILE", "GIT_TELEPORT_CHECKOUTS")
_BLOB_NAME = re.compile(rb"(.+)/[0-9a-f]{2}/[0-9a-f]{30}", re.S)
# What a store or a hub adds to its folder, for when the project tracks files there too.
_STORE_ENTRIES = (b"format", b"files", b"holds", b"sessions", b"events", b"index", b"replicas")
_HUB_ENTRIES = (b"hub.sqlite", b"hub.sqlite-wal", b"hub.sqlite-shm", b"blobs", b"tmp")


def find(
    checkout: Checkout, changes: Mapping[bytes, Change], outputs: Iterable[Path] = ()
) -> dict[bytes, str]:
    """The files and folders that hold some of `changes`, with the reason for each.

    Those of other repositories, stores and hubs are known by their contents, and count only
    where the project does not track them: a test fixture is work like any other.
    """
    if not changes:
        return {}
    folders = {folder for path in changes for folder in parents_of(path)}
    found = dict(_known(checkout, outputs))
    untracked = [path for path, change in changes.items() if change.untracked]
    recognised = dict(_recognised(checkout, untracked))
    if recognised:
        listing = checkout.git.run("ls-files", "-z", "--", *(b":(literal)" + p for p in recognised))
        tracked = {each for path in listing.split(b"\0") for each in (path, *parents_of(path))}
        found = {path: why for path, why in recognised.items() if path not in tracked} | found
    return {
        path: why
        for path, why in found.items()
        if (path in folders or path in changes) and found.keys().isdisjoint(parents_of(path))
    }


def outside(changes: Mapping[bytes, Change], limits: Mapping[bytes, str]) -> dict[bytes, Change]:
    return {
        path: change
        for path, change in changes.items()
        if not limits or limits.keys().isdisjoint((path, *parents_of(path)))
    }


def as_ignored(checkout: Checkout, status: GitStatus) -> GitStatus:
    """For whoever writes to the work tree, and must leave these alone."""
    untracked = {path: each for path, each in status.changes.items() if each == _ONLY_UNTRACKED}
    found = find(checkout, untracked)
    inside = untracked.keys() - outside(untracked, found)
    changes = {path: change for path, change in status.changes.items() if path not in inside}
    return status._replace(changes=changes, ignored=status.ignored | found.keys())


def _known(checkout: Checkout, outputs: Iterable[Path]) -> Iterator[tuple[bytes, str]]:
    named = [*map(caller.environ().get, _VARIABLES), checkout.config.get("teleport.keyFile")]
    own: list[str | Path] = [*outputs, disk.data_home(), disk.cache_home(), *filter(None, named)]
    reasons = {caller.path(path): OWN_DATA for path in own}
    reasons |= dict.fromkeys((checkout.git_dir, checkout.common_dir), GIT_DIRECTORY)
    for path, reason in reasons.items():
        if checkout.top in (real := Path(os.path.realpath(path))).parents:
            yield os.fsencode(real.relative_to(checkout.top)), reason


def _recognised(checkout: Checkout, untracked: list[bytes]) -> Iterator[tuple[bytes, str]]:
    def has(folder: bytes, *names: bytes) -> bool:
        return all(os.path.lexists(checkout.path(os.path.join(folder, name))) for name in names)

    def starts(path: bytes, pattern: bytes) -> bool:
        with contextlib.suppress(OSError):
            if os.path.isfile(checkout.path(path)):
                with open(checkout.path(path), "rb") as file:
                    return bool(re.match(pattern, file.read(256)))
        return False

    for folder in {each for path in untracked for each in (*parents_of(path), b"")}:
        entries: tuple[bytes, ...] = ()
        has_head = folder and starts(folder + b"/HEAD", rb"ref: *refs/|[0-9a-f]{40}")
        if has_head and (has(folder, b"objects", b"refs") or has(folder, b"commondir")):
            yield folder, GIT_DIRECTORY
        if starts(os.path.join(folder, b"format"), rb"\d+\s*\Z") and has(folder, b"holds"):
            entries += _STORE_ENTRIES
        if has(folder, b"hub.sqlite"):
            entries += _HUB_ENTRIES
        if entries and folder:
            yield folder, OWN_DATA
        yield from ((os.path.join(folder, name), OWN_DATA) for name in entries)
    for path in untracked:
        if (match := _BLOB_NAME.fullmatch(path)) and starts(path, re.escape(BLOB_STORE_MARK)):
            yield match[1], OWN_DATA
