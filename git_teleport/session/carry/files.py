"""The carried files as the work tree has them."""

import hashlib
import os
import stat
from pathlib import Path

from git_teleport.model.carried import DIGEST_LENGTH
from git_teleport.repo.checkout import Checkout
from git_teleport.session.carry.names import carried_names


def carried_paths(checkout: Checkout) -> list[bytes]:
    return [path for path in named_paths(checkout) if is_regular(checkout.path(path))]


def named_paths(checkout: Checkout) -> list[bytes]:
    """What git ignores, and the user has named."""
    if not (names := carried_names(checkout.config)) or checkout.is_bare:
        return []
    pathspecs = (f":(glob){name}" for name in names)
    listing = checkout.git.run("ls-files", "-zoi", "--exclude-standard", "--", *pathspecs)
    return listing.split(b"\0")[:-1]


def is_regular(path: bytes | Path) -> bool:
    return os.path.isfile(path) and not os.path.islink(path)


def is_executable(path: Path) -> bool:
    return bool(path.stat().st_mode & stat.S_IXUSR)


def digest_of(path: Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:DIGEST_LENGTH]
