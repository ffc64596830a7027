"""Reading the files in a job's checkout, without ever taking another job's for its own."""

import contextlib
import functools
import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from git_teleport import disk
from git_teleport.errors import Failure
from git_teleport.model.sections import FileRequest
from git_teleport.repo.git import Git
from git_teleport.repo.trees import parents_of
from git_teleport.runner.folder import Folder
from git_teleport.runner.frames import Frames, parsed
from git_teleport.runner.tenancy import TRACKED, Tenancy, reused, tenancy_of
from git_teleport.text import printable

_TO_PASS = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY | os.O_NOFOLLOW


class FileEntry(NamedTuple):
    """A file's bytes come after its entry. Another for the same path then takes that back."""

    path: bytes  # from what was asked for, which itself has the empty path
    # "earlier" and "later" are other jobs' files, and "odd" ones cannot be read.
    kind: Literal["file", "folder", "link", "earlier", "later", "odd"]
    mode: int = 0
    mtime: int = 0
    text: bytes = b""  # where a link leads, or what is odd


class Listed(NamedTuple):
    """Comes last."""

    has_ended: bool = False  # so what git does not ignore may be only in the job's result
    successor: str = ""  # the job that has reused the checkout
    is_thinned: bool = False  # a folder has changed since, and may have lost files
    changing: tuple[bytes, ...] = ()  # files that were written while they were read


Piece = FileEntry | bytes | Listed


def pieces(folder: Folder, path: bytes, *, earlier: bool) -> Iterator[Piece]:
    """`path` is from the top. With `earlier`, what the job found there counts as its own."""
    if not (tenancy := tenancy_of(folder)):
        message = f"job {folder.id} has no checkout, as it has not started"
        if folder.result():
            message = f"the checkout of job {folder.id} is not known"
        raise Failure("no_checkout", message, hint=f"see 'git teleport show {folder.id}'")
    for name, target in folder.provisions().links.items():
        if (path + b"/").startswith(prefix := os.fsencode(f"{name}/")):
            yield from _Walk(folder).of(os.fsencode(target), path[len(prefix) :])
            return
    rescued = os.fsencode(Path(tenancy.root).parent / f"rescued-{folder.id}")
    is_own = path.partition(b"/")[0] not in (b"", b"earlier")
    if is_own and os.path.isfile(os.path.join(rescued, path)):  # it was left out of the result
        yield from _Walk(folder).of(rescued, path)
    elif top := tenancy.present_top(folder.id):
        tenancy = tenancy._replace(began=0) if earlier else tenancy
        if Path(os.fsdecode(rescued)) in (top, top.parent):  # where no other job has been
            tenancy = tenancy._replace(ended=1 << 63)
        yield from _Walk(folder, tenancy).of(os.fsencode(top), path)
    else:
        raise reused(folder.id, tenancy, "next time, bring files back with 'run --artifact'")


def send(line: Frames, folder: Folder, request: FileRequest) -> None:
    for piece in pieces(folder, request.path, earlier=request.earlier):
        if isinstance(piece, bytes):
            line.send("bytes", piece)
        else:
            line.send("listed" if isinstance(piece, Listed) else "entry", piece=piece)


def received(line: Frames) -> Iterator[Piece]:
    while (frame := line.receive())["kind"] != "listed":
        if frame["kind"] == "entry":
            yield parsed(FileEntry, frame.get("piece"))
        yield from line.payload(frame)
    yield parsed(Listed, frame.get("piece"))


