"""The end that the work leaves. It changes nothing of the user's."""

import contextlib
from pathlib import Path
from typing import NamedTuple

from git_teleport import disk
from git_teleport.direct.consignment import consign
from git_teleport.direct.errand import GiveOptions, Holdings, Reply, content_of
from git_teleport.direct.holdings import identity_of
from git_teleport.errors import Failure, Refusal
from git_teleport.model.descent import Point, dominates
from git_teleport.model.session import Session, new_session_id
from git_teleport.progress import Progress
from git_teleport.repo.config import Config
from git_teleport.runner.frames import Frames, Hangup
from git_teleport.seed.capture.capture import Capture
from git_teleport.seed.marks import Marks
from git_teleport.seed.positions import Positions
from git_teleport.session import record
from git_teleport.session.lines import departure
from git_teleport.session.lines.shared import SharedSeeds
from git_teleport.session.send import leave_marks, title_of
from git_teleport.session.shipment import Shipment, Shipped


class Given(NamedTuple):
    session: Session
    shipment: Shipment
    size: int
    notes: list[str]
    taken: Reply


def give(
    line: Frames, captured: Capture, holdings: Holdings, options: GiveOptions, progress: Progress
) -> Given:
    """Offer the work, send its files, and wait to hear what became of it."""
    checkout = captured.checkout
    if holdings.identity == identity_of(checkout):
        message = "both ends are the very same checkout"
        raise Failure("same_checkout", message, hint="name another directory, as HOST:DIR")
    with (
        captured.on_trial(keep=not options.dry_run),
        disk.scratch_directory(checkout.shared_state) as scratch,
    ):
        shipment, files, notes, footing = consign(captured, holdings, options, scratch)
        earlier = None if options.force else _point_unchanged(captured)
        point = earlier or _new_point(captured, dry_run=options.dry_run)
        session = _session(captured, shipment, point, options.message)
        # With no answer it may well have arrived, and then what continues it must fit here.
        may_have_arrived = not options.dry_run
        try:
            size = _send(line, session, files, progress)
            notes += departure.other_work(captured)  # while the taker is at work
            taken = content_of(line.receive(), "taken", Reply)
            may_have_arrived &= not taken.state
        except Refusal:
            may_have_arrived = False
            raise
        finally:
            with contextlib.suppress(OSError):
                if may_have_arrived:
                    _note_given(captured, session, point, is_new=not earlier)
                    if not (seeds := SharedSeeds(checkout)).path(point.id).exists():
                        seeds.keep_only_copy(point, shipment.path, footing)
    return Given(session, shipment, size, notes, taken)


def _send(line: Frames, session: Session, files: dict[str, Path], progress: Progress) -> int:
    try:
        line.send("offer", content=list(files), session=session)
        return sum(line.send_file(name, path, progress) for name, path in files.items())
    except Hangup:
        line.receive()  # the taker may have said why it stopped listening
        raise


def _point_unchanged(captured: Capture) -> Point | None:
    """Work that is as it last came or went is still that session, which a store may have too."""
    position = departure.unchanged_since(captured, is_automatic=False)
    if not position or position.is_parked:
        return None
    point, version = position.point, position.version
    if dominates(point.version, version):
        return point
    # It has either been found equal to other sessions, or been taken in place of some.
    had = (each for each in SharedSeeds(captured.checkout).points() if each.is_within(version))
    is_equal = all(each.is_within(point.version) for each in had)
    return point._replace(version=version) if is_equal else None


def _new_point(captured: Capture, *, dry_run: bool) -> Point:
    positions, line, name = (
        Positions(captured.checkout),
        departure.line_sent(captured),
        new_session_id(),
    )
    if not dry_run:
        return positions.reserve(line, name)
    position = positions.get(line)
    version = position.version if position and not position.is_parked else {}
    return Point(name, "rehearsal", version | {"rehearsal": 1})


def _session(captured: Capture, shipment: Shipment, point: Point, message: str | None) -> Session:
    parent = Marks(captured.checkout).latest()
    work = record.describe_work(captured, shipment, parent)
    work = work._replace(ancestors=tuple(each for each in work.ancestors if each != point.id))
    title = title_of(captured, work, message, Config(b""))  # no listing has it, so ask no model
    session = record.new_session(point.id, title, work, shipment, Shipped("", (), 0), [], parent)
    return session._replace(file_ids=()).with_sections(departure.descent_at(point, captured))


def _note_given(captured: Capture, session: Session, point: Point, *, is_new: bool) -> None:
    if Marks(captured.checkout).current() != point.id:
        leave_marks(captured, session, session.work)
    if is_new:
        line, has_wip = departure.line_sent(captured), departure.has_wip(captured)
        Positions(captured.checkout).note_sent(
            line, point, captured.snapshot.head, has_wip=has_wip, is_direct=True
        )
