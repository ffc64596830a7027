"""Reading JSON Lines that another program wrote, and may be writing now.

Records have no fixed shape. A line or a field that is not what we expect reads as empty.
"""

import codecs
import contextlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from git_teleport.agents import compression
from git_teleport.disk import CHUNK_SIZE
from git_teleport.errors import Failure
from git_teleport.units import MIB, format_size

Record = dict[str, Any]
MAX_RECORD_SIZE = 64 * MIB
_BACKWARD_STEP = 1 << 16
_UNREADABLE: compression.Errors = (*compression.DAMAGE, Failure)


class BadTranscript(Failure):
    def __init__(self, message: str) -> None:
        hint = "name a conversation of Claude Code or Codex: JSON Lines in UTF-8, as they write it"
        super().__init__("bad_transcript", message, hint=hint)


def parse(line: bytes) -> Record:
    try:
        return as_object(json.loads(line.removeprefix(codecs.BOM_UTF8).decode(errors="replace")))
    except (ValueError, RecursionError):
        return {}


def encode(record: Record) -> bytes:
    return json.dumps(record, separators=(",", ":")).encode() + b"\n"


def as_object(value: object) -> Record:
    return value if isinstance(value, dict) else {}


def as_objects(value: object) -> list[Record]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def as_text(value: object) -> str:
    return value if isinstance(value, str) else ""


@contextlib.contextmanager
def opened(path: Path) -> Iterator[IO[bytes]]:
    """A seekable file of plain lines, though the agent may have compressed it."""
    if path.suffix != ".zst":
        with open(path, "rb") as file:
            yield file
        return
    with open(path, "rb") as file, tempfile.TemporaryFile() as plain:
        try:
            with compression.reader(file) as compressed:
                shutil.copyfileobj(compressed, plain, CHUNK_SIZE)
        except _UNREADABLE as error:
            raise BadTranscript(f"'{path}' cannot be decompressed: {error}") from None
        plain.seek(0)
        yield plain


def lines(file: IO[bytes]) -> Iterator[bytes]:
    while line := file.readline(MAX_RECORD_SIZE + 1):
        _check_size(len(line))
        yield line


def records(file: IO[bytes]) -> Iterator[Record]:
    return filter(None, map(parse, lines(file)))


def lines_backward(file: IO[bytes]) -> Iterator[bytes]:
    """Last first, without line feeds. The first is whatever follows the last line feed."""
    position, rest = file.seek(0, os.SEEK_END), b""
    while position:
        size = min(position, max(_BACKWARD_STEP, len(rest)))
        position = file.seek(position - size)
        rest, *whole = (file.read(size) + rest).split(b"\n")
        _check_size(len(rest))
        yield from reversed(whole)
    yield rest


def records_backward(file: IO[bytes]) -> Iterator[Record]:
    return filter(None, map(parse, lines_backward(file)))


def whole_size(file: IO[bytes]) -> int:
    """The file's size without a half-written last line."""
    while True:
        size = file.seek(0, os.SEEK_END)
        last = next(lines_backward(file))
        if size == file.seek(0, os.SEEK_END):  # or else the agent has just added to it
            return size if parse(last) else size - len(last)


def check_sizes(file: IO[bytes]) -> None:
    """Refuse now any record that would be too large to read later."""
    if file.seek(0, os.SEEK_END) > MAX_RECORD_SIZE:
        file.seek(0)
        for _ in lines(file):
            pass


def _check_size(size: int) -> None:
    if size > MAX_RECORD_SIZE:
        raise Failure(
            "too_large",
            f"a record of the conversation is larger than {format_size(MAX_RECORD_SIZE)}",
            hint="move the work without its conversation",
        )
