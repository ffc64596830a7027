"""Searching unfinished work for secrets that no commit has."""

from collections.abc import Iterable, Iterator, Mapping

from git_teleport import disk
from git_teleport.repo.git import stream_blob
from git_teleport.repo.objects import ObjectStore
from git_teleport.repo.status import Change
from git_teleport.repo.trees import GITLINK, Entry
from git_teleport.seed.secrets import LONGEST_SECRET, find_secrets
from git_teleport.text import printable

_BINARY_PROBE = 8000  # as in git: a NUL this early makes a file binary
_READ_WHOLE = 4 * disk.CHUNK_SIZE


def new_secrets(
    objects: ObjectStore,
    changes: Mapping[bytes, Change],
    work: Mapping[bytes, Entry | None],
    vouched: set[bytes],
    borrowed: Iterable[str],
) -> list[str]:
    """A "path:line: what" for each secret in the staged or working version of a changed file."""
    found: dict[tuple[bytes, bytes], str] = {}
    for path, change in changes.items():
        versions = [] if path in vouched else [work[path], change.staged]
        for oid in _blobs(version for version in versions if version != change.head):
            for secret, kind, line in _secrets_in(objects, oid):
                found.setdefault((path, secret), f"{printable(path)}:{line}: {kind}")
    if not found:
        return []
    # Moving a committed secret, or merging one in, adds nothing.
    committed = _blobs(e for change in changes.values() for e in (change.head, *change.stages))
    suspects = {path.decode(errors="surrogateescape") for path, _ in found if b"\n" not in path}
    names = (f"{commit}:{path}" for commit in borrowed for path in suspects)
    committed += objects.checkout.lookup(names).values()
    old = {s for oid in committed if objects.describe(oid) for s, _, _ in _secrets_in(objects, oid)}
    return [finding for (_, secret), finding in found.items() if secret not in old]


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


def _content(objects: ObjectStore, oid: str) -> Iterable[bytes]:
    is_small = objects.size(oid) <= _READ_WHOLE
    return [objects.read(oid)] if is_small else stream_blob(objects.checkout.git, oid)
