"""The store's folder as this machine has it, which may lag behind others' or not be mounted."""

import contextlib
import errno
import functools
import hashlib
import os
import shlex
from collections.abc import Iterator
from pathlib import Path

from git_teleport import disk, notices
from git_teleport.errors import Failure

FORMAT = b"1\n"


def is_store(root: Path) -> bool:
    return (root / "format").exists()


class Replica:
    def __init__(self, root: Path, *, is_configured: bool) -> None:
        self.root = root
        self._is_configured = is_configured
        self._is_default = root.parent == disk.data_home()
        # Outside the store, so that it outlasts a mount.
        self._receipt = disk.data_home() / "replicas" / _digest(os.path.abspath(root))
        with contextlib.suppress(FileNotFoundError):
            if (root / "format").read_bytes().strip() != FORMAT.strip():
                raise Failure(
                    "unsupported_format",
                    f"the store '{root}' has a format that this version does not know",
                    hint="upgrade git-teleport",
                )
            self._remember()

    @functools.cached_property
    def id(self) -> str:
        """Not in a file's content, which a copied or restored home directory would share."""
        try:
            receipt = self._receipt.stat()
        except OSError:  # a stranger to its own files loses none
            return os.urandom(8).hex()
        return _digest(f"{self._receipt} {receipt.st_ino} {receipt.st_ctime_ns}")

    @property
    def exists(self) -> bool:
        return is_store(self.root)

    def check_mounted(self) -> None:
        """Fail if it should be there, and is not. Before its first use, it need not be."""
        # Asked first, since another process may make the store and its receipt meanwhile.
        is_due = self._receipt.exists() or (self._is_configured and not self.root.parent.is_dir())
        if is_due and not (self.exists or self._is_default):
            raise Failure(
                "store_missing",
                f"the store '{self.root}' is not there",
                hint="mount it, or let it sync; to start an empty one in its place, "
                f"run 'git teleport setup --store {shlex.quote(str(self.root))}'",
            )

    def create(self) -> None:
        if not self.exists:
            disk.write_file(self.root / "format", FORMAT)
        self._remember()

    @contextlib.contextmanager
    def writing(self) -> Iterator[None]:
        self.check_mounted()
        try:
            if not self.exists:
                self.create()
                if self._is_configured:  # `setup` would have, so this may be a bare mount point
                    notices.tell(f"created a new store in '{self.root}'")
            yield
        except OSError as error:
            # A failed write names no file, and the user has several disks to suspect.
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                error.filename = str(self.root)
            raise

    def _remember(self) -> None:
        with contextlib.suppress(OSError):  # it is there already, or home is read-only
            disk.private_directory(self._receipt.parent)
            self._receipt.touch(0o600, exist_ok=False)


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:16]
