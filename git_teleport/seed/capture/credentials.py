"""The changed files that stay behind because of their names."""

import contextlib
import os
import stat
from collections.abc import Collection, Iterator

from git_teleport.repo.blobs import hash_files
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.engine import open_objects
from git_teleport.repo.objects import ObjectStore
from git_teleport.repo.status import Change
from git_teleport.seed.capture import leaks
from git_teleport.seed.capture.hashing import lstat
from git_teleport.seed.secrets.files import LARGEST_CREDENTIAL, credentials_in
from git_teleport.seed.secrets.names import has_credential_name


def new_credentials(
    checkout: Checkout, changes: dict[bytes, Change], borrowed: Collection[str]
) -> set[bytes]:
    """Not deletions, copies of committed files, or edits to them that add nothing secret."""
    named = {path: change for path, change in changes.items() if has_credential_name(path)}
    if not named:
        return set()
    edited = [
        path
        for path, change in named.items()
        if (change.untracked or change.work_mode) and os.access(checkout.path(path), os.R_OK)
        if (info := lstat(checkout, path)) and stat.S_ISREG(info.st_mode)
    ]
    on_disk = hash_files(checkout.git, edited, write=False)
    earlier = leaks.committed_versions(checkout, named, borrowed)
    renamed = {change.head.oid for change in changes.values() if change.head}

    def suspects(objects: ObjectStore) -> Iterator[tuple[bytes, str]]:
        for path, change in named.items():
            entries = (change.staged, *leaks.uncommitted_stages(change, borrowed))
            stored = {entry.oid for entry in entries if entry}
            for oid in {*stored, on_disk.get(path)}.difference(earlier[path], renamed):
                if oid and not (earlier[path] and _is_harmless(objects, path, oid, earlier[path])):
                    yield path, oid

    with open_objects(checkout) as objects:
        found = list(suspects(objects))
        has_twin = any(objects.describe(oid) for _, oid in found)
        copied = leaks.credential_blobs(objects, ["HEAD", *borrowed]) if has_twin else set()
    return {path for path, oid in found if oid not in copied}


def _is_harmless(objects: ObjectStore, path: bytes, oid: str, earlier: list[str]) -> bool:
    """An `oid` that is not stored is that of the file on disk, which must not be stored yet."""
    content = _small_blob(objects, oid)
    if not objects.describe(oid):
        with contextlib.suppress(OSError), open(objects.checkout.path(path), "rb") as file:
            content = file.read(LARGEST_CREDENTIAL + 1)
    if content is None:
        return False
    known = {
        leak.value
        for old in earlier
        for leak in credentials_in(path, _small_blob(objects, old) or b"")
    }
    return all(leak.value in known for leak in credentials_in(path, content))


def _small_blob(objects: ObjectStore, oid: str) -> bytes | None:
    described = objects.describe(oid)
    return objects.read(oid) if described and described[1] <= LARGEST_CREDENTIAL else None
