"""A session on its way into a checkout, and what that does to the checkout's lines."""

import contextlib
import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from git_teleport.errors import Failure
from git_teleport.model.descent import DETACHED, Descent
from git_teleport.model.session import SESSION_ID, Session
from git_teleport.progress import Progress
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.refnames import short_name
from git_teleport.seed.bundle import Bundle
from git_teleport.seed.positions import Position, Positions, line_of
from git_teleport.seed.restore.journal import FOLLOW
from git_teleport.seed.restore.move import Move
from git_teleport.seed.restore.policy import MergeTerms, Policy
from git_teleport.seed.restore.restore import Restore, Restored
from git_teleport.seed.restore.unpack import Base
from git_teleport.session.destination import Attempt
from git_teleport.session.lines import shared
from git_teleport.session.lines.held import held_in
from git_teleport.session.lines.tips import Tip, descent_of, is_in_a_line, point_of
from git_teleport.session.seeds import SeedCopy, seeds_to_resume
from git_teleport.stores.base import Store

if TYPE_CHECKING:
    from git_teleport.seed.merge.states import SharedState


class SessionArrival:
    """What does not depend on its source. `checkout` is the one whose work it replaces, if any."""

    is_direct = False  # no store has it
    _store: Store | None = None

    def __init__(self, seeds: Sequence[Base], session: Session, checkout: Checkout | None) -> None:
        self.session, self.replaced = session, checkout
        self._bases, self._seed = seeds[:-1], SeedCopy(seeds[-1], shared.LARGEST)
        self._line, self._point = descent_of(session).line, point_of(session)
        self._positions = Positions(checkout).all() if checkout and not session.is_shared else {}
        self._position = self._positions.get(self._line)
        self._parking: tuple[str, Position] | None = None

    @property
    def can_merge(self) -> bool:
        return self.session.kind == "send"

    def restore(
        self,
        attempt: Attempt,
        *,
        is_diverged: bool,
        allow_conflicts: bool,
        dry_run: bool,
        follow: Callable[[Move], None] | None = None,
        line: str | None = None,
    ) -> Restore:
        session, position = self.session, self._position
        is_continued = position and self._has_descent and position.is_behind(self._point)
        policy = Policy(
            FOLLOW if follow else "resume",
            (session.id, *filter(SESSION_ID.fullmatch, session.work.ancestors)),
            "stash" if attempt == "stash" else "refuse",
            session.created_at,
            continued=position.point.id if position and is_continued else None,
            stood_at=position.head if position and is_continued else None,
            parked=self._parking[1].point.id if self._parking else None,
            unstored=self._unstored(),
            is_diverged=is_diverged and attempt == "refuse",
            line=line,
            check=follow,
            deleted_tags=shared.deleted_tags,
        )
        if attempt in ("merge", "trivial merge") and self.replaced:
            terms = self._terms._replace(
                allow_conflicts=allow_conflicts, only_if_trivial=attempt != "merge"
            )
            policy = policy._replace(merge=terms, continued=position and position.point.id)
        return Restore(Bundle(self._seed.chunks()), self._bases, self._fitted(policy), dry_run)

    def parked_by(self, restored: Restored) -> str | None:
        """The branch whose edits have left the work tree."""
        return short_name(self._parking[0]) if self._parking and restored.changed else None

    def note(self, restored: Restored) -> None:
        """The work is there whether or not this succeeds."""
        session, arrived, checkout = self.session, restored.manifest.snapshot, self.replaced
        with contextlib.suppress(Failure, OSError):
            if not checkout or checkout.top != restored.directory:
                checkout, self._parking = Checkout.at(restored.directory), None
            positions, line = Positions(checkout), line_of(restored.snapshot.working_branch)
            if self._parking and restored.changed:
                positions.put({self._parking[0]: self._parking[1]._replace(is_parked=True)})
            if is_in_a_line(session):
                has_wip = descent_of(session).has_wip or arrived.has_wip
                taken = Position(self._point, {}, arrived.head, has_wip, session.work.automatic)
                positions.note_taken(line, taken._replace(is_direct=self.is_direct))
                shared.SharedSeeds(checkout).keep(self._point, self._seed.content)
            elif not session.is_shared and (descent := session.section(Descent)):
                positions.include(line, descent.version)

    @functools.cached_property
    def _terms(self) -> MergeTerms:
        assert self.replaced
        if not self.can_merge:
            hint = f"merge its changes with 'git teleport pull --apply {self.session.id}'"
            raise Failure("not_mergeable", f"session {self.session.id} is a job", hint=hint)
        position = self._position
        base = position and self._last_shared(self.replaced, position)
        if position and position.is_parked:
            return MergeTerms(base, has_its_edits=False, parked_on=position.head)
        return MergeTerms(base, has_its_edits=line_of(self.replaced.current_branch()) == self._line)

    def _fitted(self, policy: Policy) -> Policy:
        return policy

    def _last_shared(self, checkout: Checkout, position: Position) -> "SharedState | None":
        from git_teleport.session.lines.merge_base import last_shared

        return last_shared(checkout, self._store, position.version, self.session)

    @property
    def _has_descent(self) -> bool:
        return is_in_a_line(self.session)

    def _unstored(self) -> tuple[str, ...]:
        """Edits that went by ssh on another line may since have been dropped at the other end."""
        spared = (self._line, self._parking and self._parking[0])
        others = (each for line, each in self._positions.items() if line not in spared)
        return tuple(each.point.id for each in others if each.is_direct and each.has_wip)


class DirectArrival(SessionArrival):
    """Straight from another checkout, where its branch may have another name."""

    is_direct = True

    def _fitted(self, policy: Policy) -> Policy:
        return policy if self._line == DETACHED else policy._replace(branch=self._line)


class LineArrival(SessionArrival):
    """From a store, which can also vouch for the edits that it displaces."""

    _store: Store

    def __init__(
        self, store: Store, session: Session, checkout: Checkout | None, progress: Progress
    ) -> None:
        super().__init__(seeds_to_resume(store, session, progress), session, checkout)
        self._store = store
        self._parking = self._parkable(checkout) if checkout else None

    def _parkable(self, checkout: Checkout) -> tuple[str, Position] | None:
        """The work tree's line, if it is another, and its edits are safe in the store."""
        if not any(each.has_wip and line != self._line for line, each in self._positions.items()):
            return None
        held = held_in(checkout)
        position = self._positions.get(held.line)
        if held.line == self._line or not (position and position.has_wip and held.is_as_marked):
            return None
        from git_teleport.session.lines.departure import holder_of

        holder = holder_of(position, held.line, checkout, self._store)
        is_safe = holder and not (isinstance(holder, Tip) and holder.ends_line)
        return (held.line, position) if is_safe else None
