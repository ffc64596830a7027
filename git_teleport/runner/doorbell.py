"""Waking the processes that wait for a file to change, so that a keystroke waits for no poll.

Each has a FIFO beside the file. One on another machine hears nothing, so every wait is limited.
"""

import contextlib
import os
import select
import stat
import time
from collections.abc import Callable, Iterator
from pathlib import Path


class Doorbell:
    def __init__(self, subject: Path) -> None:
        self._directory, self._prefix = subject.parent, f".bell-{subject.name}-"

    def ring(self) -> None:
        with contextlib.suppress(OSError):
            for name in os.listdir(self._directory):
                if name.startswith(self._prefix):
                    _knock(os.path.join(self._directory, name))

    @contextlib.contextmanager
    def listening(self) -> Iterator[Callable[[float], None]]:
        """Gives a sleep that ends early if the bell has rung since the last one."""
        path = self._directory / f"{self._prefix}{os.urandom(4).hex()}"
        with contextlib.ExitStack() as stack:
            try:
                os.mkfifo(path, 0o600)
                stack.callback(path.unlink, missing_ok=True)
                descriptor = os.open(path, os.O_RDWR | os.O_NONBLOCK | os.O_NOFOLLOW)
                stack.callback(os.close, descriptor)
            except OSError:  # not every file system has FIFOs
                descriptor = None
            yield time.sleep if descriptor is None else _sleep_on(descriptor)


def _sleep_on(descriptor: int) -> Callable[[float], None]:
    (rung := select.poll()).register(descriptor, select.POLLIN)

    def sleep(seconds: float) -> None:
        if rung.poll(seconds * 1000):
            with contextlib.suppress(BlockingIOError):
                os.read(descriptor, 4096)

    return sleep


def _knock(path: str) -> None:
    with contextlib.suppress(OSError):  # its listener has gone, or has yet to hear the last ring
        descriptor = os.open(path, os.O_WRONLY | os.O_NONBLOCK | os.O_NOFOLLOW)
        try:
            if stat.S_ISFIFO(os.fstat(descriptor).st_mode):
                os.write(descriptor, b"\0")
        finally:
            os.close(descriptor)
