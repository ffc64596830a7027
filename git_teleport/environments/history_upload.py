"""Sending a host the history that a job has started without."""

import contextlib
import os
import threading
from collections.abc import Callable
from pathlib import Path

from git_teleport.runner.frames import Frames, Hangup, HistoryOffer
from git_teleport.units import KIB

_PIECE = 64 * KIB  # a keystroke may have to wait for one
_CHECKSUM = 20  # bytes, at least, with which a pack ends


class HistoryUpload:
    """It holds the seed open, and so goes on after the job has ended, or has been deleted."""

    def __init__(self, seed: Path, line: Frames) -> None:
        self._line, self._file = line, open(seed, "rb", buffering=0)  # noqa: SIM115
        size = os.fstat(self._file.fileno()).st_size
        checksum = os.pread(self._file.fileno(), _CHECKSUM, max(0, size - _CHECKSUM))
        self.offer = HistoryOffer(checksum.hex() or "0", size)
        self._sender: threading.Thread | None = None

    def start(self, offset: int) -> None:
        self._sender = threading.Thread(target=self._send, args=(offset,), daemon=False)
        self._sender.start()

    def close(self, then: Callable[[], None]) -> None:
        """Once all is sent, without waiting for that."""

        def finish() -> None:
            if self._sender:
                self._sender.join()
            self._file.close()
            then()

        threading.Thread(target=finish, daemon=False).start()

    def _send(self, offset: int) -> None:
        with contextlib.suppress(Hangup):  # the next connection continues it
            while piece := os.pread(self._file.fileno(), _PIECE, offset):
                self._line.send("history", piece)
                offset += len(piece)
