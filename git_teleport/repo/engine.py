"""Choosing what reads and writes a repository's objects."""

import contextlib

from git_teleport.repo.checkout import Checkout
from git_teleport.repo.objects import ObjectStore
from git_teleport.repo.plumbing import PlumbingObjects


def open_objects(checkout: Checkout) -> ObjectStore:
    """libgit2 where it sees what git sees; git's plumbing for reftable, SHA-256 and grafts."""
    if (
        checkout.object_format == "sha1"
        and checkout.has_ref_files
        and not (checkout.common_dir / "info/grafts").exists()
    ):
        # A runner that was copied to an ssh host has only the standard library.
        with contextlib.suppress(ModuleNotFoundError):
            from git_teleport.repo.libgit2 import open_with_libgit2

            if objects := open_with_libgit2(checkout):
                return objects
    return PlumbingObjects(checkout)
