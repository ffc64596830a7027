"""`watch --follow`: taking the current line's tip unasked, when that can lose nothing."""

import contextlib
import time
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from git_teleport import disk, shapes
from git_teleport.errors import Failure, NotFound, Refusal
from git_teleport.model.session import Session
from git_teleport.progress import silent
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.refnames import short_name
from git_teleport.seed.manifest import Snapshot
from git_teleport.seed.marks import Marks
from git_teleport.seed.operation import read_operation
from git_teleport.seed.positions import Positions, line_of
from git_teleport.seed.restore.journal import FOLLOW
from git_teleport.seed.restore.move import Move
from git_teleport.seed.restore.rollback import roll_back
from git_teleport.session.carry.arrival import deliver
from git_teleport.session.carry.inventory import Occasion
from git_teleport.session.lines.arrival import LineArrival
from git_teleport.session.lines.standing import LineState, standing_in
from git_teleport.session.lines.tips import Sighting, Tip
from git_teleport.session.resume import ResumeOptions, take
from git_teleport.stores.base import Store

_STALE_LOCK = 600  # seconds


class Occupied(Exception):
    """Git, or another run of ours, is at work here. It will soon be done."""


class _Unsuitable(Exception):
    """It is not to be followed as things are, and nothing is wrong with that."""


class _Attempt(NamedTuple):
    """Noted before anything is written, for whoever comes after a kill."""

    session_id: str
    targets: dict[str, Snapshot]  # by work tree, once they are known


class LineFollower:
    def __init__(self, checkout: Checkout, store: Store) -> None:
        self._checkout, self._store = checkout, store
        self._note = checkout.state / "following"
        self._head: str | None = None  # when the tip was chosen

    def follow(self, sighting: Sighting, records: Mapping[str, Session]) -> Session | None:
        """Returns the session that it took. `records` are some that need not be read again."""
        session = None
        if tip := self._tip_to_take(sighting):
            session = records.get(tip.id) or self._store.session(tip.id)
            if not self._take(session, may_write=True):
                return None
        self._take_carried(sighting, session)
        return session

    def recover(self) -> None:
        """After a kill, have the work tree wholly as it was, or known for what it has become."""
        if not (attempt := self._last_attempt()):
            return
        targets = {Path(top): snapshot for top, snapshot in attempt.targets.items()}
        if targets:  # it may have been moved since
            targets[self._checkout.top] = targets.pop(min(targets))
        if not roll_back(self._checkout, targets) and targets:
            with contextlib.suppress(NotFound, Refusal):
                self._take(self._store.session(attempt.session_id), may_write=False)
        self._note.unlink(missing_ok=True)

    def _tip_to_take(self, sighting: Sighting) -> Tip | None:
        checkout = self._checkout
        line = line_of(checkout.current_branch())
        position, tips = Positions(checkout).get(line), [t for t in sighting.tips if t.line == line]
        taken = position.version if position else {}
        if all(tip.point.is_within(taken) for tip in tips) or _is_in_an_operation(checkout):
            return None
        self._head = checkout.resolve("HEAD")
        _wait_for_git(checkout)
        standing = standing_in(checkout, sighting._replace(tips=tips), keeps_heads_apart=True)
        if standing.equals:  # or the next edit here would make a rival of that tip
            Positions(checkout).include(standing.line, standing.equals)
        if standing.state == LineState.DIVERGED:
            raise Refusal(
                "diverged",
                f"the work on '{short_name(line)}' has changed both here and elsewhere",
                hint="combine the two with 'git teleport resume --merge'",
            )
        if standing.line != line or standing.state != LineState.BEHIND or not standing.tip:
            return None
        # News that has been here before was undone. Its rival must not replace what that put back.
        was_undone = Marks(checkout).among([tip.id for tip in standing.news])
        return None if was_undone else standing.tip

    def _take(self, session: Session, *, may_write: bool) -> bool:
        checkout, store, targets = self._checkout, self._store, {}

        def check(move: Move) -> None:
            """The checkout is locked now, which it was not when the tip was chosen."""
            local, target = move.local, move.destination.snapshot
            if target.operation or target.conflicts or not (may_write or move.changes_nothing):
                raise _Unsuitable
            if local.fresh:
                return
            if _is_in_an_operation(local.checkout):
                raise _Unsuitable
            targets[str(local.checkout.top)] = target
            if local.checkout.top == checkout.top:
                has_moved = may_write and local.status.head != self._head
                if has_moved or local.status.branch != target.branch:
                    raise _Unsuitable
                disk.write_file(self._note, shapes.dumps(_Attempt(session.id, targets)))

        if session.work.operation:  # the next tip, once that is finished, will do
            return False
        session.check_supported()
        talk = store.fetch_file(session.transcript.file_id) if session.transcript else None
        arrival, options = (
            LineArrival(store, session, checkout, silent),
            ResumeOptions(follow=check),
        )
        if may_write:
            disk.write_file(self._note, shapes.dumps(_Attempt(session.id, {})), durable=False)
        try:
            take(arrival, None, talk, checkout, checkout.config, options, lambda _: [])
        except _Unsuitable:
            return False
        except Failure as failure:
            if failure.code == "locked":
                raise Occupied from None
            if isinstance(failure, Refusal):
                failure.hint = "see what is in the way with 'git teleport resume'"
            raise
        self._note.unlink(missing_ok=True)
        return True

    def _take_carried(self, sighting: Sighting, taken: Session | None) -> None:
        """Ignored files may be news though the work is not. One that was edited here stays."""
        checkout, tips = self._checkout, sighting.tips
        if not any(tip.carried_names for tip in tips) or _is_in_an_operation(checkout):
            return
        occasion = Occasion.after(checkout, FOLLOW, with_work=bool(taken))
        deliver(checkout, self._store, tips, occasion, "wait", chosen=taken)

    def _last_attempt(self) -> _Attempt | None:
        with contextlib.suppress(FileNotFoundError, ValueError):
            return shapes.loads(_Attempt, self._note.read_bytes())
        return None


def _is_in_an_operation(checkout: Checkout) -> bool:
    return (checkout.git_dir / "BISECT_LOG").exists() or read_operation(checkout) is not None


def _is_being_committed(checkout: Checkout) -> bool:
    """While its editor is open `git commit` may hold no lock, but HEAD is behind its message."""
    times = dict.fromkeys(("COMMIT_EDITMSG", "logs/HEAD", "reftable/tables.list"), 0.0)
    for name in times:
        with contextlib.suppress(FileNotFoundError):
            times[name] = (checkout.git_dir / name).stat().st_mtime
    written = times.pop("COMMIT_EDITMSG")
    return 0 < max(times.values()) < written and time.time() - written < _STALE_LOCK


def _wait_for_git(checkout: Checkout) -> None:
    if _is_being_committed(checkout):
        raise Occupied
    for lock in (checkout.git_dir / "index.lock", checkout.git_dir / "HEAD.lock"):
        with contextlib.suppress(FileNotFoundError):
            if time.time() - lock.stat().st_mtime < _STALE_LOCK:
                raise Occupied
            raise Refusal(
                "locked",
                "git has had this checkout locked for a long time",
                hint=f"if it has crashed, delete '{lock}'",
            )
