"""What a job runs, and how its output becomes the log."""

import re
from collections.abc import Mapping, Sequence
from typing import BinaryIO

from git_teleport.model.result import Result
from git_teleport.runner.masker import Masker
from git_teleport.text import printable

SUMMARY_LENGTH = 200
_REMEMBERED = 4096


class Task:
    """A plain command. Its last line of output is the job's summary."""

    def __init__(self, command: Sequence[str], variables: Mapping[str, str], log: BinaryIO) -> None:
        self.command = list(command)
        self.masker = Masker(variables.values())
        self._log, self._end = log, b""

    def write(self, chunk: bytes) -> None:
        self._append(self.masker.feed(chunk))

    def conclude(self, result: Result) -> Result:
        self._append(self.masker.flush())
        text = re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", self._end.decode(errors="replace"))
        last = next(filter(None, map(str.strip, reversed(text.splitlines()))), "")
        return result._replace(summary=result.summary or printable(last)[:SUMMARY_LENGTH])

    def _append(self, text: bytes) -> None:
        self._log.write(text)
        self._log.flush()
        self._end = (self._end + text)[-_REMEMBERED:]
