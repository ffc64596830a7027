"""Input and signals on their way to a job, a file for each. Any process may add one."""

import contextlib
import json
import os
import re
import time
from collections.abc import Iterator
from pathlib import Path

from git_teleport import disk, shapes
from git_teleport.model.events import Control, Input, Signal, dump_event, parse_event

_NAME = re.compile(r"[0-9]{20}-[0-9a-f]*\.(input|signal)")


class Mailbox:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._taken: set[str] = set()

    def put(self, control: Control, name: str | None = None) -> None:
        """Names sort in the order of sending. One that is given again is delivered once."""
        name = name or self.name_for(control, time.time_ns(), os.urandom(4).hex())
        if _NAME.fullmatch(name) and not self.path.is_symlink():  # as a confined job may make it
            self.path.mkdir(mode=0o700, exist_ok=True)
            with disk.replacing(self.path / name, durable=False) as file:
                file.write(shapes.dumps(dump_event(control)))

    def take(self, kind: type[Control] | None = None) -> Iterator[tuple[str, Control]]:
        """Each stays until the next is asked for, so a failure to pass it on loses nothing."""
        for name in self.names():
            if kind and not name.endswith(kind.__name__.lower()):
                continue
            control = None
            with contextlib.suppress(OSError, ValueError):
                control = parse_event(json.loads((self.path / name).read_bytes()))
            if isinstance(control, Input | Signal) and name not in self._taken:
                yield name, control
            self._taken.add(name)
            (self.path / name).unlink(missing_ok=True)

    def names(self) -> list[str]:
        try:
            return sorted(filter(_NAME.fullmatch, os.listdir(self.path)))
        except FileNotFoundError:
            return []

    @staticmethod
    def name_for(control: Control, number: int, sender: str = "") -> str:
        return f"{number:020}-{sender}.{type(control).__name__.lower()}"
