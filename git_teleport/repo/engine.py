"""Choosing what reads and writes a repository's objects."""

import functools
import importlib

from git_teleport.background import Background
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.objects import ObjectStore
from git_teleport.repo.plumbing import PlumbingObjects


def open_objects(checkout: Checkout) -> ObjectStore:
    """libgit2 where it sees what git sees; git's plumbing for reftable, SHA-256 and grafts."""
    if (
        checkout.object_format == "sha1"
        and checkout.has_ref_files
        and not (checkout.common_dir / "info/grafts").exists()
        and has_libgit2()
    ):
        from git_teleport.repo.libgit2 import open_with_libgit2

        if objects := open_with_libgit2(checkout):
            return objects
    return PlumbingObjects(checkout)


def load_meanwhile() -> None:
    """For a caller that is about to wait for the network, and will then need objects."""
    Background(1).start(has_libgit2)


@functools.cache
def has_libgit2() -> bool:
    """A runner that was copied to a host has only the standard library."""
    try:
        importlib.import_module("pygit2")
    except Exception:  # also its own GitError, on a machine with no CA certificates
        return False
    return True
