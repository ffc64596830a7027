"""A shell in a job's checkout, from the near end."""

import contextlib
from collections.abc import Iterator, Sequence

from git_teleport.environments.link import HostLink
from git_teleport.model.events import Control, Input, Resize, dump_event
from git_teleport.model.session import Screen
from git_teleport.runner.frames import Hangup
from git_teleport.runner.output import on_stream


class JobShell:
    """Closing it stops the shell and whatever that has started."""

    def __init__(self, link: HostLink, command: Sequence[str], terminal: Screen | None) -> None:
        self._link, self._line = link, link.line
        self.exit_code: int | None = None  # once `stream` has ended
        self.notes: list[str] = []
        try:
            link.answer()
            with link.explaining():
                self._line.send("shell", command=list(command), terminal=terminal)
                opened = self._line.receive()
        except BaseException:
            link.abandon()
            raise
        self.host, self.directory = str(opened.get("host")), str(opened.get("directory"))

    def stream(self) -> Iterator[bytes]:
        """Its output. A piece of standard error is a `Stderr`."""
        with self._link.explaining():
            while (frame := self._line.receive())["kind"] != "exit":
                for chunk in self._line.payload(frame):
                    yield on_stream(chunk, is_stderr=bool(frame.get("is_stderr")))
        self.exit_code = code if isinstance(code := frame.get("code"), int) else 128
        self.notes = [str(each) for each in frame.get("notes") or ()]

    def write(self, data: bytes) -> None:
        """No bytes end its input."""
        self._send(Input(data.decode(errors="surrogateescape")))

    def resize(self, rows: int, columns: int) -> None:
        self._send(Resize(rows, columns))

    def close(self) -> None:
        self._link.close()

    def _send(self, control: Control) -> None:
        with contextlib.suppress(Hangup):  # `stream` says why
            self._line.send("control", event=dump_event(control))
