"""What is done for one work tree when its time has come, by the service or by `watch --once`."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from git_teleport import caller, disk
from git_teleport.errors import Failure, Refusal
from git_teleport.model.session import Session
from git_teleport.progress import Warn
from git_teleport.repo.checkout import Checkout
from git_teleport.seed.capture.capture import Capture
from git_teleport.seed.manifest import LeftBehind
from git_teleport.seed.positions import Positions, line_of
from git_teleport.seed.restore.undo import refuse_if_interrupted
from git_teleport.seed.restore.undo_groups import sole_group
from git_teleport.session import watch
from git_teleport.session.lines import departure
from git_teleport.session.lines.exclusions import is_excluded
from git_teleport.session.lines.tips import Sighting, last_sighting
from git_teleport.session.send import luggage_of
from git_teleport.session.service.follower import LineFollower, Occupied
from git_teleport.session.snapshot import CaptureOptions, take_snapshot
from git_teleport.session.watched import WatchTerms
from git_teleport.stores.base import Store


class WatchEvent(NamedTuple):
    event: str  # "watching", "sent", "followed", "fired" or "problem"
    work_tree: str
    id: str | None = None
    title: str | None = None  # of the session or the problem, or the schedule's name
    uploaded_bytes: int = 0
    left_behind: Sequence[LeftBehind] = ()
    store: str | None = None
    failure: Failure | None = None


class Errands(NamedTuple):
    checkout: Checkout
    store: Store
    terms: WatchTerms
    hear: Callable[[WatchEvent], None]
    warn: Warn
    may_wait: bool = False  # for another run of ours; otherwise that raises Occupied

    def send(self, is_stored: Callable[[str], bool] = lambda _: False) -> str | None:
        """Returns the new session's id. `is_stored` may know, and so save asking the store."""
        checkout, store, terms = self.checkout, self.store, self.terms
        options = CaptureOptions(terms.untracked, terms.include, terms.exclude)
        with self._turn():
            LineFollower(checkout, store).recover()
            if self._is_kept_here():  # so a secret in it is no problem
                return None
            # An arrival between the snapshot and the send would make old work pass for newer.
            with _holding(disk.locked(checkout.state / "lock", wait=self.may_wait)):
                with caller.acting_in(checkout.top, caller.environ()):
                    captured = take_snapshot(checkout, options, store, warn=self.warn)
                if self._is_sent(captured, is_stored) or self._would_fork_for_nothing(captured):
                    return None
                refuse_if_interrupted(checkout)
                if not (sent := watch.send_if_changed(captured, store)):
                    return None
        said = (sent.session.id, sent.session.title, sent.uploaded_bytes)
        self.hear(WatchEvent("sent", str(checkout.top), *said, captured.all_left_behind()))
        return sent.session.id

    def prune(self) -> None:
        keep = self.terms.keep or watch.configured_keep(self.checkout.config)
        watch.prune(self.checkout, self.store, keep)

    def follow(self, sighting: Sighting, records: Mapping[str, Session]) -> bool:
        if self._is_kept_here():
            return False
        with self._turn():
            follower = LineFollower(self.checkout, self.store)
            follower.recover()
            session = follower.follow(sighting, records)
        if session:
            self.hear(WatchEvent("followed", str(self.checkout.top), session.id, session.title))
        return bool(session)

    def _is_kept_here(self) -> bool:
        return is_excluded(self.checkout.config, line_of(self.checkout.current_branch()))

    def _is_sent(self, captured: Capture, is_stored: Callable[[str], bool]) -> bool:
        if self.checkout.config.get("teleport.transcript"):  # which may have gone on alone
            return False
        luggage = luggage_of(self.checkout, self.store, captured.wishes.exclude)
        if luggage and luggage.is_unsent:
            return False
        if not (position := departure.unchanged_since(captured, is_automatic=True)):
            return False
        sighting, line = (
            last_sighting(self.checkout, self.store.location),
            departure.line_sent(captured),
        )
        return any(
            tip.line == line and position.point.is_within(tip.version) and is_stored(tip.id)
            for tip in (sighting.tips if sighting else ())
        )

    def _would_fork_for_nothing(self, captured: Capture) -> bool:
        """Edits that were sent have gone, as into a stash, and another machine has built on them.

        There is no work to save. If they come back, the line is merely behind.
        """
        checkout, line = self.checkout, departure.line_sent(captured)
        position = Positions(checkout).get(line)
        if not (position and position.has_wip and position.head == captured.snapshot.head):
            return False
        sighting = last_sighting(checkout, self.store.location)
        return not departure.has_wip(captured) and any(
            tip.line == line and tip.has_wip and not tip.point.is_within(position.version)
            for tip in (sighting.tips if sighting else ())
        )

    def _turn(self) -> contextlib.AbstractContextManager[None]:
        return _holding(sole_group(self.checkout, wait=self.may_wait))


@contextlib.contextmanager
def _holding(lock: contextlib.AbstractContextManager[object]) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(lock)
        except BlockingIOError:
            raise Occupied from None
        yield


@contextlib.contextmanager
def sole_watcher(checkout: Checkout, hint: str = "stop that first") -> Iterator[None]:
    """Refuses if the work tree has one already."""
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(disk.locked(checkout.state / "watch.lock", wait=False))
        except BlockingIOError:
            message = "this work tree is being watched already"
            raise Refusal("already_watched", message, hint=hint) from None
        yield
