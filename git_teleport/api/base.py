"""Where the verbs act, and the checks that their arguments share."""

import contextlib
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from git_teleport import caller, notices
from git_teleport.errors import Failure
from git_teleport.progress import Progress, Warn, silent, unheard
from git_teleport.repo import shared_ssh
from git_teleport.repo.git import LOCATING_VARIABLES

if TYPE_CHECKING:
    from git_teleport.session.surroundings import Surroundings

PathName = str | os.PathLike[str]


class Actor:
    def __init__(
        self,
        path: PathName | None = None,
        *,
        environ: Mapping[str, str] | None = None,
        store: PathName | None = None,
        progress: Progress = silent,
        warn: Warn = unheard,
        notice: Warn = unheard,
    ) -> None:
        self._environment = dict(os.environ if environ is None else environ)
        self._directory: Path | None = None
        if path is not None:
            with caller.acting_in(None, self._environment):
                self._directory = Path(os.path.realpath(caller.path(path)))
            for name in LOCATING_VARIABLES:  # a hook's would name another repository
                self._environment.pop(name, None)
        self._store = None if store is None else os.fspath(store)
        self._progress, self._warn, self._notice = progress, warn, notice

    def _surroundings(self) -> "Surroundings":
        from git_teleport.session.surroundings import surroundings

        return surroundings(self._store)

    def _has_hub(self) -> bool:
        from git_teleport.repo.config import Config
        from git_teleport.stores.choose import chosen_location, is_hub

        return is_hub(chosen_location(self._store, Config.read()))

    def _collecting_firings(self, here: "Surroundings") -> contextlib.AbstractContextManager[None]:
        """What a hub's schedules have started joins this machine's own jobs."""
        from git_teleport.stores.choose import is_hub

        if not is_hub(here.store.location):
            return contextlib.nullcontext()
        from git_teleport.jobs.schedules.hub_firings import collecting

        return collecting(here, self._warn)

    @contextlib.contextmanager
    def _acting(self) -> Iterator[None]:
        """Every use case runs inside this. A generator must not yield from within it."""
        if self._directory and not self._directory.is_dir():
            hint = "name a checkout, or the directory to make one in"
            raise Failure("not_found", f"there is no directory '{self._directory}'", hint=hint)
        try:
            with (
                caller.acting_in(self._directory, self._environment),
                notices.listening(self._notice),
                shared_ssh.one_command(),
            ):
                yield
        except BrokenPipeError:
            raise
        except OSError as error:
            raise Failure.of(error) from error


def as_words(given: PathName | Iterable[PathName]) -> list[str]:
    if isinstance(given, str | os.PathLike):
        return [os.fspath(given)]
    return [os.fspath(each) for each in given]


def require_scope(scope: str | None) -> None:
    if scope not in (None, "auto", "all", "head", "squashed"):
        hint = "use auto, all, head or squashed"
        raise Failure("usage", f"there is no scope '{scope}'", hint=hint)


def require_positive(name: str, number: int | None) -> None:
    if number is not None and number < 1:
        raise Failure("usage", f"{name} must be 1 or more, not {number}")
