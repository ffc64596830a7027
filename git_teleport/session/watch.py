"""Sending without being asked: when the work has changed and settled, or on a push."""

import contextlib
import functools
import os
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

from git_teleport import disk
from git_teleport.errors import NotFound, Refusal
from git_teleport.model.session import Session
from git_teleport.progress import Warn, unheard
from git_teleport.repo import identity
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.config import Config
from git_teleport.seed.capture.capture import Capture
from git_teleport.seed.capture.hashing import lstat
from git_teleport.seed.capture.untracked import start_status
from git_teleport.seed.marks import Marks, fingerprint
from git_teleport.session.send import Sending, Sent, send
from git_teleport.session.snapshot import CaptureOptions, take_snapshot
from git_teleport.stores.base import Store

DEFAULT_KEEP = 5
DEFAULT_SETTLE = 10.0
_PATIENCE = 12  # settling times to wait for work that never stops changing
_RECHECK = 300.0  # seconds between full looks, for what `activity` cannot see
_FIRST_RETRY = 15.0
_IDLE_SHARE = 10  # a work tree that is slow to poll is polled less often


def configured_keep(config: Config) -> int:
    return config.size("teleport.watch.keep", DEFAULT_KEEP)  # git's integers take units too


def is_worth_sending(captured: Capture, pushed: Collection[str]) -> bool:
    """Not if a push leaves nothing unfinished, unless an older session would then be resumed."""
    tracking = (ref for name, ref in captured.refs.items() if name.startswith("refs/remotes/"))
    published = {*pushed, *(ref.commit for ref in tracking)}
    return bool(
        any(captured.counts())
        or captured.snapshot.operation
        or captured.snapshot.head not in published
        or Marks(captured.checkout).current()
    )


def send_if_changed(captured: Capture, store: Store) -> Sent | None:
    how = Sending(redact=not store.encrypted, automatic=True)  # nobody is there to ask for it
    return None if _is_stored(captured, store) else send(captured, store, how)


def prune(checkout: Checkout, store: Store, keep: int) -> None:
    """Delete all but the newest of the sessions that this work tree sent unasked."""
    here = identity.checkout_id(checkout)
    own = [
        session.id
        for session in store.sessions([f"checkout:{here}"])
        if session.kind == "send" and (work := session.work).automatic and work.checkout_id == here
    ]
    current = Marks(checkout).current()  # the newest, even if the clock has been set back
    for session_id in own[max(keep, 1) :]:
        if session_id != current:
            with contextlib.suppress(NotFound):
                store.delete_session(session_id)


def activity(checkout: Checkout) -> object:
    """A value that changes when the work does. Unlike a capture, it writes no objects."""
    status = start_status(checkout).result()
    mark = Marks(checkout).latest()
    paths = sorted({*status.changes, *(mark.carried if mark else ())})  # some may be ignored
    files = [(info := lstat(checkout, p)) and (info.st_ctime_ns, info.st_size) for p in paths]
    inner = (Checkout.rooted_at(checkout.top / os.fsdecode(path)) for path in status.gitlinks)
    submodules = [activity(submodule) for submodule in inner if submodule]
    return status.head, status.branch, status.changes, files, submodules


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
        if not self.schedule.is_due(activity(self.checkout), clock()):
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


def _is_stored(captured: Capture, store: Store) -> bool:
    current = Marks(captured.checkout).current()
    if not (current and _is_as_marked(captured)):
        return False
    try:
        session = store.session(current)
    except NotFound:  # it was deleted, or went to another store
        return False
    # A job holds the work too, but a resume without an id would pass it over.
    return session.kind == "send" and not _has_talked_since(captured.checkout, session)


def _has_talked_since(checkout: Checkout, session: Session) -> bool:
    if not checkout.config.get("teleport.transcript"):
        return False
    from git_teleport.agents.conversation import wanted

    found = wanted(checkout.config, None, checkout.top)
    return bool(found and found.path.stat().st_mtime > session.created.timestamp())


def _is_as_marked(captured: Capture) -> bool:
    mark = Marks(captured.checkout).latest()
    return (
        mark is not None
        and mark.fingerprint == fingerprint(captured.snapshot)
        and all(_is_as_marked(submodule.capture) for submodule in captured.submodules)
    )
