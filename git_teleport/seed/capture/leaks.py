"""Searching new versions of files for secrets that the commits before them lack."""

import contextlib
import functools
import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from git_teleport import disk
from git_teleport.errors import Finding
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.git import GitFailed
from git_teleport.repo.objects import ObjectStore
from git_teleport.repo.reader import stream_blob
from git_teleport.repo.status import Change
from git_teleport.repo.trees import FILE, GITLINK, SYMLINK, Entry, files_of
from git_teleport.seed import lfs
from git_teleport.seed.secrets import has_credential_name
from git_teleport.seed.secrets.files import CREDENTIAL, Leak, credentials_in, leaks_in

_READ_WHOLE = 4 * disk.CHUNK_SIZE
_MARGIN = 1 << 13  # around an edit, for the rest of a private key that it touches
_BLOBS_REMEMBERED = 1 << 14


class Version(NamedTuple):
    path: bytes
    entry: Entry
    earlier: Sequence[str]  # the blobs that it replaces


class BlobSearch:
    def __init__(self, objects: ObjectStore) -> None:
        self._objects = objects
        self._leaks = functools.lru_cache(_BLOBS_REMEMBERED)(self._read_leaks)

    def new_leaks(self, versions: Iterable[Version], bases: Sequence[str]) -> list[Finding]:
        """Moving or copying a secret that one of the `bases` commits holds adds nothing."""
        found: dict[tuple[bytes, bytes], Leak] = {}
        origins: set[str] = set()
        twins = functools.cache(lambda: credential_blobs(self._objects, bases))
        for path, entry, earlier in versions:
            name = path if entry.mode != SYMLINK and has_credential_name(path) else None
            if entry.mode == GITLINK or (not name and self._is_clean_edit(entry.oid, earlier)):
                continue
            if leaks := self._leaks(entry.oid, name):
                old = {leak.value for oid in earlier for leak in self._leaks(oid, name)}
                new = [leak for leak in leaks if leak.value not in old]
                if name and new and entry.oid not in twins():
                    found.setdefault((path, b""), new[0])
                elif new and not name:
                    origins.add(entry.oid)
                    for leak in new:
                        found.setdefault((path, leak.value), leak)
        known = self._committed({value for _, value in found if value}, origins, bases)
        return [
            Finding(path, leak.reason, leak.line)
            for (path, value), leak in found.items()
            if value not in known
        ]

    def _is_clean_edit(self, oid: str, earlier: Sequence[str]) -> bool:
        """A large file with a long history must cost little more than its edits."""
        for each in (oid, *earlier[:1]):
            described = self._objects.describe(each) if earlier else None
            if not (described and 4 * _MARGIN < described[1] <= _READ_WHOLE):
                return False
        new, old = self._objects.read(oid), self._objects.read(earlier[0])
        return b"\0" not in new and b"\0" not in old and not any(leaks_in([_edited_part(new, old)]))

    def _committed(self, values: set[bytes], blobs: set[str], bases: Sequence[str]) -> set[bytes]:
        """Git narrows the search. Copies that it cannot read as text are known by their ids."""
        known: set[bytes] = set()
        git = self._objects.checkout.git
        needles = b"\n".join(max(value.split(), key=len) for value in values)
        for base in bases if values else ():
            holders: set[bytes] = set()
            with contextlib.suppress(GitFailed):  # a partial clone may lack some of the files
                options = ("-Flz", "--no-color", "--no-recurse-submodules", "-f", "-")
                listing = git.run("grep", *options, base, "--", stdin=needles, ok=(0, 1))
                holders = {name.partition(b":")[2] for name in listing.split(b"\0")}
            for path, oid in files_of(git, base):
                if path in holders or oid in blobs:
                    known.update(leak.value for leak in self._leaks(oid, None))
        return known

    def _read_leaks(self, oid: str, credential_name: bytes | None) -> list[Leak]:
        if not (described := self._objects.describe(oid)) or described[0] != "blob":
            return []
        if not credential_name:
            return list(leaks_in(self._content(oid, described[1])))
        if described[1] > _READ_WHOLE:
            return [Leak(oid.encode(), CREDENTIAL)]
        return credentials_in(credential_name, self._objects.read(oid))

    def _content(self, oid: str, size: int) -> Iterator[bytes]:
        checkout = self._objects.checkout
        if size > _READ_WHOLE:
            yield from stream_blob(checkout.git, oid)
        elif stored := lfs.object_behind(checkout, content := self._objects.read(oid)):
            with open(stored, "rb") as file:
                yield from disk.read_chunks(file)
        else:
            yield content


def new_secrets(
    objects: ObjectStore,
    changes: Mapping[bytes, Change],
    work: Mapping[bytes, Entry | None],
    vouched: Collection[bytes],
    borrowed: Sequence[str],
) -> list[Finding]:
    """Each secret in any version of a changed file.

    `borrowed` are the commits that a paused operation takes its content from.
    """
    earlier = committed_versions(objects.checkout, changes, borrowed)
    renamed = {change.head.oid for change in changes.values() if change.head}
    versions = (
        Version(path, entry, earlier[path])
        for path, change in changes.items()
        if path not in vouched
        for entry in (work.get(path), change.staged, *uncommitted_stages(change, borrowed))
        if entry and entry.oid not in renamed and entry.oid not in earlier[path]
    )
    return BlobSearch(objects).new_leaks(versions, ["HEAD", *borrowed])


def secrets_in_texts(
    objects: ObjectStore, texts: Mapping[str, bytes], borrowed: Sequence[str]
) -> list[Finding]:
    """`texts` are by their paths in the git directory."""
    versions = (
        Version(os.fsencode(f".git/{name}"), Entry(FILE, objects.write("blob", text)), ())
        for name, text in texts.items()
    )
    return BlobSearch(objects).new_leaks(versions, ["HEAD", *borrowed])


def uncommitted_stages(change: Change, borrowed: Collection[str]) -> tuple[Entry | None, ...]:
    """A conflict with no operation behind it is with a stash or a patch, which no commit has."""
    return () if borrowed else change.stages[2:]


def committed_versions(
    checkout: Checkout, changes: Mapping[bytes, Change], borrowed: Collection[str]
) -> dict[bytes, list[str]]:
    """The blobs that HEAD and the `borrowed` commits have for each path."""
    found = {}
    for path, change in changes.items():
        entries = (change.head, *(change.stages if borrowed else ()))
        found[path] = [entry.oid for entry in entries if entry]
    named = [path for path in changes if b"\n" not in path and has_credential_name(path)]
    paths = {f"{commit}:{os.fsdecode(path)}": path for commit in borrowed for path in named}
    for name, oid in checkout.lookup(paths).items():
        found[paths[name]].append(oid)
    return found


def credential_blobs(objects: ObjectStore, commits: Iterable[str]) -> set[str]:
    """What the commits hold under a credential's name."""
    files = (file for commit in commits for file in files_of(objects.checkout.git, commit))
    return {oid for path, oid in files if has_credential_name(path)}


def _edited_part(new: bytes, old: bytes) -> bytes:
    start, end, shift = 0, len(new), len(old) - len(new)
    while start < end and new[start : start + _MARGIN] == old[start : start + _MARGIN]:
        start += _MARGIN
    while end - _MARGIN >= start + max(0, -shift) and old.endswith(
        new[end - _MARGIN : end], 0, end + shift
    ):
        end -= _MARGIN
    return new[max(0, start - _MARGIN) : end + _MARGIN]
