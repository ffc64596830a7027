"""The changed files that stay behind because of their names."""

import os
import stat
from collections.abc import Collection

from git_teleport.repo.checkout import Checkout
from git_teleport.repo.status import Change
from git_teleport.seed.capture import leaks
from git_teleport.seed.capture.hashing import hash_files, lstat
from git_teleport.seed.secrets import has_credential_name


def new_credentials(
    checkout: Checkout, changes: dict[bytes, Change], borrowed: Collection[str]
) -> set[bytes]:
    """Not deletions, renames, or files as some commit already has them."""
    named = {path: change for path, change in changes.items() if has_credential_name(path)}
    if not named:
        return set()
    edited = [
        path
        for path, change in named.items()
        if (change.untracked or change.work_mode) and os.access(checkout.path(path), os.R_OK)
        if (info := lstat(checkout, path)) and stat.S_ISREG(info.st_mode)
    ]
    on_disk = dict(zip(edited, hash_files(checkout.git, edited, write=False), strict=True))
    committed = {None, *(change.head.oid for change in changes.values() if change.head)}
    committed |= leaks.versions_in(checkout, borrowed, named)

    def versions(path: bytes, change: Change) -> set[str | None]:
        entries = (change.staged, *leaks.uncommitted_stages(change, borrowed))
        return {on_disk.get(path), *(entry.oid for entry in entries if entry)}

    return {path for path, change in named.items() if not versions(path, change) <= committed}
