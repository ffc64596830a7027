"""Noticing that the program has been replaced while it runs."""

import contextlib
import os
import subprocess
from collections.abc import Sequence

import git_teleport
from git_teleport import caller

_STILL_FOR = 3  # looks, since an installer takes a moment to write every file


class Upgrade:
    """`program` is the command that started this one, less its arguments."""

    def __init__(self, program: Sequence[str]) -> None:
        self._program = program
        self._running = self._seen = self._stamp()
        self._looks = 0

    def is_ready(self) -> bool:
        """Whether there is another copy now, which starts."""
        earlier, self._seen = self._seen, self._stamp()
        self._looks = self._looks + 1 if self._seen == earlier else 0
        if self._seen == self._running or self._looks < _STILL_FOR:
            return False
        self._looks = -10 * _STILL_FOR  # in case it is broken
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            trial = [*self._program, "watch", "-h"]
            ended = subprocess.run(trial, env=caller.environ(), capture_output=True, timeout=60)
            return ended.returncode == 0
        return False

    def _stamp(self) -> list[tuple[int, int]]:
        stamps = []
        for path in (self._program[0], git_teleport.__file__):
            with contextlib.suppress(OSError):
                stamps.append(((found := os.stat(path)).st_ino, found.st_mtime_ns))
        return stamps
