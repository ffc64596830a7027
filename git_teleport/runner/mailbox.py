"""Controls on their way to a job, a file for each. Any process may add one."""

import contextlib
import json
import os
import re
import time
from collections.abc import Iterator
from pathlib import Path

from git_teleport import disk, shapes
from git_teleport.model.events import Control, dump_event, parse_event
from git_teleport.runner.doorbell import Doorbell
from git_teleport.units import MIB

_NAME = re.compile(r"[0-9]{20}-[0-9a-f]*\.[a-z]+")
_MOST_CONTROLS, _ROOM = 256, 8 * MIB


class Mailbox:
    def __init__(self, path: Path) -> None:
        self.path, self.bell = path, Doorbell(path)
        self._taken: set[str] = set()

    def put(self, control: Control, name: str | None = None) -> None:
        """Names sort in the order of sending. One that is given again is delivered once."""
        name = name or self.name_for(control, time.time_ns(), os.urandom(4).hex())
        if _NAME.fullmatch(name) and not self.path.is_symlink():  # as a confined job may make it
            self.path.mkdir(mode=0o700, exist_ok=True)
            with disk.replacing(self.path / name, durable=False) as file:
                file.write(shapes.dumps(dump_event(control)))
            self.bell.ring()

    def take(self, *kinds: type[Control]) -> Iterator[Control]:
        endings = tuple(f".{kind.__name__.lower()}" for kind in kinds)
        for name in (name for name in self.names() if name.endswith(endings)):
            if name not in self._taken and (control := self.read(name)):
                self._taken.add(name)
                yield control
            self.discard(name)

    def read(self, name: str) -> Control | None:
        with contextlib.suppress(OSError, ValueError):
            control = parse_event(json.loads((self.path / name).read_bytes()))
            return control if isinstance(control, Control) else None
        return None

    def discard(self, name: str) -> None:
        (self.path / name).unlink(missing_ok=True)

    @property
    def is_full(self) -> bool:
        """Whoever adds input should wait, as for a pipe."""
        size, names = 0, self._listing()
        if len(names) > _MOST_CONTROLS:
            return True
        for name in names:
            with contextlib.suppress(OSError):
                size += os.lstat(self.path / name).st_size
        return size > _ROOM

    def names(self) -> list[str]:
        """With no gap: one listing may miss a file that is being added, yet have the next."""
        if not (first := self._listing()):
            return []
        return [name for name in self._listing() if name <= first[-1]]

    def _listing(self) -> list[str]:
        try:
            return sorted(filter(_NAME.fullmatch, os.listdir(self.path)))
        except FileNotFoundError:
            return []

    @staticmethod
    def name_for(control: Control, number: int, sender: str = "") -> str:
        return f"{number:020}-{sender}.{type(control).__name__.lower()}"
