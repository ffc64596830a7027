"""Files on their way into a destination. The far side names them, and is not trusted to."""

import filecmp
import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from git_teleport.errors import Failure, Refusal
from git_teleport.runner.job_files import FileEntry
from git_teleport.seed.manifest import is_safe_path


class Delivery:
    """They gather in `staging`, which has no link until all are written, so none is followed."""

    def __init__(self, staging: Path, *, takes_folder: bool = True) -> None:
        self._top, self._takes_folder = staging / "copy", takes_folder
        self._links: dict[bytes, bytes] = {}
        self._open: tuple[BinaryIO, int] | None = None
        self.sizes: dict[bytes, int] = {}  # of the files and links
        self.is_folder = False

    def add(self, entry: FileEntry) -> None:
        """One that is no file, folder or link takes back what came under its name."""
        self.close()
        path = self._top / os.fsdecode(entry.path)
        if entry.path and not (self.is_folder and is_safe_path(entry.path)):
            message = f"the job's side sent '{os.fsdecode(entry.path)}', which is out of bounds"
            raise Failure("bad_path", message, hint="nothing was copied; check that host")
        if self.sizes.pop(entry.path, None) is not None and not self._links.pop(entry.path, None):
            path.unlink()
        if entry.kind == "folder":
            self.is_folder = True
            if not self._takes_folder:
                hint = "name a file in it, or a folder to copy it to"
                raise Failure("bad_path", "a folder cannot be written to a stream", hint=hint)
            path.mkdir(parents=True, exist_ok=True)
        elif entry.kind == "link" and entry.text and b"\0" not in entry.text:
            self._links[entry.path], self.sizes[entry.path] = entry.text, 0
        elif entry.kind == "file":
            path.parent.mkdir(parents=True, exist_ok=True)
            mode = entry.mode & 0o777 | 0o600
            file = open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode))  # noqa: SIM115
            self._open, self.sizes[entry.path] = (file, min(abs(entry.mtime), 1 << 62)), 0

    def write(self, chunk: bytes) -> None:
        if self._open:
            self._open[0].write(chunk)
            self.sizes[next(reversed(self.sizes))] += len(chunk)

    def close(self) -> None:
        if self._open:
            (file, mtime), self._open = self._open, None
            with file:
                file.flush()
                if mtime:
                    os.utime(file.fileno(), ns=(mtime, mtime))

    def make_links(self) -> list[bytes]:
        """Returns those that are left out, as a later copy could be led through them."""
        self.close()
        top, links = self._top.parent.resolve() / self._top.name, self._links
        for path in links:  # every folder first, so that no link is made through another
            (top / os.fsdecode(path)).parent.mkdir(parents=True, exist_ok=True)
        for path, text in links.items():
            os.symlink(text, top / os.fsdecode(path))
        outward = [
            path
            for path, text in links.items()
            if os.path.normpath(os.path.join(os.path.dirname(path), text)).split(b"/")[0]
            in (b"", b"..")
            or not Path(os.path.realpath(top / os.fsdecode(path))).is_relative_to(top)
            or not path
        ]
        for path in outward:
            (top / os.fsdecode(path)).unlink()
            del self.sizes[path]
        return outward

    def move_to(self, target: Path, *, force: bool) -> None:
        """Without `force`, no different file is replaced."""
        moves = list(_moves(self._top, target))
        if blocked := [
            str(to) for each, to in moves if _exists(to) and _is_folder(each) != _is_folder(to)
        ]:
            message = "a file and a folder would have the same name"
            raise Refusal("in_the_way", message, hint="name another destination", details=blocked)
        guarded = [(a, b) for a, b in moves if not force and _exists(b)]
        if differing := [str(to) for each, to in guarded if not _is_alike(each, to)]:
            hint = "name another destination; or replace them with --force"
            raise Refusal(
                "in_the_way", "files here would be replaced", hint=hint, details=differing
            )
        for each, to in moves:
            each.replace(to)


def _moves(source: Path, target: Path) -> Iterator[tuple[Path, Path]]:
    if _is_folder(source) and _is_folder(target):
        for each in sorted(source.iterdir()):
            yield from _moves(each, target / each.name)
    else:
        yield source, target


_exists = os.path.lexists


def _is_folder(path: Path) -> bool:
    return _exists(path) and stat.S_ISDIR(path.lstat().st_mode)


def _is_alike(one: Path, other: Path) -> bool:
    if one.is_symlink() or other.is_symlink():
        return one.is_symlink() and other.is_symlink() and one.readlink() == other.readlink()
    return filecmp.cmp(one, other, shallow=False)
