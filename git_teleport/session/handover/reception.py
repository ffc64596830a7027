"""What taking a handover needs, and leaves behind, in place of a position on a line."""

import contextlib

from git_teleport import disk
from git_teleport.errors import Failure
from git_teleport.model.sections import Handover
from git_teleport.model.session import Session
from git_teleport.progress import Progress
from git_teleport.repo.checkout import Checkout
from git_teleport.seed.merge.states import SharedState
from git_teleport.seed.positions import Position, line_of
from git_teleport.seed.restore.restore import Restored
from git_teleport.session.handover import places
from git_teleport.session.handover.ledger import Ledger, LedgerEntry
from git_teleport.session.lines.arrival import LineArrival
from git_teleport.session.lines.shared import SharedSeeds
from git_teleport.session.lines.tips import point_of
from git_teleport.session.seeds import seeds_to_resume
from git_teleport.session.surroundings import checkout_if_any
from git_teleport.stores.base import Store
from git_teleport.text import printable


class HandoverArrival(LineArrival):
    def __init__(
        self, store: Store, session: Session, checkout: Checkout | None, progress: Progress
    ) -> None:
        super().__init__(store, session, checkout, progress)
        self._position = Ledger(checkout).position_for(session, self._line) if checkout else None

    def note(self, restored: Restored) -> None:
        _note_taken(self.session, self._store, restored, self._seed.content)

    def _last_shared(self, checkout: Checkout, position: Position) -> SharedState | None:
        _fetch_base(position, checkout, self._store)
        return super()._last_shared(checkout, position)

    @property
    def _has_descent(self) -> bool:
        return True


def _fetch_base(position: Position, checkout: Checkout, store: Store) -> None:
    """If no copy of it was kept here, the handover that both sides had may be in the store."""
    seeds = SharedSeeds(checkout)
    if not (path := seeds.path(position.point.id)).exists():
        try:
            base = store.session(position.point.id)
            seeds.keep(point_of(base), b"")
            with disk.replacing(path, durable=False) as file:
                file.writelines(seeds_to_resume(store, base)[-1].chunks())
        except (Failure, OSError):
            seeds.forget(position.point.id)


def _note_taken(session: Session, store: Store, restored: Restored, seed: bytes | None) -> None:
    section = session.section(Handover) or Handover()
    with contextlib.suppress(Failure, OSError):  # the work is there all the same
        checkout = Checkout.at(restored.directory)
        ledger = Ledger(checkout)
        SharedSeeds(checkout).keep(point_of(session), seed)
        if (known := ledger.get(session.id)) and not known.is_taken:
            return  # it was sent from here
        ledger.add(
            LedgerEntry(
                session.id,
                places.as_known_elsewhere(store.location, checkout_if_any() or checkout),
                str(checkout.git_dir),
                line_of(restored.snapshot.working_branch),
                line_of(restored.manifest.snapshot.working_branch),
                session.work.ancestors,
                (f"{printable(section.reply_to)} {printable(section.sender)[:100]}",),
                is_taken=True,
            )
        )
