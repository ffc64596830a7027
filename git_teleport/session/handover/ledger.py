"""The handovers that a repository has sent or taken. It stands in for a position on a line."""

import contextlib
import time
from collections.abc import Collection, Iterable
from typing import NamedTuple

from git_teleport import disk, shapes
from git_teleport.model.descent import Point
from git_teleport.model.session import HANDOVER_ID, Session
from git_teleport.repo.checkout import Checkout
from git_teleport.seed.marks import Marks
from git_teleport.seed.positions import Position

_MOST_ANCESTORS = 20


class LedgerEntry(NamedTuple):
    id: str
    store: str
    work_tree: str
    line: str  # here
    their_line: str  # which differs if the name was taken here
    ancestors: tuple[str, ...]
    partners: tuple[str, ...]  # the public keys of those that it went to, or came from
    is_taken: bool = False
    is_deleted: bool = False
    time: float = 0


class Ledger:
    def __init__(self, checkout: Checkout) -> None:
        self._checkout, self._folder = checkout, checkout.shared_state / "handovers"

    def add(self, entry: LedgerEntry) -> None:
        document = shapes.dumps(entry._replace(time=entry.time or time.time()))
        disk.write_file(self._folder / f"{entry.id}.json", document, durable=False)

    def get(self, session_id: str) -> LedgerEntry | None:
        with contextlib.suppress(OSError, ValueError):
            if HANDOVER_ID.fullmatch(session_id):
                return shapes.loads(LedgerEntry, (self._folder / f"{session_id}.json").read_bytes())
        return None

    def entries(self) -> list[LedgerEntry]:
        """Newest first."""
        found = filter(None, (self.get(path.stem) for path in self._folder.glob("*.json")))
        return sorted(found, key=lambda entry: -entry.time)

    def continued(self, line: str, answered: Collection[str] = ()) -> list[LedgerEntry]:
        """Those that the work on `line` grew out of: sent from here, or the last to arrive.

        One that is being `answered` may have arrived on another line.
        """
        latest = Marks(self._checkout).latest()  # which an undo puts back
        arrived = latest.received[:1] if latest else ()
        return [
            entry
            for entry in self.entries()
            if entry.work_tree == str(self._checkout.git_dir)
            and (entry.line == line or (entry.is_taken and entry.id in answered))
            and (entry.id in arrived or not entry.is_taken)
        ]

    def position_for(self, session: Session, line: str) -> Position | None:
        """Where the work here stands among the handovers that `session` continues."""
        ours = lineage_of(self.continued(line))
        common = [name for name in (session.id, *session.work.ancestors) if name in ours]
        if not common:
            return None
        return Position(Point(common[0], common[0], {common[0]: 1}), dict.fromkeys(ours, 1))


def lineage_of(entries: Iterable[LedgerEntry]) -> tuple[str, ...]:
    names = (name for entry in entries for name in (entry.id, *entry.ancestors))
    return tuple(dict.fromkeys(names))[:_MOST_ANCESTORS]
