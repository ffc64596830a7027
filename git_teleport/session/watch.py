"""Sending without being asked: when the work has changed and settled, or on a push."""

import contextlib
import functools
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

from git_teleport import disk
from git_teleport.errors import Refusal
from git_teleport.progress import Warn, unheard
from git_teleport.repo import identity
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.config import Config
from git_teleport.seed.capture.capture import Capture
from git_teleport.seed.capture.untracked import start_status
from git_teleport.seed.marks import Marks
from git_teleport.session import retention
from git_teleport.session.carry.files import carried_paths
from git_teleport.session.lines.held import activity
from git_teleport.session.lines.survey import survey
from git_teleport.session.lines.tips import is_in_a_line
from git_teleport.session.send import Sending, Sent, luggage_of, send, sent_before
from git_teleport.session.snapshot import CaptureOptions, take_snapshot
from git_teleport.stores.base import Store

DEFAULT_SETTLE = 10.0
_PATIENCE = 12  # settling times to wait for work that never stops changing
_RECHECK = 300.0  # seconds between full looks, for what `activity` cannot see
_FIRST_RETRY = 15.0
_IDLE_SHARE = 10  # a work tree that is slow to poll is polled less often


def configured_keep(config: Config) -> int | None:
    key = "teleport.watch.keep"
    return config.size(key, 0) if config.get(key) else None  # git's integers take units too


def is_worth_sending(captured: Capture, store: Store, pushed: Collection[str]) -> bool:
    """Not if a push leaves nothing unfinished, unless an older session would then be resumed."""
    tracking = (ref for name, ref in captured.refs.items() if name.startswith("refs/remotes/"))
    published = {*pushed, *(ref.commit for ref in tracking)}
    return bool(
        any(captured.counts())
        or captured.snapshot.operation
        or captured.snapshot.head not in published
        or Marks(captured.checkout).current()
        or ((luggage := luggage_of(captured, store)) and luggage.is_unsent)
    )


def send_if_changed(captured: Capture, store: Store) -> Sent | None:
    how = Sending(redact=not store.encrypted, automatic=True)  # nobody is there to ask for it
    return None if sent_before(captured, store, how) else send(captured, store, how)


def prune(checkout: Checkout, store: Store, keep: int | None) -> None:
    """Thin out the superseded sessions that this work tree sent unasked, or `keep` only so many."""
    here = identity.checkout_id(checkout)
    own = [
        s
        for s in store.sessions([f"checkout:{here}"])
        if is_in_a_line(s) and s.work.checkout_id == here
    ]
    recent = max(retention.RECENT if keep is None else keep, 1)
    if len(own) > recent:
        gone = retention.thinned(
            own, survey(store, checkout).tips, recent, keeps_history=keep is None
        )
        store.delete_sessions([session.id for session in gone])


class Schedule:
    """Decides when to look properly. Times are seconds on any one clock."""

    def __init__(self, settle: float) -> None:
        self._settle = settle
        self._seen: object = None
        self._due = self._deadline = 0.0  # at once
        self._retry = _FIRST_RETRY

    def is_due(self, seen: object, now: float) -> bool:
        if self._seen is not None and seen != self._seen:
            self._deadline = min(self._deadline, now + _PATIENCE * self._settle)
            self._due = now + self._settle
        self._seen = seen
        return now >= min(self._due, self._deadline)

    def pause_after(self, took: float) -> float:
        """How long to rest after a poll that took so long."""
        interval = min(max(self._settle / 4, 0.1), 5)
        return max(interval, min(_IDLE_SHARE * took, 4 * interval))

    def succeeded(self, now: float) -> None:
        self._due, self._deadline, self._retry = now + _RECHECK, float("inf"), _FIRST_RETRY

    def failed(self, now: float) -> None:
        self._due, self._deadline = now + self._retry, float("inf")
        self._retry = min(2 * self._retry, _RECHECK)


class Watcher(NamedTuple):
    checkout: Checkout
    store: Store
    snapshot: Callable[[Checkout], Capture]
    schedule: Schedule

    def poll(self, clock: Callable[[], float]) -> tuple[Sent, Capture] | None:
        """Send if it is time to. After a failure, the next attempt waits longer."""
        mark, status = Marks(self.checkout).latest(), start_status(self.checkout).result()
        ignored = (*(mark.carried if mark else ()), *carried_paths(self.checkout))
        seen, _ = activity(self.checkout, status, ignored)
        if not self.schedule.is_due(seen, clock()):
            return None
        try:
            # Afresh, so that a path which has just been excluded in config stays behind.
            captured = self.snapshot(Checkout(self.checkout.online))
            sent = send_if_changed(captured, self.store)
        except Exception:
            self.schedule.failed(clock())
            raise
        self.schedule.succeeded(clock())
        return (sent, captured) if sent else None


@contextlib.contextmanager
def sole_watcher(
    checkout: Checkout,
    store: Store,
    options: CaptureOptions,
    settle: float | None = None,
    warn: Warn = unheard,
) -> Iterator[Watcher]:
    """Refuses if the work tree has one already."""
    if settle is None:
        settle = checkout.config.duration("teleport.watch.settle", DEFAULT_SETTLE)
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(disk.locked(checkout.state / "watch.lock", wait=False))
        except BlockingIOError:
            raise Refusal(
                "already_watched", "this work tree is being watched already", hint="stop that first"
            ) from None
        snapshot = functools.partial(take_snapshot, options=options, store=store, warn=warn)
        yield Watcher(checkout, store, snapshot, Schedule(settle))
