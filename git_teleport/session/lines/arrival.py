"""A session on its way into a checkout, and what that does to the checkout's lines."""

import contextlib
import functools
from collections.abc import Callable, Sequence

from git_teleport.errors import Failure
from git_teleport.model.descent import DETACHED, Descent
from git_teleport.model.session import SESSION_ID, Session
from git_teleport.progress import Progress
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.refnames import short_name
from git_teleport.seed.bundle import Bundle
from git_teleport.seed.positions import Position, Positions, line_of
from git_teleport.seed.restore.journal import FOLLOW
from git_teleport.seed.restore.merge_plan import MergeTerms
from git_teleport.seed.restore.move import Move
from git_teleport.seed.restore.plan import Policy
from git_teleport.seed.restore.restore import Restore, Restored
from git_teleport.seed.restore.unpack import Base
from git_teleport.session.destination import Attempt
from git_teleport.session.handover.ledger import Ledger
from git_teleport.session.lines import shared
from git_teleport.session.lines.departure import holder_of
from git_teleport.session.lines.held import held_in
from git_teleport.session.lines.tips import Tip, descent_of, is_in_a_line, point_of
from git_teleport.session.seeds import SeedCopy, seeds_to_resume
from git_teleport.stores.base import Store


class LineArrival:
    """`checkout` is the one that it is to replace the work of, if any.

    For a session that comes straight from another checkout, `source` is its seeds.
    """

    def __init__(
        self,
        source: Store | Sequence[Base],
        session: Session,
        checkout: Checkout | None,
        progress: Progress,
    ) -> None:
        self._store = source if isinstance(source, Store) else None
        self.session, self.replaced, self.is_direct = session, checkout, not self._store
        *self._bases, seed = (
            seeds_to_resume(source, session, progress) if isinstance(source, Store) else source
        )
        self._seed = SeedCopy(seed, shared.LARGEST)
        self._line, self._point = descent_of(session).line, point_of(session)
        self._positions = Positions(checkout).all() if checkout and not session.is_shared else {}
        self._position = self._positions.get(self._line)
        if checkout and session.is_handover:
            self._position = Ledger(checkout).position_for(session, self._line)
        self._parking = self._parkable()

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
    ) -> Restore:
        session, position = self.session, self._position
        has_descent = is_in_a_line(session) or session.is_handover
        is_continued = position and has_descent and position.is_behind(self._point)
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
            check=follow,
            deleted_tags=shared.deleted_tags,
            branch=self._line if self.is_direct and self._line != DETACHED else None,
        )
        if attempt in ("merge", "trivial merge") and self.replaced:
            terms = self._terms._replace(
                allow_conflicts=allow_conflicts, only_if_trivial=attempt != "merge"
            )
            policy = policy._replace(merge=terms, continued=position and position.point.id)
        return Restore(Bundle(self._seed.chunks()), self._bases, policy, dry_run)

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
            elif session.is_handover and self._store:
                from git_teleport.session.handover.reception import note_taken

                note_taken(session, self._store, restored, self._seed.content)
            elif not session.is_shared and (descent := session.section(Descent)):
                positions.include(line, descent.version)

    @functools.cached_property
    def _terms(self) -> MergeTerms:
        assert self.replaced
        if not self.can_merge:
            hint = f"merge its changes with 'git teleport pull --apply {self.session.id}'"
            raise Failure("not_mergeable", f"session {self.session.id} is a job", hint=hint)
        position = self._position
        if position and self.session.is_handover and self._store:
            from git_teleport.session.handover.reception import fetch_base

            fetch_base(position, self.replaced, self._store)
        from git_teleport.session.lines.merge_base import last_shared

        base = position and last_shared(self.replaced, self._store, position.version, self.session)
        if position and position.is_parked:
            return MergeTerms(base, has_its_edits=False, parked_on=position.head)
        return MergeTerms(base, has_its_edits=self._current_line == self._line)

    @functools.cached_property
    def _current_line(self) -> str | None:
        return line_of(self.replaced.current_branch()) if self.replaced else None

    def _unstored(self) -> tuple[str, ...]:
        """Edits that went by ssh on another line may since have been dropped at the other end."""
        spared = (self._line, self._parking and self._parking[0])
        others = (each for line, each in self._positions.items() if line not in spared)
        return tuple(each.point.id for each in others if each.is_direct and each.has_wip)

    def _parkable(self) -> tuple[str, Position] | None:
        """The work tree's line, if it is another, and its edits are safe in the store."""
        checkout = self.replaced
        if not self._store:
            return None
        if not any(each.has_wip and line != self._line for line, each in self._positions.items()):
            return None
        assert checkout
        held = held_in(checkout)
        position = self._positions.get(held.line)
        if held.line == self._line or not (position and position.has_wip and held.is_as_marked):
            return None
        holder = holder_of(position, held.line, checkout, self._store)
        is_safe = holder and not (isinstance(holder, Tip) and holder.ends_line)
        return (held.line, position) if is_safe else None
