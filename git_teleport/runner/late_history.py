"""Taking in the history that follows a first job, which has started on its files meanwhile.

The host does this rather than the runner, so that it goes on after a short job has ended. Its
file is named for its content, so any connection may continue it, and two at once do no harm.
"""

import contextlib
import os
import re
import threading
import time
from pathlib import Path

from git_teleport import disk
from git_teleport.errors import Failure
from git_teleport.runner.folder import Folder
from git_teleport.runner.frames import Hangup, HistoryOffer
from git_teleport.runner.mirror import Mirror

_STALLED_AFTER = 5  # seconds


class LateHistory:
    """Call `wanted_from` now and then, `write` with what that brings, and `close` at last."""

    def __init__(self, folder: Folder, offer: HistoryOffer) -> None:
        if not re.fullmatch("[0-9a-f]{1,128}", offer.checksum):
            raise Hangup
        self._folder, self._spec, self._size = folder, folder.spec(), offer.size
        self._mirror, self._tip = Mirror(self._spec.checkout_key), self._spec.session.work.head
        self._path = self._mirror.unfinished / offer.checksum
        self._offset: int | None = None  # of the next piece, once we have asked
        self._taker: threading.Thread | None = None

    @property
    def is_on_its_way(self) -> bool:
        return self._offset is not None and self._offset < self._size

    def wanted_from(self) -> int | None:
        """The byte from which the client is to send it, unless another is doing so."""
        if self._taker or self.is_on_its_way or self._folder.history_verdict() is not None:
            return None
        try:
            if self._is_taken or _size_of(self._path) >= self._size:
                self._taker = threading.Thread(target=self._take)
                self._taker.start()
            elif self._offset is None and _claim(self._path):
                self._offset = _size_of(self._path)
                return self._offset
            elif self._offset is not None:  # all was sent, so another has taken it, or failed to
                self._offset = None
        except OSError as error:
            self._give_up(error)
        return None

    def write(self, piece: bytes) -> None:
        if (offset := self._offset) is None:
            raise Hangup
        try:
            with contextlib.suppress(FileNotFoundError), open(self._path, "r+b") as file:
                if file.seek(0, os.SEEK_END) >= offset:  # or it has been begun anew
                    file.seek(offset)
                    file.write(piece)
        except OSError as error:
            self._give_up(error)
        self._offset = offset + len(piece)

    def close(self) -> None:
        if self.is_on_its_way:  # the next connection need not wait for this one to stall
            with contextlib.suppress(OSError):
                os.utime(self._path, (stalled := time.time() - _STALLED_AFTER - 1, stalled))
        elif _size_of(self._path) >= self._size:
            self.wanted_from()
        if self._taker:
            self._taker.join()

    @property
    def _is_taken(self) -> bool:
        return self._tip in self._mirror.tips()

    def _take(self) -> None:
        from git_teleport.runner.checkout_refs import CheckoutRefs

        mirror, view = self._mirror, self._spec.context.view
        try:
            with disk.locked(mirror.unfinished / "lock"):
                if not self._is_taken:
                    mirror.take(self._path)
                self._path.unlink(missing_ok=True)
                for other in filter(disk.is_abandoned, mirror.unfinished.glob("[0-9a-f]*")):
                    other.unlink()
                checkout = mirror.checkout()
                if not checkout or CheckoutRefs(checkout, None, view, mirror.kept.path).take_all():
                    raise Failure("missing_base", "that of some branches or tags is missing")
            self._folder.note_history_verdict("")
        except (Failure, OSError) as error:
            self._give_up(error)

    def _give_up(self, error: Failure | OSError) -> None:
        with contextlib.suppress(OSError):  # as when the job has been deleted
            self._path.unlink(missing_ok=True)
            self._folder.note_history_verdict(Failure.of(error).message)


def _size_of(path: Path) -> int:
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0


def _claim(path: Path) -> bool:
    """Not with a lock, which a connection that has silently died would hold for hours."""
    disk.private_directory(path.parent)
    with contextlib.suppress(FileExistsError):
        path.touch(mode=0o600, exist_ok=False)
        return True
    with contextlib.suppress(FileNotFoundError):
        if abs(time.time() - path.stat().st_mtime) > _STALLED_AFTER:
            os.utime(path)
            return True
    return False
