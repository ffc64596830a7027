"""Following a long push or fetch. Pieces have one size, so git's share of objects is of bytes."""

import contextlib
import os
import re
import threading
from collections.abc import Iterator
from contextvars import copy_context
from typing import NamedTuple

from git_teleport.progress import Progress, silent
from git_teleport.repo.git import Process
from git_teleport.units import MIB

_INTERVAL = 0.1
_SHARE = re.compile(rb"(?:Writing|Receiving) objects: +(\d+)%")
_CHATTER = re.compile(r"(remote: )?(\w+ (objects|deltas):|Total \d|Delta compression)")


class Meter(NamedTuple):
    progress: Progress = silent
    activity: str = ""
    size: int = 0

    @property
    def option(self) -> str:
        return "--progress" if self.size > MIB else "--no-progress"

    @contextlib.contextmanager
    def following(self, process: Process) -> Iterator[None]:
        if self.size <= MIB:
            yield
            return
        ended, messages = threading.Event(), os.dup(process.stderr.fileno())

        def follow() -> None:
            percent = 0
            while not ended.wait(_INTERVAL):
                tail = os.pread(messages, 1024, max(0, os.fstat(messages).st_size - 1024))
                percent = max([percent, *map(int, _SHARE.findall(tail))])
                self.progress(self.activity, self.size * percent // 100, self.size)

        thread = threading.Thread(target=copy_context().run, args=(follow,), daemon=True)
        thread.start()
        try:
            yield
        finally:
            ended.set()
            thread.join()
            os.close(messages)
        self.progress(self.activity, self.size, self.size)


UNMETERED = Meter()


def is_chatter(line: str) -> bool:
    return bool(_CHATTER.match(line))