class _Walk:
    """With no `tenancy`, every file counts as the job's."""

    def __init__(self, folder: Folder, tenancy: Tenancy | None = None) -> None:
        self._folder, self._tenancy, self._top = folder, tenancy, b""
        self._links = set(map(os.fsencode, folder.provisions().links if tenancy else ()))
        self._is_thinned, self._changing = False, list[bytes]()
        self._is_contained, self._anchor = bool(folder.spec().context.image), b""

    def of(self, top: bytes, path: bytes) -> Iterator[Piece]:
        self._top, is_in_checkout = os.path.realpath(top), bool(self._tenancy)
        real = os.path.realpath(os.path.join(self._top, path))
        is_inside = (real + b"/").startswith(self._top + b"/")
        inner = real[len(self._top) + 1 :] if is_inside else b""
        self._anchor = os.path.dirname(self._top if is_inside else real)
        way = {*parents_of(path), *parents_of(inner), *([path] if path != inner else ())} - {b""}
        if self._is_contained and not is_inside:
            message = f"'{printable(path)}' leads to where the job's container could not go"
            raise Failure("bad_path", message, hint="name a file in its checkout, or in a link")
        if os.path.lexists(real) and not all(map(self._is_in_place, way)):
            yield FileEntry(b"", "later")
        elif os.path.lexists(real):
            self._tenancy = self._tenancy if is_inside else None
            yield from self._tree(real, inner)
        has_ended = is_in_checkout and bool(self._folder.course().ended_at)
        successor = tenancy.successor if (tenancy := tenancy_of(self._folder)) else ""
        yield Listed(has_ended, successor, self._is_thinned, tuple(self._changing))

    def _tree(self, real: bytes, inner: bytes) -> Iterator[Piece]:
        pending = [b""]
        while pending:
            path = pending.pop()
            name, in_checkout = (os.path.join(each, path).rstrip(b"/") for each in (real, inner))
            try:
                with self._beside(name) as (above, base):
                    found = os.lstat(base, dir_fd=above)
                if not stat.S_ISDIR(found.st_mode):
                    yield from self._file(name, path, in_checkout, found)
                elif in_checkout and not self._is_in_place(in_checkout):
                    yield FileEntry(path, "later")
                else:
                    with _closing(self._open(name, os.O_DIRECTORY)) as listed:
                        names = sorted(map(os.fsencode, os.listdir(listed)), reverse=True)
                        self._is_thinned |= self._is_later(os.fstat(listed))
                    yield FileEntry(path, "folder")
                    pending += (
                        os.path.join(path, each)
                        for each in names
                        if each != b".git" and os.path.join(in_checkout, each) not in self._links
                    )
            except FileNotFoundError:  # the job is still at work
                continue
            except OSError as error:
                yield FileEntry(path, "odd", text=os.fsencode(error.strerror or ""))

    def _file(
        self, name: bytes, path: bytes, in_checkout: bytes, found: os.stat_result
    ) -> Iterator[Piece]:
        is_old = self._tenancy and found.st_ctime_ns < self._tenancy.began
        if self._is_later(found):
            yield FileEntry(path, "later")
        elif is_old and in_checkout not in self._given:
            yield FileEntry(path, "earlier")
        elif stat.S_ISLNK(found.st_mode):
            with self._beside(name) as (above, base):
                yield FileEntry(path, "link", text=os.readlink(base, dir_fd=above))
        elif not stat.S_ISREG(found.st_mode):
            yield FileEntry(path, "odd", text=b"it is not a regular file")
        else:
            with open(self._open(name, os.O_NONBLOCK), "rb") as file:
                before = os.fstat(file.fileno())
                yield FileEntry(path, "file", before.st_mode & 0o777, before.st_mtime_ns)
                # No more than it had, as a log may grow faster than it is read.
                while chunk := file.read(min(disk.CHUNK_SIZE, before.st_size - file.tell())):
                    yield chunk
                after = os.fstat(file.fileno())
            if self._is_later(after):
                yield FileEntry(path, "later")
            elif (before.st_mtime_ns, before.st_size) != (after.st_mtime_ns, after.st_size):
                self._changing.append(path)

    @contextlib.contextmanager
    def _beside(self, name: bytes) -> Iterator[tuple[int, bytes]]:
        """Its folder, and its name there. A job may put a link in a folder's place at any time."""
        *way, base = os.path.relpath(name, self._anchor).split(b"/")
        with contextlib.ExitStack() as stack:
            above = stack.enter_context(_closing(os.open(self._anchor, _TO_PASS)))
            for step in way:
                above = stack.enter_context(_closing(os.open(step, _TO_PASS, dir_fd=above)))
            yield above, base

    def _open(self, name: bytes, flags: int) -> int:
        with self._beside(name) as (above, base):
            return os.open(base, os.O_RDONLY | os.O_NOFOLLOW | flags, dir_fd=above)

    def _is_later(self, found: os.stat_result) -> bool:
        """The checkout may change hands at any moment."""
        if (own := self._tenancy) and not own.ended and (now := tenancy_of(self._folder)):
            self._tenancy = own = now._replace(began=own.began)
        return bool(own and own.ended and found.st_ctime_ns >= own.ended)

    def _is_in_place(self, path: bytes) -> bool:
        """Whether a folder or a link is the one that the job left under that name."""
        found = os.lstat(os.path.join(self._top, path))
        if not (self._is_later(found) and self._tenancy):
            return True
        return stat.S_ISDIR(found.st_mode) and self._tenancy.folders.get(path) == found.st_ino

    @functools.cached_property
    def _given(self) -> set[bytes]:
        """What was sent is the job's, however long it has been there."""
        git, withheld = Git(Path(os.fsdecode(self._top))), self._folder.spec().context.withheld
        has_index = os.path.exists(os.path.join(self._top, b".git"))
        if self._is_contained and self._tenancy:  # whose git directory is not to be trusted
            listing = Path(self._tenancy.root, TRACKED).read_bytes() if has_index else b""
        else:
            listing = git.run("ls-files", "-z", "--recurse-submodules") if has_index else b""
        return {*listing.split(b"\0"), *(each.path for each in withheld)}


@contextlib.contextmanager
def _closing(descriptor: int) -> Iterator[int]:
    try:
        yield descriptor
    finally:
        os.close(descriptor)
