"""One work tree under watch: when to look at it, to follow, and to send."""

import contextlib
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from git_teleport.errors import Refusal
from git_teleport.model.session import Session
from git_teleport.repo.checkout import Checkout
from git_teleport.seed.restore.lock import is_signed
from git_teleport.session.lines.tips import last_sighting
from git_teleport.session.service.alarm import NEVER, Alarm
from git_teleport.session.service.errands import Errands, sole_watcher
from git_teleport.session.service.feed import REMOTE_INTERVAL, Feed
from git_teleport.session.service.file_events import FileEvents
from git_teleport.session.service.follower import Occupied
from git_teleport.session.service.lookout import Lookout
from git_teleport.session.watched import WatchTerms

DEFAULT_SETTLE = 10.0
_RECHECK, _RARE_RECHECK = 300.0, 1800.0  # seconds between full looks, for what may go unnoticed
_GIT_AT_WORK = 30  # seconds for which an index.lock is taken to mean that files are being written


class TreeWatch:
    """Each step is given the checkout afresh, so that it goes by today's configuration."""

    def __init__(
        self, top: Path, terms: WatchTerms, events: FileEvents, wake: Callable[[], None]
    ) -> None:
        self.top, self._terms = top, terms
        self.opening, self.sending, self.following = Alarm(), Alarm(), Alarm()
        self._lookout = Lookout(events, wake, DEFAULT_SETTLE)
        self._claim = contextlib.ExitStack()
        self.is_claimed, self._pruned = False, -NEVER
        if not terms.follow:
            self.following.succeeded()

    def due(self, *, has_store: bool) -> float:
        errands = (self.sending.due, self.following.due) if has_store else ()
        return max(self.opening.due, min([self._lookout.due, *errands]))

    def claim(self, checkout: Checkout) -> None:
        try:
            self._claim.enter_context(sole_watcher(checkout))
        except Refusal:  # by a `watch` of its own, for as long as that runs
            raise Occupied from None
        self.is_claimed = True

    def close(self) -> None:
        self._lookout.close()
        self._claim.close()

    def look(self, checkout: Checkout) -> bool:
        """Whether the work has changed."""
        settle = self._terms.settle
        if settle is None:
            settle = checkout.config.duration("teleport.watch.settle", DEFAULT_SETTLE)
        self._lookout.settle = settle
        if (changed_at := self._lookout.look(checkout)) is None:
            return False
        self.sending.unsettle(changed_at, settle)
        if self._terms.follow:  # whoever is at work here is not to have files change under them
            self.following.postpone(changed_at + settle)
            self.following.unsettle(changed_at, settle)
        return True

    def hear_of_news(self) -> None:
        if self._terms.follow:
            self.following.hurry(time.monotonic())

    def follow(self, errands: Errands, records: Mapping[str, Session]) -> None:
        checkout = errands.checkout
        sighting = last_sighting(checkout, errands.store.location)
        try:
            has_taken = sighting and errands.follow(sighting, records)
        except Refusal as refusal:
            if refusal.code != "diverged" and self.look(checkout):  # an edit got there first
                raise Occupied from None
            raise
        if has_taken:
            self.look(checkout)  # so that the next tip need not wait for this one to settle
        self.following.succeeded(time.monotonic() + _RARE_RECHECK)

    def send(self, errands: Errands, feed: Feed) -> str | None:
        with contextlib.suppress(FileNotFoundError):
            lock = errands.checkout.git_dir / "index.lock"
            if time.time() - lock.stat().st_mtime < _GIT_AT_WORK and not is_signed(lock):
                raise Occupied
        if feed.is_remote:
            self.sending.first_retry = self.following.first_retry = REMOTE_INTERVAL
        sent = errands.send(feed.holds)
        if sent and self.following.is_failing:  # it may have superseded what was in the way
            self.hear_of_news()
        pause = _RARE_RECHECK if self._lookout.sees_everything else _RECHECK
        self.sending.succeeded(time.monotonic() + pause)
        return sent

    def prune(self, errands: Errands, feed: Feed) -> None:
        """It takes several connections, which a git remote is spared after most sends."""
        now = time.monotonic()
        if not feed.is_remote or self._terms.keep or now > self._pruned + _RARE_RECHECK:
            errands.prune()
            self._pruned = now
