"""Learning that a store's sessions have changed, once for all the repositories that use it."""

import contextlib
import os
import threading
import time
from collections.abc import Callable, Mapping, Set
from typing import NamedTuple

from git_teleport import caller
from git_teleport.errors import Failure
from git_teleport.session.service.file_events import FileEvents
from git_teleport.stores.base import Store
from git_teleport.stores.choose import is_hub

REMOTE_INTERVAL = 60.0  # no git remote is asked more often
_IDLE_REMOTE_INTERVAL = 900.0
_UNHEARD_INTERVAL = 30.0  # a network disk tells nothing of what other machines write
_LONGEST_HUB_PAUSE = 20.0  # for one that is down, or too old to wait
_POLLING_INTERVAL = 2.0
_MOST_SORTED = 5  # new sessions that are read to see which repository they are for


class Tidings(NamedTuple):
    added: Mapping[str, Set[str] | None]  # with each one's repository keys, if those are known
    removed: Set[str]
    failure: Failure | None = None
    is_fresh_start: bool = False  # the first answer, or the first since a failure


class Subscriber(NamedTuple):
    store: Store
    environment: Mapping[str, str]
    hear: Callable[[Tidings], None]


class Feed:
    """Its thread uses the newest subscriber's store, and ends when there are none."""

    def __init__(self, events: FileEvents, first: Subscriber) -> None:
        self._events, self._subscribers = events, [first]
        self._location = first.store.location
        self._lock, self._wake = threading.Lock(), threading.Event()
        self._ids: set[str] | None = None
        self._expected: dict[str, float] = {}
        self._failure: Failure | None = None
        self._asked, self._fruitless = (
            0.0,
            0,
        )  # when, and how many times running it has been asked in vain
        threading.Thread(target=self._run, daemon=True).start()

    @property
    def is_remote(self) -> bool:
        return self._location.startswith("remote:")

    def subscribe(self, subscriber: Subscriber) -> bool:
        """False if it has ended."""
        with self._lock:
            if not self._subscribers:
                return False
            self._subscribers.append(subscriber)
            if self._ids is not None or self._failure:
                subscriber.hear(Tidings({}, set(), self._failure, is_fresh_start=True))
            return True

    def unsubscribe(self, subscriber: Subscriber) -> None:
        with self._lock:
            self._subscribers.remove(subscriber)
        self._wake.set()

    def holds(self, session_id: str) -> bool:
        return session_id in (self._ids or ()) or session_id in self._expected

    def expect(self, session_id: str) -> None:
        """It has just been sent, so if the next answer lacks it, it has been removed."""
        with self._lock:
            self._expected[session_id] = time.monotonic()

    def rouse(self, slept: float = 0) -> None:
        """Someone is at this machine, so stop backing off. Our clock has missed what it `slept`."""
        self._asked -= slept
        if self.is_remote or self._failure:
            self._fruitless = 0
            self._wake.set()

    def _run(self) -> None:
        while subscribers := self._subscribers[-1:]:
            self._asked = time.monotonic()
            self._wake.clear()
            is_folder = not (self.is_remote or is_hub(self._location))
            has_events = is_folder and self._watch_folder()
            with caller.acting_in(None, subscribers[0].environment):
                self._ask(subscribers[0].store, self._asked)
            while self._subscribers:
                left = self._asked + self._interval(is_folder, has_events) - time.monotonic()
                if left <= 0 or (self._wake.wait(left) and is_folder):
                    break
                self._wake.clear()
        self._events.watch(self._hear_folder, set())

    def _interval(self, is_folder: bool, has_events: bool) -> float:
        doubling = 2.0 ** min(self._fruitless, 10)
        if self.is_remote:
            return min(REMOTE_INTERVAL * 2 ** min(self._fruitless // 5, 4), _IDLE_REMOTE_INTERVAL)
        if is_folder:
            return _UNHEARD_INTERVAL if has_events and not self._failure else _POLLING_INTERVAL
        return min(doubling / 4, _LONGEST_HUB_PAUSE) if self._fruitless else 0

    def _watch_folder(self) -> bool:
        root = os.fsencode(os.path.realpath(self._location))
        exists = os.path.isdir(root)
        return self._events.watch(self._hear_folder, {root, root + b"/sessions"}) and exists

    def _hear_folder(self, path: bytes | None, is_folder: bool) -> None:
        self._wake.set()

    def _ask(self, store: Store, asked: float) -> None:
        before, is_fresh_start = self._ids, self._ids is None or self._failure is not None
        try:
            ids = store.session_ids(None if is_fresh_start else before)
        except Exception as error:
            self._fruitless += 1
            with self._lock:
                self._failure = Failure.of(error)
                self._tell(Tidings({}, set(), self._failure))
            return
        new = set() if before is None or is_fresh_start else ids - before
        is_worth_sorting = len(self._subscribers) > 1 and len(new) <= _MOST_SORTED
        added = {name: _keys_of(store, name) if is_worth_sorting else None for name in new}
        with self._lock:
            overdue = {name for name, when in self._expected.items() if when < asked}
            removed = (overdue | (before or set())) - ids
            self._ids, self._failure = ids, None
            self._expected = {n: t for n, t in self._expected.items() if n not in overdue | ids}
            is_news = bool(added or removed or is_fresh_start)
            has_waited = not self.is_remote and time.monotonic() - asked > _LONGEST_HUB_PAUSE
            self._fruitless = 0 if is_news or has_waited else self._fruitless + 1
            if is_news:
                self._tell(Tidings(added, removed, None, is_fresh_start))

    def _tell(self, tidings: Tidings) -> None:
        for subscriber in self._subscribers:
            subscriber.hear(tidings)


class Feeds:
    """One for each store, as one key or account sees it."""

    def __init__(self, events: FileEvents) -> None:
        self._events, self._lock = events, threading.Lock()
        self._feeds: dict[tuple[str, str], Feed] = {}

    def subscribe(self, address: str, subscriber: Subscriber) -> Feed:
        with self._lock:
            feed = self._feeds.get(key := (address, subscriber.store.viewer))
            if not (feed and feed.subscribe(subscriber)):
                feed = self._feeds[key] = Feed(self._events, subscriber)
            return feed

    def rouse(self, slept: float) -> None:
        for feed in list(self._feeds.values()):
            feed.rouse(slept)


def _keys_of(store: Store, session_id: str) -> set[str] | None:
    with contextlib.suppress(Failure, OSError):
        return set(store.session(session_id).repository_keys)
    return None
