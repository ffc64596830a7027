"""One repository under watch. It has a thread, so a store that hangs holds up no other."""

import contextlib
import os
import queue
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from git_teleport import caller
from git_teleport.errors import Failure
from git_teleport.model.session import Session
from git_teleport.progress import Warn
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.config import Config
from git_teleport.session.find import keys_to_search
from git_teleport.session.lines.survey import survey
from git_teleport.session.lines.tips import last_sighting
from git_teleport.session.service.alarm import NEVER, Alarm
from git_teleport.session.service.alerts import alert
from git_teleport.session.service.errands import Errands, WatchEvent
from git_teleport.session.service.feed import REMOTE_INTERVAL, Feeds, Tidings
from git_teleport.session.service.file_events import FileEvents
from git_teleport.session.service.follower import Occupied
from git_teleport.session.service.prefetch import OF_ONE_SESSION, prefetch
from git_teleport.session.service.problems import HindranceLog
from git_teleport.session.service.store_link import StoreLink
from git_teleport.session.service.tree_watch import TreeWatch
from git_teleport.session.service.unattended import unattended_environment
from git_teleport.session.service.whereabouts import Relocated, linked_work_trees, open_repository
from git_teleport.session.surroundings import Companion, Surroundings
from git_teleport.session.watched import Watched

_SOON, _OCCUPIED = 0.5, 2.0  # seconds
_LAGS = 5  # failures to read a session that are put down to a folder still syncing
_UNHEARD = 30.0  # between looks for new work trees, without file events


class Commons(NamedTuple):
    """What all the repositories in a process share."""

    events: FileEvents
    feeds: Feeds
    log: HindranceLog
    turns: threading.Semaphore  # for looks, which take memory in proportion to the work tree
    hear: Callable[[WatchEvent], None]
    warn: Warn
    on_news: Companion


