"""Plain copies of replaced files whose bytes never travelled. Unlike undo records, they stay."""

import hashlib
import os
import shutil
import stat
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from git_teleport import disk
from git_teleport.repo.blobs import attributes, hash_files
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.git import GitFailed
from git_teleport.repo.reader import stream_filtered
from git_teleport.repo.trees import Difference
from git_teleport.seed.capture.hashing import lstat
from git_teleport.text import printable

_KEEP_EVERYTHING = (b"lfs", b"annex")  # these store what they take out


class Copies:
    """Making one only reads the work tree.

    `tree` is how git sees it, and `raw` are exact bytes that will be written besides `writes`.
    `unsent` are files that the other side is known never to have seen.
    """

    def __init__(
        self,
        checkout: Checkout,
        tree: str,
        writes: Sequence[Difference],
        raw: Mapping[bytes, str],
        unsent: Collection[bytes],
    ) -> None:
        self._checkout = checkout
        blobs = {path: old.oid for path, old, _ in writes if old}
        # The exact bytes of files that hold more than their clean filter lets through.
        self.exact = _lossy_files(checkout, tree, {*blobs, *raw}, blobs)
        # A change of mode makes git write the file anew, which need not cost its content.
        self.put_back = {
            path: self.exact[path]
            for path, old, new in writes
            if path in self.exact and old and new and old.oid == new.oid and path not in raw
        }
        lost = {path: blobs[path] for path in unsent if path in blobs}
        lost |= dict(self.exact.items() - raw.items() - self.put_back.items())
        digest = hashlib.sha256(repr(sorted(lost.items())).encode()).hexdigest()[:8]
        self._paths = sorted(lost)
        self._folder = checkout.common_dir / checkout.state.name / "kept" / digest

    @property
    def notes(self) -> list[str]:
        return [
            f"'{printable(path)}' held bytes that never travelled; yours is kept as "
            f"'{printable(str(self._place(path)))}'"
            for path in self._paths
        ]

    def save(self) -> None:
        for path in self._paths:
            source, target = Path(os.fsdecode(self._checkout.path(path))), self._place(path)
            disk.private_directory(target.parent)
            if source.is_symlink():
                target.unlink(missing_ok=True)
                target.symlink_to(os.readlink(source))
            elif source.is_file():
                mode = source.stat().st_mode & stat.S_IRWXU
                with open(source, "rb") as file, disk.replacing(target, mode=mode) as copy:
                    shutil.copyfileobj(file, copy)

    def _place(self, path: bytes) -> Path:
        return self._folder / os.fsdecode(path)


def _lossy_files(
    checkout: Checkout, tree: str, paths: Collection[bytes], blobs: Mapping[bytes, str]
) -> dict[bytes, str]:
    """Those that a checkout would not reproduce. Git may well call them unchanged."""
    drivers = {*map(os.fsencode, checkout.config.subsections("filter"))} - {*_KEEP_EVERYTHING}
    if not drivers:
        return {}
    filtered = [
        path
        for path, (driver,) in attributes(checkout.git, sorted(paths), "filter").items()
        if driver in drivers and (info := lstat(checkout, path)) and stat.S_ISREG(info.st_mode)
    ]
    exact = hash_files(checkout.git, filtered, filters=False, write=False)
    lossy = [
        path
        for path, oid in exact.items()
        if oid != blobs.get(path) and not _is_reproducible(checkout, tree, path)
    ]
    return hash_files(checkout.git, lossy, filters=False)


def _is_reproducible(checkout: Checkout, tree: str, path: bytes) -> bool:
    with open(checkout.path(path), "rb") as file:
        try:
            chunks = stream_filtered(checkout.online, tree, path)
            return all(chunk == file.read(len(chunk)) for chunk in chunks) and not file.read(1)
        except GitFailed:
            return False
