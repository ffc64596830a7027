"""Markdown and highlighting, within a limit of time.

Both rest on regular expressions, which an odd input can keep busy for hours, and no thread can be
stopped. So they run in a process of their own, and what that does not finish is shown plain.
"""

import contextlib
import json
import subprocess
import threading
from collections.abc import Sequence
from typing import NamedTuple

from git_teleport.runner import interpreter

_PATIENCE = 3  # seconds that a page waits for its turn
_LONGEST_TEXT = 200_000


class Passage(NamedTuple):
    file_name: str | None  # which tells its language; None for Markdown
    text: str


class Typesetter:
    """Its process starts when it is first needed, and ends with its input, so with ours."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None

    def html_of(self, passages: Sequence[Passage]) -> list[str | None]:
        """Safe to place in a page. None for each that is to be shown plain."""
        wanted = [each for each in dict.fromkeys(passages) if 0 < len(each.text) <= _LONGEST_TEXT]
        wanted.sort(key=lambda each: len(each.text))  # should time run out, few go without
        answers = []
        if wanted and self._lock.acquire(timeout=_PATIENCE):
            try:
                answers = self._ask(wanted)
            finally:
                self._lock.release()
        return [*map(dict(zip(wanted, answers, strict=False)).get, passages)]

    def _ask(self, passages: Sequence[Passage]) -> list[str | None]:
        answers: list[str | None] = []
        with contextlib.suppress(OSError, ValueError):
            process = self._process = self._process or _start()
            assert process.stdin and process.stdout
            process.stdin.write(json.dumps(passages).encode() + b"\n")
            process.stdin.flush()
            for _ in passages:
                answers.append(json.loads(process.stdout.readline()))
        if self._process and len(answers) < len(passages):
            with contextlib.suppress(OSError), self._process as spent:
                self._process = None
                spent.kill()
        return answers


def _start() -> subprocess.Popen[bytes]:
    command, pipe = interpreter.command("hub.pages.session.markup"), subprocess.PIPE
    return subprocess.Popen(
        command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, start_new_session=True
    )
