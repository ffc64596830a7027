"""`send --to`, `resume --from` and `undo --on`, on the user's side.

Each starts ssh before it imports much, since both take a while.
"""

import contextlib
import posixpath
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from git_teleport import caller
from git_teleport.direct.errand import (
    Errand,
    GiveOptions,
    Holdings,
    Remarks,
    TakeOptions,
    content_of,
)
from git_teleport.direct.peer import Peer
from git_teleport.direct.visit import Visit
from git_teleport.errors import Failure
from git_teleport.progress import Progress, Warn
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.config import Config
from git_teleport.session import receipts
from git_teleport.session.destination import Ask
from git_teleport.session.receipts import DeliveryReceipt, ResumeReceipt, UndoReceipt
from git_teleport.session.surroundings import checkout_if_any

if TYPE_CHECKING:
    from git_teleport.seed.restore.undo import UndoPoint

T = TypeVar("T")


def send_to(
    where: str, giving: GiveOptions, taking: TakeOptions, progress: Progress, warn: Warn
) -> DeliveryReceipt:
    checkout = Checkout.current()
    with Visit(Peer.named(where, checkout), checkout.config) as visit, visit.explaining():
        visit.ask(Errand("take", visit.peer.directory, take=taking))
        from git_teleport.session.snapshot import CaptureOptions, take_snapshot

        wishes = CaptureOptions(giving.untracked, giving.include, giving.exclude)
        captured = take_snapshot(checkout, wishes, None, warn=warn)
        from git_teleport.direct.giver import give

        holdings = content_of(visit.answer(), "holdings", Holdings)
        session, shipment, size, notes, taken = give(
            visit.line, captured, holdings, giving, progress
        )
    visit.peer = visit.peer._replace(directory=taken.directory)
    if not giving.dry_run:
        visit.peer.remember(checkout)
    contents = receipts.of_seed(shipment.seed, captured)
    added = (visit.seen_from_here(note) for note in taken.notes if note not in contents.notes)
    contents.scope, contents.notes = shipment.scope, [*contents.notes, *notes, *added]
    contents.position = taken.position
    return DeliveryReceipt(
        **vars(contents),
        id=None if giving.dry_run else session.id,
        title=session.title,
        to=str(visit.peer),
        uploaded_bytes=size,
        state=taken.state,
        changed=taken.changed,
        undoable=taken.undoable,
        merged=taken.merged,
        conflicts=taken.conflicts,
        transcript=taken.transcript,
    )


def resume_from(
    where: str,
    into: Path | None,
    giving: GiveOptions,
    taking: TakeOptions,
    ask: Ask | None,
    progress: Progress,
    warn: Warn,
) -> ResumeReceipt:
    current = checkout_if_any()
    if taking.way == "worktree":
        checkout: Checkout | None = current or Checkout.bare() or Checkout.current()
    else:
        checkout = Checkout.rooted_at(into) if into else current
    peer = Peer.named(where, checkout or current)
    if not (checkout or into) and (into := _named_after(peer)):
        checkout = Checkout.rooted_at(into)

    def remember(directory: Path) -> list[str]:
        with contextlib.suppress(Failure):
            is_known = checkout and checkout.top == directory
            peer.remember(checkout if checkout and is_known else Checkout.at(directory))
        return []

    with Visit(peer, _config(checkout or current)) as visit, visit.explaining():
        from git_teleport.direct.holdings import holdings_of

        holdings = holdings_of(checkout) if checkout else Holdings()
        visit.ask(Errand("give", peer.directory, giving, holdings))
        from git_teleport.direct.taker import reply_of, take_offer
        from git_teleport.session.resume import ResumeOptions

        options = ResumeOptions(
            into, taking.way, taking.allow_conflicts, dry_run=taking.dry_run, ask=ask
        )
        receipt = take_offer(
            visit.line,
            visit.answer,
            checkout,
            holdings,
            options,
            remember_source=remember,
            progress=progress,
        )
        with contextlib.suppress(Failure):  # the work is here all the same
            visit.line.send("taken", content=reply_of(receipt))
            remarks = content_of(visit.line.receive(), "noted", Remarks)
            receipt.notes += map(visit.seen_from_here, remarks.notes)
            for warning in remarks.warnings:
                warn(warning)
    return receipt


def undo_on(where: str, number: int, *, dry_run: bool) -> UndoReceipt:
    errand = Errand("undo", "", take=TakeOptions(dry_run=dry_run), number=number)
    undone, visit = _answer_to(errand, where, UndoReceipt)
    return undone._replace(notes=list(map(visit.seen_from_here, undone.notes)))


def undo_points_on(where: str) -> list["UndoPoint"]:
    from git_teleport.seed.restore.undo import UndoPoint

    return _answer_to(Errand("list", ""), where, list[UndoPoint])[0]


def drop_undo_point_on(where: str, number: int, *, dry_run: bool) -> "UndoPoint":
    from git_teleport.seed.restore.undo import UndoPoint

    errand = Errand("drop", "", take=TakeOptions(dry_run=dry_run), number=number)
    return _answer_to(errand, where, UndoPoint)[0]


def _answer_to(errand: Errand, where: str, shape: type[T]) -> tuple[T, Visit]:
    checkout = checkout_if_any()
    with Visit(Peer.named(where, checkout), _config(checkout)) as visit, visit.explaining():
        visit.ask(errand._replace(directory=visit.peer.directory))
        return content_of(visit.answer(), errand.verb, shape), visit


def _config(checkout: Checkout | None) -> Config:
    return checkout.config if checkout else Config.read()


def _named_after(peer: Peer) -> Path | None:
    """As `git clone` would."""
    name = posixpath.basename(peer.directory.rstrip("/"))
    return (caller.directory() / name).resolve() if name.strip(".") and name[0] != "~" else None
