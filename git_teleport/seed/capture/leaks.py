"""Searching unfinished work for secrets that no commit has."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping

from git_teleport import disk
from git_teleport.errors import Finding
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.objects import ObjectStore
from git_teleport.repo.reader import stream_blob
from git_teleport.repo.status import Change
from git_teleport.repo.trees import GITLINK, Entry
from git_teleport.seed import lfs
from git_teleport.seed.secrets import LONGEST_SECRET, find_secrets

_BINARY_PROBE = 8000  # as in git: a NUL this early makes a file binary
_READ_WHOLE = 4 * disk.CHUNK_SIZE


def new_secrets(
    objects: ObjectStore,
    changes: Mapping[bytes, Change],
    work: Mapping[bytes, Entry | None],
    vouched: Collection[bytes],
    borrowed: Collection[str],
) -> list[Finding]:
    """Each secret in any version of a changed file.

    `borrowed` are the commits that a paused operation takes its content from.
    """
    found: dict[tuple[bytes, bytes], Finding] = {}
    for path, change in changes.items():
        versions = [work.get(path), change.staged, *uncommitted_stages(change, borrowed)]
        for oid in _blobs(v for v in versions if v != change.head and path not in vouched):
            for secret, kind, line in _secrets_in(objects, oid):
                found.setdefault((path, secret), Finding(path, kind, line))
    if not found:
        return []
    # Moving a committed secret, or merging one in, adds nothing.
    committed = {*_blobs(change.head for change in changes.values())}
    if borrowed:
        committed.update(_blobs(stage for change in changes.values() for stage in change.stages))
        committed |= versions_in(objects.checkout, borrowed, {path for path, _ in found})
    old = {s for oid in committed if objects.describe(oid) for s, _, _ in _secrets_in(objects, oid)}
    return [finding for (_, secret), finding in found.items() if secret not in old]


def uncommitted_stages(change: Change, borrowed: Collection[str]) -> tuple[Entry | None, ...]:
    """A conflict with no operation behind it is with a stash or a patch, which no commit has."""
    return () if borrowed else change.stages[2:]


def versions_in(checkout: Checkout, commits: Iterable[str], paths: Collection[bytes]) -> set[str]:
    names = [os.fsdecode(path) for path in paths if b"\n" not in path]
    return set(checkout.lookup(f"{commit}:{name}" for commit in commits for name in names).values())


def _blobs(entries: Iterable[Entry | None]) -> list[str]:
    return list(dict.fromkeys(entry.oid for entry in entries if entry and entry.mode != GITLINK))


def _secrets_in(objects: ObjectStore, oid: str) -> Iterator[tuple[bytes, str, int]]:
    window, first_line = b"", 1
    for chunk in _content(objects, oid):
        if not window and b"\0" in chunk[:_BINARY_PROBE]:
            return
        passed = max(0, len(window) - LONGEST_SECRET)  # the rest may start a secret
        first_line += window.count(b"\n", 0, passed)
        window = window[passed:] + chunk
        line, position = first_line, 0
        for secret in sorted(find_secrets(window), key=lambda secret: secret.start):
            line += window.count(b"\n", position, secret.start)
            position = secret.start
            yield b"".join(window[secret.start : secret.end].split()), secret.kind, line


def _content(objects: ObjectStore, oid: str) -> Iterator[bytes]:
    if objects.size(oid) > _READ_WHOLE:
        yield from stream_blob(objects.checkout.git, oid)
    elif stored := lfs.object_behind(objects.checkout, content := objects.read(oid)):
        with open(stored, "rb") as file:
            yield from disk.read_chunks(file)
    else:
        yield content
