"""What crosses an ssh connection: lines of JSON, each followed by `size` bytes if it has one."""

import json
import os
from pathlib import Path
from typing import IO

from git_teleport import disk, shapes
from git_teleport.errors import Failure
from git_teleport.progress import Progress, silent
from git_teleport.shapes import Json
from git_teleport.units import MIB

PROTOCOL = 1
GREETING = b"git-teleport runner\n"  # what comes before it is a login script's chatter
RESULT_FILES = ("result.seed", "result.conversation")
_LONGEST_LINE = 16 * MIB


class Hangup(Failure):
    def __init__(self) -> None:
        super().__init__("unreachable", "the connection was lost", hint="try again")


def failure_in(fields: Json) -> Failure:
    code, message, hint = (str(fields.get(key) or "") for key in ("code", "message", "hint"))
    return Failure(code, message, hint=hint, details=map(str, fields.get("details") or ()))


class Frames:
    def __init__(self, reader: IO[bytes], writer: IO[bytes]) -> None:
        self._reader, self._writer = reader, writer

    def send(self, kind: str, payload: bytes = b"", **fields: object) -> None:
        self.write(shapes.dumps({"kind": kind, "size": len(payload)} | fields) + b"\n" + payload)

    def send_file(self, name: str, path: Path, progress: Progress = silent) -> int:
        with open(path, "rb") as file:
            size = os.fstat(file.fileno()).st_size
            self.write(shapes.dumps({"kind": "file", "name": name, "size": size}) + b"\n")
            for chunk in disk.read_chunks(file):
                self.write(chunk)
                progress("Sending", file.tell(), size)
        return size

    def write(self, data: bytes) -> None:
        try:
            self._writer.write(data)
            self._writer.flush()
        except BrokenPipeError:
            raise Hangup from None

    def await_greeting(self) -> None:
        while not (line := self._reader.readline(_LONGEST_LINE)).endswith(GREETING):
            if not line:
                raise Hangup

    def receive(self) -> Json:
        """Raises the other side's failure. Call `copy` next if there is a payload."""
        try:
            frame = shapes.from_json(Json, json.loads(self._reader.readline(_LONGEST_LINE)))
            frame["size"] = shapes.from_json(int, frame.get("size"))
        except (ValueError, RecursionError):
            raise Hangup from None
        if frame.setdefault("kind", "") == "failure":
            raise failure_in(frame)
        return frame

    def copy(self, frame: Json, file: IO[bytes]) -> None:
        remaining = frame["size"]
        while remaining > 0:
            if not (chunk := self._reader.read(min(remaining, disk.CHUNK_SIZE))):
                raise Hangup
            remaining -= file.write(chunk)
        file.flush()
