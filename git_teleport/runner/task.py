"""What a job runs, and how its output becomes the log."""

import re
from collections.abc import Callable, Mapping, Sequence

from git_teleport.model.result import Result
from git_teleport.model.session import SessionContext
from git_teleport.runner.masker import Masker
from git_teleport.runner.output import OutputFile, Stderr, on_stream
from git_teleport.runner.process import Exit
from git_teleport.text import printable

SUMMARY_LENGTH = 200
_REMEMBERED = 4096
# Runs a command until it ends, or until the second argument gives a reason to stop it.
Execute = Callable[[Sequence[str], Callable[[], str | None]], Exit]


class Task:
    """A plain command. Its last line of output is the job's summary."""

    def __init__(
        self, context: SessionContext, variables: Mapping[str, str], log: OutputFile
    ) -> None:
        self.command = list(context.command)
        self.masker = Masker(variables.values())
        self._maskers = {False: self.masker, True: Masker(variables.values())}  # by `is_stderr`
        self._context, self._log, self._end = context, log, b""

    def carry_out(self, execute: Execute) -> Exit:
        return execute(self.command, lambda: None)

    def write(self, chunk: bytes) -> None:
        """No bytes mean a lull, when somebody may be waiting for a prompt or an echo."""
        if chunk:
            is_stderr = isinstance(chunk, Stderr)
            self._append(self._maskers[is_stderr].feed(chunk), is_stderr)
        elif self._context.terminal:
            self._append(self.masker.preview(), False)

    def conclude(self, result: Result) -> Result:
        for is_stderr, masker in self._maskers.items():
            self._append(masker.flush(), is_stderr)
        text = re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", self._end.decode(errors="replace"))
        last = next(filter(None, map(str.strip, reversed(text.splitlines()))), "")
        return result._replace(summary=result.summary or printable(last)[:SUMMARY_LENGTH])

    def _append(self, text: bytes, is_stderr: bool) -> None:
        self._log.write(on_stream(text, is_stderr=is_stderr))
        self._end = (self._end + text)[-_REMEMBERED:]
