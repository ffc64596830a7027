"""The files in a directory, and the holds that keep them.

That no hold is here proves nothing, since one may be on its way from another machine. So each
machine relies only on copies that it made itself: a file that it wrote, or its spare of someone
else's. It has seen every hold that depends on those, and can delete them at once.
"""

import contextlib
import os
import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, Literal

from git_teleport import disk
from git_teleport.model.session import FILE_ID, Collected, StoredFile
from git_teleport.progress import Progress
from git_teleport.stores import base
from git_teleport.stores.directory.entries import names, touch
from git_teleport.stores.directory.replica import Replica

# Others' copies go this long after we deleted the last session on them: a machine may be retired.
RETIRED_AFTER = 90 * 24 * 3600
_ASIDE = ".deleting"

# What a replica notes about a file: that it wrote it, that an open draft of its own holds it, or
# that it deleted the last session that did.
_Note = Literal["wrote", "drafted", "dropped"]


class Pool:
    def __init__(self, replica: Replica) -> None:
        self._replica = replica
        self._root = replica.root

    def hold(self, file_id: str, holder: str) -> bool:
        """Mark the file as needed until `settle` or `release`, and then see if it is there."""
        self._path(file_id)
        with self._replica.writing():
            touch(self._note("drafted", f"{file_id}-{holder}"))
            touch(self._root / "holds" / file_id / holder)
        return self.has(file_id)

    def settle(self, file_id: str, holder: str) -> None:
        """The hold is no longer a draft's, so `collect` will not take it for abandoned."""
        self._note("drafted", f"{file_id}-{holder}").unlink(missing_ok=True)

    def release(self, file_id: str, holder: str) -> None:
        (self._root / "holds" / file_id / holder).unlink(missing_ok=True)
        with contextlib.suppress(OSError):  # others hold it too
            (self._root / "holds" / file_id).rmdir()
        self.settle(file_id, holder)

    def holders(self, file_id: str) -> list[str]:
        return names(self._root / "holds" / file_id)

    def held_by(self, holder: str) -> list[str]:
        return [hold.parent.name for hold in self._root.glob(f"holds/file_*/{holder}")]

    def abandoned_holds(self) -> Iterator[tuple[str, str]]:
        """The file and holder of each hold that a crash on this machine left unsettled."""
        for name in names(self._note("drafted", "")):
            file_id, _, holder = name.partition("-")
            if holder and disk.is_abandoned(self._note("drafted", name)):
                yield file_id, holder

    def has(self, file_id: str) -> bool:
        return self._path(file_id).exists() or bool(self._spares(file_id))

    def open(self, file_id: str) -> BinaryIO:
        for path in self._sources(file_id):
            with contextlib.suppress(FileNotFoundError):
                return open(path, "rb")
        raise base.no_such_file(file_id)

    def put(self, file_id: str, path: Path, progress: Progress) -> StoredFile:
        """Hold it first."""
        size, target = path.stat().st_size, self._path(file_id)
        with self._replica.writing():
            try:
                if id_of(target) == file_id:
                    return StoredFile(file_id, size, 0)
                self._own_spare(file_id).unlink(missing_ok=True)  # sending again mends both
            except FileNotFoundError:
                touch(self._note("wrote", file_id))
                self._forget("dropped", file_id)
            disk.private_directory(target.parent)
            with open(path, "rb") as source, disk.replacing(target) as file:
                file.writelines(base.reported(disk.read_chunks(source), progress, "Sending", size))
        return StoredFile(file_id, size, size)

    def secure(self, file_id: str, *, is_base: bool) -> None:
        """Make sure of a held file that was here already, whatever other machines delete.

        Deleting a session takes its files along, whoever wrote them, but not its bases.
        """
        with self._replica.writing():
            self._forget("dropped", file_id)
            is_safe = is_base and self._is_ours(file_id) and self._path(file_id).exists()
            if not is_safe and not self._own_spare(file_id).exists():
                self._make_spare(file_id)

    def drop(self, file_id: str, *, at_once: bool) -> None:
        """For a file whose session or upload has been deleted by name."""
        if self.holders(file_id):
            return
        if at_once:
            self._delete(file_id, [self._path(file_id), self._own_spare(file_id)])
        if self.has(file_id):
            # Not its mtime, which a synchroniser may set as it likes.
            with contextlib.suppress(OSError):  # deleting must work on a full disk
                disk.write_file(self._note("dropped", file_id), b"%d" % time.time(), durable=False)

    def delete_own(self, file_id: str) -> int | None:
        """Delete this machine's copies, unless they are held. Gives the bytes freed, if any."""
        written = [self._path(file_id)] if self._is_ours(file_id) else []
        return self._delete(file_id, [*written, self._own_spare(file_id)])

    def collect(self, needed: set[str]) -> Collected:
        folder = self._root / "files"
        for path in list(folder.rglob(f"*{_ASIDE}")):  # left by a crash
            with contextlib.suppress(FileNotFoundError):
                path.rename(path.with_suffix(""))
        here = set(filter(FILE_ID.fullmatch, (name.partition(".")[0] for name in names(folder))))
        freed = [
            self._delete(file_id, [self._path(file_id), *self._spares(file_id)])
            if self._is_long_dropped(file_id)
            else self.delete_own(file_id)
            for file_id in here - needed
        ]
        for file_id in filter(FILE_ID.fullmatch, names(self._note("dropped", ""))):
            if file_id in needed or not self.has(file_id):
                self._note("dropped", file_id).unlink(missing_ok=True)
        sizes = [size for size in freed if size is not None]
        return Collected(len(sizes), sum(sizes))

    def _delete(self, file_id: str, copies: list[Path]) -> int | None:
        """Move each aside, then look for holds again: the mirror image of `hold`.

        Whichever goes second sees the other, so a file is never taken from under a sender.
        """
        freed = None
        for path in copies:
            with contextlib.suppress(FileNotFoundError):
                if self.holders(file_id):
                    break
                status, aside = path.stat(), path.rename(f"{path}{_ASIDE}")
                if self.holders(file_id):
                    aside.rename(path)
                    break
                if path == self._path(file_id):
                    self._forget("wrote", file_id)
                aside.unlink()
                if status.st_nlink <= 1:
                    freed = (freed or 0) + status.st_size
        if not self.holders(file_id):
            with contextlib.suppress(OSError):  # others have spares too
                self._spare_folder(file_id).rmdir()
        return freed

    def _make_spare(self, file_id: str) -> None:
        disk.private_directory(self._spare_folder(file_id))
        try:
            os.link(self._path(file_id), self._own_spare(file_id))
        except OSError:  # the disk has no links, or only another's spare is left
            with self.open(file_id) as source, disk.replacing(self._own_spare(file_id)) as spare:
                shutil.copyfileobj(source, spare, disk.CHUNK_SIZE)

    def _is_ours(self, file_id: str) -> bool:
        return self._note("wrote", file_id).exists()

    def _is_long_dropped(self, file_id: str) -> bool:
        try:
            return time.time() - int(self._note("dropped", file_id).read_bytes()) > RETIRED_AFTER
        except (FileNotFoundError, ValueError):
            return False

    def _sources(self, file_id: str) -> Iterator[Path]:
        path = self._path(file_id)
        yield from (path, Path(f"{path}{_ASIDE}"), path)  # see `_delete`
        yield from self._spares(file_id)

    def _path(self, file_id: str) -> Path:
        if not FILE_ID.fullmatch(file_id):
            raise base.no_such_file(file_id)
        return self._root / "files" / file_id

    def _own_spare(self, file_id: str) -> Path:
        return self._spare_folder(file_id) / self._replica.id

    def _spares(self, file_id: str) -> list[Path]:
        folder = self._spare_folder(file_id)
        return [folder / name for name in names(folder) if name.isalnum()]

    def _spare_folder(self, file_id: str) -> Path:
        return self._path(file_id).with_suffix(".spares")

    def _note(self, kind: _Note, name: str) -> Path:
        return self._root / "replicas" / self._replica.id / kind / name

    def _forget(self, kind: _Note, file_id: str) -> None:
        for replica in names(self._root / "replicas"):
            with contextlib.suppress(FileNotFoundError, NotADirectoryError):
                (self._root / "replicas" / replica / kind / file_id).unlink()


def id_of(path: Path) -> str:
    return f"file_{base.file_digest(path)}"