class RepositoryWatch:
    """With `only`, just that work tree, which the caller has claimed."""

    def __init__(self, entry: Watched, commons: Commons, only: Checkout | None = None) -> None:
        self.entry, self._commons, self._only = entry, commons, only
        self._environment = unattended_environment(entry.environment())
        self._wake, self._stop = threading.Event(), threading.Event()
        self._tidings: queue.SimpleQueue[Tidings] = queue.SimpleQueue()
        self._link = StoreLink(commons.feeds, self._hear_store)
        self._opening, self._linking, self._fetching = Alarm(2, 60), Alarm(2, 30), Alarm(2)
        self._fetching.succeeded()  # until the feed has first answered
        self._has_store = False
        self._trees: dict[Path, TreeWatch] = {}
        self._config: Config | None = None
        self._head_file = Path(entry.path)
        self._sent: set[str] = set()
        self._records: dict[str, Session] = {}
        self._feed_failures = 0
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stop.set()
        self._wake.set()

    def has_ended(self, seconds: float = 0) -> bool:
        self._thread.join(max(seconds, 0))
        return not self._thread.is_alive()

    def _run(self) -> None:
        while not self._stop.is_set():
            if self._due() <= time.monotonic():
                with (
                    caller.acting_in(Path(self.entry.path), self._environment),
                    self._trying(self.entry.path, "watch", self._opening),
                ):
                    self._round()
            self._wake.wait(min(max(self._due() - time.monotonic(), 0), threading.TIMEOUT_MAX))
            self._wake.clear()
        for tree in self._trees.values():
            tree.close()
        self._link.close()
        self._commons.events.watch(self._hear_repository, set())

    def _due(self) -> float:
        if self._opening.is_failing:
            return self._opening.due
        trees = (tree.due(has_store=self._has_store) for tree in self._trees.values())
        fetching = self._fetching.due if self._has_store else NEVER
        prompted = NEVER if self._tidings.empty() else -NEVER
        return min(self._opening.due, self._linking.due, fetching, prompted, *trees)

    def _round(self) -> None:
        self._opening.postpone(NEVER)
        main = self._open()
        self._config, self._head_file, path = main.config, main.git_dir / "HEAD", self.entry.path
        has_events = self._find_trees(main)
        if self._linking.due <= time.monotonic() or self._link.is_outdated(main):
            with self._trying(path, "connect", self._linking):
                if self._link.renew(main):
                    self._commons.hear(
                        WatchEvent("watching", path, store=self._link.store.location)
                    )
                self._linking.succeeded()
        self._take_tidings(main)
        if self._has_store and self._fetching.due <= time.monotonic():
            with self._trying(path, "fetch", self._fetching):
                self._fetch(main)
        for tree in self._trees.values():
            if tree.due(has_store=self._has_store) <= time.monotonic():
                with (
                    caller.acting_in(tree.top, self._environment),
                    self._trying(str(tree.top), "look", tree.opening),
                ):
                    self._visit(tree, main)
        again = NEVER if has_events else time.monotonic() + _UNHEARD
        self._opening.succeeded(min(self._opening.due, again))

    def _open(self) -> Checkout:
        if self._only:
            return Checkout.located(self._only.top, self._only.git_dir)
        return open_repository(self.entry)

    def _find_trees(self, main: Checkout) -> bool:
        """Returns whether file events will tell of others."""
        folders = [
            main.common_dir,
            main.common_dir / "worktrees",
            *main.common_dir.glob("worktrees/*"),
        ]
        has_events = self._commons.events.watch(self._hear_repository, {*map(os.fsencode, folders)})
        tops = [] if main.is_bare else [main.top]
        tops += () if self._only else linked_work_trees(main.common_dir)
        for top in self._trees.keys() - tops:
            self._trees.pop(top).close()
        for top in tops:
            if top not in self._trees:
                tree = TreeWatch(top, self.entry.terms, self._commons.events, self._wake.set)
                self._trees[top], tree.is_claimed = tree, bool(self._only)
        entry, paths = self.entry, {self.entry.path, *map(str, tops)}
        self._commons.log.clear(
            lambda each: (
                each.repository == entry.path
                and (each.path not in paths or (each.task == "follow" and not entry.terms.follow))
            )
        )
        return has_events

    def _visit(self, tree: TreeWatch, main: Checkout) -> None:
        checkout = main if tree.top == main.top else Checkout.at(tree.top)
        commons, path = self._commons, str(tree.top)
        if not tree.is_claimed:
            tree.claim(checkout)
        with commons.turns:
            has_changed = tree.look(checkout)
        tree.opening.succeeded(-NEVER)
        if not self._has_store:
            return
        store, feed = self._link.store, self._link.feed
        if has_changed:
            feed.rouse()
        errands = Errands(checkout, store, self.entry.terms, commons.hear, commons.warn)
        if tree.following.due <= time.monotonic() and not self._stop.is_set():
            with self._trying(path, "follow", tree.following):
                tree.follow(errands, self._records)
        if tree.sending.due <= time.monotonic() and not self._stop.is_set():
            with self._trying(path, "send", tree.sending):
                if sent := tree.send(errands, feed):
                    self._sent.add(sent)
                    feed.expect(sent)
                    tree.prune(errands, feed)

    def _fetch(self, main: Checkout) -> None:
        store = self._link.store
        if self._link.feed.is_remote:
            self._fetching.first_retry = REMOTE_INTERVAL
        store.unreadable.clear()
        with self._commons.on_news(Surroundings(main, main.config, store)):
            sighting = survey(store, main)
            for tree in self._trees.values():
                tree.hear_of_news()
            self._records = prefetch(main, store, sighting)
            self._fetching.succeeded()

    def _take_tidings(self, main: Checkout) -> None:
        now = time.monotonic()
        self._has_store &= self._link.is_open
        while not self._tidings.empty():
            added, removed, failure, is_fresh_start = self._tidings.get()
            self._has_store = self._link.is_open
            if not self._has_store:
                continue
            self._feed_failures = self._feed_failures + 1 if failure else 0
            if failure:
                if self._feed_failures > 1:  # once is to be expected after a sleep
                    self._report(self.entry.path, "fetch", failure)
                continue
            sighting = last_sighting(main, self._link.store.location)
            is_tip_gone = bool(sighting and any(tip.id in removed for tip in sighting.tips))
            foreign = [keys for name, keys in added.items() if name not in self._sent]
            self._sent -= added.keys()
            ours = (
                set(keys_to_search(main)) if any(foreign) and not main.shallow_commits() else None
            )
            is_ours = any(not (keys and ours) or keys & ours for keys in foreign)
            if is_fresh_start or is_tip_gone or is_ours:
                self._fetching.hurry(now)
            for tree in self._trees.values() if is_fresh_start or is_tip_gone else ():
                tree.sending.hurry(now)

    def _hear_store(self, tidings: Tidings) -> None:
        self._tidings.put(tidings)
        self._wake.set()

    def _hear_repository(self, path: bytes | None, is_folder: bool) -> None:
        """Of its work trees, and its configuration."""
        if is_folder or not path or path.endswith((b"/gitdir", b"/index", b"/config")):
            self._opening.hurry(time.monotonic() + _SOON)
            self._wake.set()

    @contextlib.contextmanager
    def _trying(self, path: str, task: str, alarm: Alarm) -> Iterator[None]:
        """Whatever goes wrong is reported, and tried again later."""
        try:
            yield
        except Relocated:
            self.stop()
        except Occupied:
            alarm.postpone(time.monotonic() + _OCCUPIED)
        except Exception as error:
            failure = Failure.of(error)
            is_lagging = task in ("fetch", "follow") and failure.code in OF_ONE_SESSION
            is_excused = alarm.failures < (_LAGS if is_lagging else task in ("fetch", "watch"))
            alarm.failed(time.monotonic())
            if task != "watch" and not os.path.exists(self._head_file):
                self._opening.hurry(time.monotonic())
            elif not (is_excused or self._stop.is_set()):
                self._report(path, task, failure)
        else:
            key = (self.entry.path, path, task)
            self._commons.log.clear(lambda hindrance: hindrance[:3] == key)

    def _report(self, path: str, task: str, failure: Failure) -> None:
        if failure.code == "repository_missing":  # the rest, if only from its going, is moot
            self._commons.log.clear(lambda each: each.repository == path and each.task != task)
        if hindrance := self._commons.log.note(self.entry.path, path, task, failure):
            self._commons.hear(
                WatchEvent("problem", path, None, hindrance.headline, failure=failure)
            )
            alert(hindrance, self._config)
