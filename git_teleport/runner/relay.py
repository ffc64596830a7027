"""The far end of a job's channel: output and the result go out, and controls come in."""

import contextlib
import os
import threading
import time

from git_teleport.errors import Failure, NotFound
from git_teleport.model.course import Course
from git_teleport.model.events import Control, parse_event
from git_teleport.runner.folder import RESULT_FILES, Folder
from git_teleport.runner.frames import Frames, HistoryOffer
from git_teleport.runner.late_history import LateHistory
from git_teleport.runner.output import Stderr
from git_teleport.shapes import Json


class Relay:
    def __init__(self, line: Frames, folder: Folder, offer: HistoryOffer | None) -> None:
        if not folder.path.exists():
            raise NotFound(f"{os.uname().nodename} has no job {folder.path.name}")
        self._line, self._folder = line, folder
        self._history = LateHistory(folder, offer) if offer else None
        self._unconfirmed = threading.Semaphore(0)

    def run(self, offset: int) -> None:
        """From that byte of the output, until the client has the result or has gone."""
        listener = threading.Thread(target=self._listen, daemon=True)
        listener.start()
        try:
            self._ask_for_history()
            if self._send_output(offset, listener):
                self._send_result()
                listener.join()
        finally:
            if self._history:
                self._history.close()

    def _send_output(self, offset: int, listener: threading.Thread) -> bool:
        """False if the client went first."""
        folder, asked_at = self._folder, 0.0
        told: tuple[str | None, Course] | None = None
        # Opened afresh, a file on NFS shows the last that another machine wrote.
        for goes_on in (folder.has_runner, lambda: False):
            for chunk in folder.streams.tail(goes_on, offset):
                if not listener.is_alive():
                    return False
                if chunk:
                    self._line.send("output", chunk, is_stderr=isinstance(chunk, Stderr))
                    offset += len(chunk)
                self._confirm()
                self._ask_for_history()
                if told and (
                    (told[0] is None and told[1].started_at) or time.monotonic() < asked_at + 0.1
                ):
                    continue
                asked_at = time.monotonic()
                if (told or not chunk) and (now := (folder.waiting(), folder.course())) != told:
                    told = now
                    self._line.send("waiting", reason=now[0], course=now[1])
        return True

    def _send_result(self) -> None:
        result = self._folder.ending()
        for name in RESULT_FILES:
            if (path := self._folder.path / name).exists():
                self._line.send_file(name, path)
        self._line.send("result", result=result)

    def _ask_for_history(self) -> None:
        if self._history and (offset := self._history.wanted_from()) is not None:
            self._line.send("needs_history", offset=offset)

    def _confirm(self) -> None:
        """Not while the command is behind with its input, so that the client holds back."""
        while self._unconfirmed.acquire(blocking=False):
            if self._folder.controls.is_full:
                self._unconfirmed.release()
                return
            self._line.send("delivered")

    def _listen(self) -> None:
        is_collected = False
        with contextlib.suppress(Failure, OSError):
            while not is_collected or (self._history and self._history.is_on_its_way):
                self._obey(frame := self._line.receive())
                is_collected |= frame["kind"] == "collected"

    def _obey(self, frame: Json) -> None:
        folder = self._folder
        match frame["kind"]:
            case "collected":
                folder.note_collected(is_stored=frame["is_stored"])
            case "cancel":
                folder.cancel()
            case "history" if self._history:
                self._history.write(b"".join(self._line.payload(frame)))
            case "control":
                if isinstance(control := parse_event(frame["event"]), Control):
                    folder.deliver(folder.controls, control, frame["name"])
                self._unconfirmed.release()
                self._confirm()
