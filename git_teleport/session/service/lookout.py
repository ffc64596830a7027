"""Noticing that a work tree's work has changed: by file events, or else by polling."""

import threading
import time
from collections.abc import Callable

from git_teleport.repo.checkout import Checkout
from git_teleport.seed.capture.untracked import start_status
from git_teleport.seed.marks import Marks
from git_teleport.session.carry.files import carried_paths
from git_teleport.session.carry.names import carried_names
from git_teleport.session.lines.held import activity
from git_teleport.session.service.alarm import NEVER
from git_teleport.session.service.file_events import FileEvents
from git_teleport.session.service.territory import Territory

_SHARE = 10  # a work tree that is slow to look at is looked at less often
_POLLING_SHARE, _SLOWEST_POLL = 50, 60.0
_RETRY_EVENTS = 300.0


class Lookout:
    """An event only prompts a look, and git says whether it was work. `wake` is for the prompt."""

    def __init__(self, events: FileEvents, wake: Callable[[], None], settle: float) -> None:
        self.settle, self.has_events = settle, False
        self._events, self._wake, self._lock = events, wake, threading.Lock()
        self._territory: Territory | None = None
        self._seen: int | None = None
        self._stirred: tuple[float, float] | None = None  # the first and last event since a look
        self._is_outdated = True  # the territory is
        self._looked = self._mapped = -NEVER
        self._took = 0.0

    @property
    def due(self) -> float:
        interval = min(max(self.settle / 4, 0.1), 5)
        if not self.has_events:
            return self._looked + max(interval, min(_POLLING_SHARE * self._took, _SLOWEST_POLL))
        stirred = self._stirred
        pause = min(max(interval, _SHARE * self._took), max(self.settle, 0.1))
        return stirred[0] + pause if stirred else NEVER

    @property
    def sees_everything(self) -> bool:
        """Files that go though they are ignored may appear in folders that are not watched."""
        return self.has_events and not (self._territory and self._territory.carried)

    def look(self, checkout: Checkout) -> float | None:
        """When the work changed, if it has since the last look."""
        with self._lock:
            stirred, self._stirred = self._stirred, None
            is_outdated, self._is_outdated = self._is_outdated, False
        if self.has_events and not stirred:
            return None
        try:
            return self._look(checkout, stirred[1] if stirred else None, is_outdated)
        except BaseException:
            self._stir(is_folder=True)
            raise

    def close(self) -> None:
        self._events.watch(self._hear, set())

    def _look(self, checkout: Checkout, heard_at: float | None, is_outdated: bool) -> float | None:
        self._looked = started = time.monotonic()
        mark, status = Marks(checkout).latest(), start_status(checkout).result()
        carried = (*(mark.carried if mark else ()), *carried_paths(checkout))
        seen = hash(ascii(activity(checkout, status, carried)[0]))
        self._took = time.monotonic() - started
        changed_at = heard_at if heard_at and self.has_events else started
        if known := self._territory:
            is_outdated |= status._replace(changes={})[2:] != known.status[2:]
            is_outdated |= known.names != carried_names(checkout.config)
            is_outdated |= known.carried != set(filter(status.is_ignored, carried))
        if is_outdated if self.has_events else started > self._mapped + _RETRY_EVENTS:
            self._territory = territory = Territory(checkout, status, carried)
            self.has_events = self._events.watch(self._hear, territory.folders)
            self._mapped = started
            if not known or territory.folders - known.folders:  # nothing was heard from those
                changed_at = started
                self._stir()
        earlier, self._seen = self._seen, seen
        return changed_at if earlier not in (None, seen) else None

    def _hear(self, path: bytes | None, is_folder: bool) -> None:
        if path is None or not self._territory or self._territory.matters(path):
            self._stir(is_folder=is_folder)

    def _stir(self, *, is_folder: bool = False) -> None:
        with self._lock:
            now, earlier = time.monotonic(), self._stirred
            self._stirred = (earlier[0] if earlier else now, now)
            self._is_outdated |= is_folder
        if not earlier:
            self._wake()
