"""What a client and a host say: lines of JSON, each followed by `size` bytes if it has one."""

import contextlib
import json
import os
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Literal, NamedTuple

from git_teleport import disk, shapes
from git_teleport.errors import Failure, Finding, Refusal
from git_teleport.progress import Progress, silent
from git_teleport.runner.provisions import Provisions
from git_teleport.shapes import Json
from git_teleport.units import MIB

PROTOCOL = 4
GREETING = b"git-teleport runner\n"  # what comes before it is a login script's chatter
_LONGEST_LINE = 16 * MIB


Purpose = Literal["check", "launch", "follow"]


class Beside(NamedTuple):
    """The client is on the host's own machine."""

    jobs: str  # the directory of its own job folders, which then serve both
    top: str  # of the checkout that lends its history
    git_dir: str


class FilesWanted(NamedTuple):
    path: bytes
    earlier: bool


class Greeting(NamedTuple):
    """The client's first frame."""

    purpose: Purpose = "follow"
    job: str = ""  # to follow
    checkout_key: str = ""
    directory: str | None = None  # for jobs and checkouts
    sbatch: tuple[str, ...] | None = None  # its options, if jobs go to Slurm
    beside: Beside | None = None
    provisions: Provisions = Provisions()
    files: FilesWanted | None = None  # of `job`, which then come without another round trip
    needs_engine: bool = False  # for containers


class HistoryOffer(NamedTuple):
    """A seed that a client has yet to send, for a job that it is following."""

    checksum: str
    size: int


class Hangup(Failure):
    def __init__(self) -> None:
        super().__init__("unreachable", "the connection was lost", hint="try again")


def failure_in(fields: Json) -> Failure:
    code, message, hint = (str(fields.get(key) or "") for key in ("code", "message", "hint"))
    failure = (Refusal if fields.get("is_refusal") else Failure)(code, message, hint=hint)
    with contextlib.suppress(ValueError):
        failure.details = shapes.from_json(list[str], fields.get("details"))
        failure.findings = shapes.from_json(list[Finding], fields.get("findings"))
    return failure


def parsed(shape: type[shapes.T], fields: object) -> shapes.T:
    try:
        return shapes.from_json(shape, fields)
    except ValueError:
        raise Hangup from None


class Frames:
    def __init__(self, reader: IO[bytes], writer: IO[bytes]) -> None:
        self._reader, self._writer = reader, writer
        self._turn = threading.RLock()  # one thread may send while another reads and answers
        self.reported: Failure | None = None  # by the other side

    def send(self, kind: str, payload: bytes = b"", /, **fields: object) -> None:
        self.write(shapes.dumps({"kind": kind, "size": len(payload)} | fields) + b"\n" + payload)

    def send_failure(self, failure: Failure) -> None:
        self.send("failure", is_refusal=isinstance(failure, Refusal), **vars(failure))

    def send_file(self, name: str, path: Path, progress: Progress = silent) -> int:
        with self._turn, open(path, "rb") as file:
            size = os.fstat(file.fileno()).st_size
            self.write(shapes.dumps({"kind": "file", "name": name, "size": size}) + b"\n")
            for chunk in disk.read_chunks(file):
                self.write(chunk)
                progress("Sending", file.tell(), size)
        return size

    def write(self, data: bytes) -> None:
        try:
            with self._turn:
                self._writer.write(data)
                self._writer.flush()
        except (BrokenPipeError, ValueError):  # the latter once it is closed
            raise Hangup from None

    def await_greeting(self) -> None:
        while not (line := self._reader.readline(_LONGEST_LINE)).endswith(GREETING):
            if not line:
                raise Hangup

    def receive(self) -> Json:
        """Raises the other side's failure. Read `payload` next if there is a payload."""
        try:
            frame = shapes.from_json(Json, json.loads(self._reader.readline(_LONGEST_LINE)))
            frame["size"] = shapes.from_json(int, frame.get("size"))
        except (ValueError, RecursionError):
            raise Hangup from None
        if frame.setdefault("kind", "") == "failure":
            self.reported = failure_in(frame)
            raise self.reported
        return frame

    def drain(self) -> None:
        """Until the other side goes. It may still be writing, and has yet to read why we stop."""
        for _ in disk.read_chunks(self._reader):
            pass

    def payload(self, frame: Json) -> Iterator[bytes]:
        remaining = frame["size"]
        while remaining > 0:
            if not (chunk := self._reader.read(min(remaining, disk.CHUNK_SIZE))):
                raise Hangup
            remaining -= len(chunk)
            yield chunk
