"""Failures that a user can act on."""

import errno
import os
from collections.abc import Iterable
from typing import NamedTuple

from git_teleport.text import printable

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT)
_OS_HINTS = {
    **dict.fromkeys(_NO_ROOM, "free some disk space and try again"),
    errno.EACCES: "check its owner and permissions",
}


class Finding(NamedTuple):
    """A file that a failure is about."""

    path: bytes  # from the top of the work tree
    reason: str = ""
    line: int | None = None
    commit: str | None = None  # that holds it, if the work tree is not meant

    def __str__(self) -> str:
        where = printable(self.path) + (f":{self.line}" if self.line else "")
        where += f" in {self.commit[:12]}" if self.commit else ""
        return f"{where}: {self.reason}" if self.reason else where


class Failure(Exception):
    """Something could not be done. `code` is stable for scripts; `hint` is the next step.

    Messages follow git's: lower case, the problem first, no full stop. They may quote untrusted
    text, which is escaped when it is shown. `details` are listed one to a line under the message,
    and include a line for each of the `findings`.

    A hint's clauses are joined by "; ". One that names an option is shown only by commands that
    have it, so an option of another command goes in quotes, with that command.
    """

    def __init__(
        self,
        code: str,
        message: str,
        *,
        hint: str | None = None,
        details: Iterable[str] = (),
        findings: Iterable[Finding] = (),
    ) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.hint = hint
        self.findings = list(findings)
        self.details = [*details, *map(str, self.findings)]

    @staticmethod
    def of(error: Exception) -> "Failure":
        if isinstance(error, Failure):
            return error
        if not isinstance(error, OSError):
            return Failure(
                "internal",
                f"unexpected {type(error).__name__}: {error}",
                hint="this is a bug, so please report it; add -v for its traceback",
            )
        is_named = isinstance(error.filename, str | bytes | os.PathLike)
        subject = f"'{os.fsdecode(error.filename)}': " if is_named else ""
        return Failure(
            "disk_full" if error.errno in _NO_ROOM else "os_error",
            f"{subject}{error.strerror or error}",
            hint=_OS_HINTS.get(error.errno or 0, "check the path and try again"),
        )


class Refusal(Failure):
    """It could have been done, but would lose or leak something. Nothing was changed."""


class NotFound(Failure):
    def __init__(self, message: str, *, hint: str | None = None) -> None:
        super().__init__("not_found", message, hint=hint)


class BadSeed(Failure):
    def __init__(self, message: str, *, hint: str = "ask for the work to be sent again") -> None:
        super().__init__("bad_seed", message, hint=hint)
