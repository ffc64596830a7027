"""The three ways to run `watch`: once, on one work tree, and on every watched repository."""

import contextlib
import queue
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from git_teleport import caller
from git_teleport.errors import Failure
from git_teleport.progress import Warn
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.git import unlocated_environment
from git_teleport.session import watched
from git_teleport.session.lines.survey import survey
from git_teleport.session.service import health
from git_teleport.session.service.errands import Errands, WatchEvent, sole_watcher
from git_teleport.session.service.feed import Feeds
from git_teleport.session.service.file_events import open_file_events
from git_teleport.session.service.follower import Occupied
from git_teleport.session.service.problems import HindranceLog
from git_teleport.session.service.repository_watch import Commons, RepositoryWatch
from git_teleport.session.service.whereabouts import Relocated, linked_work_trees, open_repository
from git_teleport.session.surroundings import Companion
from git_teleport.session.watched import Watched, WatchTerms
from git_teleport.stores.ahead import FetchedAhead
from git_teleport.stores.choose import open_store

_TICK = 1.0  # seconds
_SLEEP = 10.0  # a step of the wall clock that means the machine has been asleep
_LAST_WORDS = 10.0  # for what is under way when it is told to stop
_SERVICE_HINT = "the service has it, so change how with 'git teleport watch --install'"


class Watch:
    """`terms` and `store` override what is remembered. `hear` is called on the caller's thread."""

    def __init__(
        self,
        terms: WatchTerms,
        store: str | None,
        hear: Callable[[WatchEvent], None],
        warn: Warn,
        on_news: Companion = lambda _: contextlib.nullcontext(),
    ) -> None:
        self._terms, self._hear, self._warn = terms, hear, warn
        self._on_news = on_news
        self._variables = {"GIT_TELEPORT_STORE": watched.anchored(store)} if store else {}
        self._events: queue.SimpleQueue[WatchEvent] = queue.SimpleQueue()
        self._running: dict[str, RepositoryWatch] = {}

    def once(self, checkout: Checkout) -> None:
        is_served = watched.entry_of(checkout) and health.is_running()
        with contextlib.nullcontext() if is_served else sole_watcher(checkout):
            self._run_errands(checkout, self._terms, self._variables.get("GIT_TELEPORT_STORE"))

    def all_once(self) -> None:
        for entry in map(self._overridden, watched.entries()):
            with (
                caller.acting_in(Path(entry.path), entry.environment()),
                self._reporting(entry.path),
            ):
                main = open_repository(entry)
                for top in [main.top] * (not main.is_bare) + [*linked_work_trees(main.common_dir)]:
                    with self._reporting(str(top)):
                        self._run_errands(Checkout.at(top), entry.terms, None)

    def work_tree(self, checkout: Checkout, until: Callable[[], bool]) -> None:
        named = self._variables.get("GIT_TELEPORT_STORE") or caller.environ().get(
            "GIT_TELEPORT_STORE"
        )
        open_store(named, checkout.config)  # with someone there to be told, or asked
        variables = {"GIT_TELEPORT_STORE": watched.anchored(named)} if named else {}
        entry = Watched(str(checkout.top), self._terms, watched.present_variables() | variables)
        is_served = watched.entry_of(checkout) and health.is_running()
        with (
            sole_watcher(checkout, *[_SERVICE_HINT] * bool(is_served)),
            self._commons(is_service=False) as commons,
        ):
            self._running[entry.path] = RepositoryWatch(entry, commons, checkout)
            for _ in self._ticks(commons, until):
                if not checkout.git_dir.exists():
                    hint = "if it has moved, run this again there"
                    raise Failure("repository_missing", f"'{checkout.top}' has gone", hint=hint)

    def everything(self, until: Callable[[], bool], tick: Callable[[], None]) -> None:
        if not (entries := watched.entries()):
            self._warn("no repository is watched yet; add one with 'git teleport watch --install'")
        with health.sole_service(), self._commons(is_service=True) as commons:
            for _ in self._ticks(commons, until):
                with contextlib.suppress(Failure, OSError):  # which `status` reports
                    entries = watched.entries()
                self._keep_up(entries, commons)
                tick()

    def _keep_up(self, entries: list[Watched], commons: Commons) -> None:
        wanted = {entry.path: self._overridden(entry) for entry in entries}
        for path, running in list(self._running.items()):
            if running.entry != wanted.get(path):
                running.stop()
            if running.has_ended():
                del self._running[path]
        for path in wanted.keys() - self._running.keys():
            self._running[path] = RepositoryWatch(wanted[path], commons)
        commons.log.clear(lambda hindrance: hindrance.repository not in wanted)

    def _overridden(self, entry: Watched) -> Watched:
        terms, variables = self._terms.over(entry.terms), entry.variables | self._variables
        return entry._replace(terms=terms, variables=variables)

    def _ticks(self, commons: Commons, until: Callable[[], bool]) -> Iterator[None]:
        skew = time.time() - time.monotonic()
        while not until():
            yield
            with contextlib.suppress(queue.Empty):
                self._hear(self._events.get(timeout=_TICK))
            earlier, skew = skew, time.time() - time.monotonic()
            if skew - earlier > _SLEEP:
                commons.feeds.rouse(skew - earlier)

    @contextlib.contextmanager
    def _commons(self, *, is_service: bool) -> Iterator[Commons]:
        with (
            contextlib.closing(open_file_events()) as events,
            caller.acting_in(caller.named_directory(), unlocated_environment()),
        ):
            log, turns = HindranceLog(is_kept=is_service), threading.Semaphore(2)
            try:
                yield Commons(
                    events, Feeds(events), log, turns, self._events.put, self._warn, self._on_news
                )
            finally:
                deadline = time.monotonic() + _LAST_WORDS
                for running in self._running.values():
                    running.stop()
                while self._running:
                    self._running.popitem()[1].has_ended(deadline - time.monotonic())

    def _run_errands(self, checkout: Checkout, terms: WatchTerms, location: str | None) -> None:
        store = open_store(location, checkout.config)
        store.use_copies(FetchedAhead(checkout.shared_state))
        self._hear(WatchEvent("watching", str(checkout.top), store=store.location))
        errands = Errands(checkout, store, terms, self._hear, self._warn, may_wait=True)
        try:
            if terms.follow:
                with contextlib.suppress(Occupied):
                    errands.follow(survey(store, checkout), {})
        finally:  # work that has diverged is sent all the same
            if errands.send():
                errands.prune()

    @contextlib.contextmanager
    def _reporting(self, path: str) -> Iterator[None]:
        try:
            yield
        except Relocated:
            self._warn(f"'{path}' has moved, and will be found next time")
        except BrokenPipeError:
            raise
        except (Failure, OSError) as error:
            failure = Failure.of(error)
            self._hear(
                WatchEvent(
                    "problem", path, None, f"in '{path}': {failure.message}", failure=failure
                )
            )
