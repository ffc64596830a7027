"""The directory and environment that we act in: the process's own, unless the API was given others.

Nothing below the command line reads `os.environ`, the current directory or the home directory but
through here. A new thread starts as the process, so give it `contextvars.copy_context().run`.
"""

import contextlib
import os
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from pathlib import Path

_acting: ContextVar[tuple[Path | None, Mapping[str, str]] | None] = ContextVar(
    "acting", default=None
)


@contextlib.contextmanager
def acting_in(directory: Path | None, environment: Mapping[str, str]) -> Iterator[None]:
    """With no `directory`, the process's own."""
    token = _acting.set((directory, environment))
    try:
        yield
    finally:
        _acting.reset(token)


def environ() -> Mapping[str, str]:
    return acting[1] if (acting := _acting.get()) else os.environ


def named_directory() -> Path | None:
    """For a child process, which can inherit even a current directory that has been deleted."""
    return acting[0] if (acting := _acting.get()) else None


def directory() -> Path:
    return named_directory() or Path.cwd()


def home() -> Path:
    return Path(environ().get("HOME") or Path.home())


def expand_user(text: str) -> str:
    return f"{home()}{text[1:]}" if text.partition("/")[0] == "~" else os.path.expanduser(text)


def path(text: str | os.PathLike[str]) -> Path:
    """The absolute path that the caller means."""
    expanded = Path(expand_user(os.fspath(text)))
    absolute = expanded if expanded.is_absolute() else directory() / expanded
    # It may be shown or remembered, and must outlast the directory that it was typed in.
    return Path(os.path.realpath(absolute)) if ".." in absolute.parts else absolute
