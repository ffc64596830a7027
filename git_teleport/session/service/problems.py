"""What is stopping the service. Light, since `status` reads it."""

import contextlib
import threading
import time
from collections.abc import Callable
from typing import NamedTuple

from git_teleport import disk, shapes
from git_teleport.errors import Failure, Refusal
from git_teleport.session import watched

_TASKS = {
    "watch": "watch",
    "connect": "open the store of",
    "fetch": "fetch news for",
    "look": "watch",
    "follow": "follow in",
    "send": "send from",
}


class Hindrance(NamedTuple):
    repository: str
    path: str  # of the work tree, or again of the repository
    task: str  # what cannot be done: one of _TASKS
    code: str
    message: str
    hint: str | None
    details: list[str]
    since: float

    @property
    def headline(self) -> str:
        return f"cannot {_TASKS.get(self.task, self.task)} '{self.path}': {self.message}"


class _Logged(NamedTuple):
    hindrance: Hindrance
    cause: str  # the same for all that one cure would clear


def hindrances() -> list[Hindrance]:
    return [each.hindrance for each in _recorded()]


class HindranceLog:
    """Safe to share between threads. One that `is_kept` repeats nothing after a restart."""

    def __init__(self, *, is_kept: bool) -> None:
        self._file = watched.folder() / "problems.json" if is_kept else None
        self._lock = threading.Lock()
        self._entries = {each.hindrance[:3]: each for each in (_recorded() if is_kept else ())}

    def note(self, repository: str, path: str, task: str, failure: Failure) -> Hindrance | None:
        """Returns it if nobody has been told of its cause."""
        cause = failure.code + repr(sorted({each.path for each in failure.findings}))
        cause += path if isinstance(failure, Refusal) else failure.message.partition(": ")[0]
        key = (repository, path, task)
        with self._lock:
            earlier = self._entries.get(key)
            is_new = all(each.cause != cause for each in self._entries.values())
            since = earlier.hindrance.since if earlier and earlier.cause == cause else time.time()
            said = (failure.code, failure.message, failure.hint, failure.details[:20])
            self._entries[key] = entry = _Logged(Hindrance._make([*key, *said, since]), cause)
            if entry != earlier:
                self._save()
        return entry.hindrance if is_new else None

    def clear(self, is_over: Callable[[Hindrance], bool]) -> None:
        with self._lock:
            left = {key: each for key, each in self._entries.items() if not is_over(each.hindrance)}
            if left != self._entries:
                self._entries = left
                self._save()

    def _save(self) -> None:
        if self._file:
            with contextlib.suppress(OSError):  # a full disk may be the very problem
                document = shapes.dumps(list(self._entries.values()))
                disk.write_file(self._file, document, durable=False)


def _recorded() -> list[_Logged]:
    with contextlib.suppress(OSError, ValueError):
        return shapes.loads(list[_Logged], (watched.folder() / "problems.json").read_bytes())
    return []
