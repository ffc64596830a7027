"""Putting a checkout's unfinished work in a store."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from git_teleport import disk
from git_teleport.background import Background
from git_teleport.model.carried import Carried
from git_teleport.model.descent import Version
from git_teleport.model.sections import Section
from git_teleport.model.session import Session, StoredFile, new_session_id
from git_teleport.model.work import Work
from git_teleport.progress import Progress, silent
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.config import Config
from git_teleport.seed.capture.capture import Capture
from git_teleport.seed.create import Ladder
from git_teleport.seed.marks import Marks, companions_of
from git_teleport.seed.positions import Positions
from git_teleport.session import receipts, record, titles, way_back
from git_teleport.session.carry.files import carried_paths
from git_teleport.session.carry.names import is_in_use
from git_teleport.session.lines import departure, shared
from git_teleport.session.lines.tips import Sighting, Tip, point_of
from git_teleport.session.shipment import Shipment, Shipped, prepare_shipment, upload_bases
from git_teleport.shapes import Json
from git_teleport.stores.base import Draft, Publication, Store
from git_teleport.stores.choose import is_on_this_machine_only
from git_teleport.text import printable
from git_teleport.units import MIB

if TYPE_CHECKING:
    from git_teleport.agents.conversation import Packed
    from git_teleport.session.carry.departure import Luggage


class Sending(NamedTuple):
    message: str | None = None
    self_contained: bool = False
    scope: str | None = None
    max_size: int | None = None
    transcript: str | None = None  # None: as configured
    redact: bool = False
    automatic: bool = False
    seen: Sighting | None = None  # if the store has just been surveyed
    memory: bool | None = None  # None: as configured
    is_for_others: bool = False


class Sent(NamedTuple):
    session: Session
    work: Work
    shipment: Shipment
    uploaded_bytes: int
    notes: list[str]


class Place(NamedTuple):
    """Where work that is in no work tree goes. Of other work, its position and marks say so."""

    line: str
    version: Version
    after: str = ""  # the time of the newest session that it descends from
    sections: tuple[Section, ...] = ()
    file_ids: tuple[str, ...] = ()  # that the sections name, and the store has
    included: frozenset[bytes] | None = None  # what its edits' senders withheld, if they all say


class Drafted(NamedTuple):
    """A session whose seed may still be on its way to the store."""

    sent: Sent
    draft: Draft
    events: Sequence[Json]
    upload: Callable[[], StoredFile]  # waits for that

    def finished(self) -> tuple[Sent, Publication]:
        sent = with_seed(self.sent, self.upload())
        return sent, Publication(self.draft, sent.session, self.events)


def send(captured: Capture, store: Store, how: Sending, progress: Progress = silent) -> Sent:
    with drafted(captured, store, how, progress) as ready:
        sent, publication = ready.finished()
        store.publish_all([publication])
        # The work is safe whether or not this is; without it, the trip back needs a merge.
        with contextlib.suppress(OSError):
            note_departure(sent, captured)
            departure.note_seen([sent.session], captured.checkout, store)
    return sent


@contextlib.contextmanager
def drafted(
    captured: Capture,
    store: Store,
    how: Sending,
    progress: Progress,
    place: Place | None = None,
    uploads: Background | None = None,
) -> Iterator[Drafted]:
    """It can be published until the block ends. With `uploads`, a small seed is not waited for."""
    checkout, session_id = captured.checkout, new_session_id()
    with (
        captured.on_trial(),
        disk.scratch_directory(checkout.shared_state) as scratch,
        store.draft(session_id) as draft,
    ):
        sent = assemble(captured, store, how, session_id, scratch, draft, progress, place)
        page = scratch / "preview" if store.has_pages else None
        with _previewing(captured, sent.work, page):
            upload = _upload(sent.shipment, draft, progress, uploads)
        line = place.line if place else departure.line_sent(captured)
        point = Positions(checkout).reserve(line, session_id, place.version if place else None)
        bases = tuple(departure.attached_bases(point, line, checkout, store, draft, how.seen))
        descent = departure.descent_at(point, captured)._replace(line=line, bases=bases)
        session = sent.session.with_sections(descent)
        session = session._replace(file_ids=(*session.file_ids, *(each.file_id for each in bases)))
        if place:
            session = session.with_sections(*place.sections)._replace(
                created_at=record.time_after(place.after),
                file_ids=(*session.file_ids, *filter(draft.reuse_file, place.file_ids)),
            )
        elif luggage := luggage_of(captured.checkout, store, captured.wishes.exclude):
            session = luggage.attach(session, draft, scratch, progress)
            sent.notes.extend(luggage.notes)
        elif paths := [*map(printable, carried_paths(checkout))]:
            sent.notes.append(f"not carried, as the store is not encrypted: {', '.join(paths)}")
        events: Sequence[Json] = ()
        if page:
            from git_teleport.model.job import JobSpec
            from git_teleport.session.preview import with_preview

            session, events = with_preview([JobSpec(session)], page, draft)[0]
        yield Drafted(sent._replace(session=session), draft, events, upload)


def _previewing(
    captured: Capture, work: Work, page: Path | None
) -> contextlib.AbstractContextManager[None]:
    if not page:
        return contextlib.nullcontext()
    from git_teleport.session.preview import previewing

    return previewing(captured, work, page)


def _upload(
    shipment: Shipment, draft: Draft, progress: Progress, uploads: Background | None
) -> Callable[[], StoredFile]:
    if uploads and shipment.seed.size <= MIB:
        return uploads.start(lambda: draft.put_file(shipment.path)).result
    stored = draft.put_file(shipment.path, progress)
    return lambda: stored


def with_seed(sent: Sent, stored: StoredFile) -> Sent:
    """`assemble` leaves the seed's id empty."""
    session = sent.session
    session = session._replace(
        session_context=session.session_context._replace(seed_bundle_file_id=stored.id),
        file_ids=tuple(name or stored.id for name in session.file_ids),
    )
    return sent._replace(
        session=session, uploaded_bytes=sent.uploaded_bytes + stored.uploaded_bytes
    )


def note_departure(sent: Sent, captured: Capture) -> None:
    """Of a work tree's own work, once it has been published."""
    tip, checkout = Tip.of(sent.session), captured.checkout
    seed = sent.shipment.seed
    leave_marks(captured, sent.session, sent.work, companions_of(seed.manifest, seed.header.refs))
    Positions(checkout).note_sent(tip.line, tip.point, captured.snapshot.head, has_wip=tip.has_wip)
    keep_seed(sent, checkout)
    if carried := sent.session.section(Carried):
        from git_teleport.session.carry.departure import note_carried

        note_carried(checkout, carried)


def luggage_of(checkout: Checkout, store: Store, exclude: Sequence[str]) -> "Luggage | None":
    """The ignored files that go along, if the user has ever named any."""
    if not (store.encrypted and is_in_use(checkout)):
        return None
    from git_teleport.session.carry.departure import Luggage

    return Luggage(checkout, exclude)


def keep_seed(sent: Sent, checkout: Checkout) -> None:
    if sent.shipment.seed.size <= shared.LARGEST:
        shared.SharedSeeds(checkout).keep(point_of(sent.session), sent.shipment.path.read_bytes())


def rehearse(captured: Capture, store: Store, how: Sending, place: Place | None = None) -> Sent:
    """What `send` would do, with nothing stored. `uploaded_bytes` is the most it would upload."""
    with (
        captured.on_trial(keep=False),
        disk.scratch_directory(captured.checkout.shared_state) as scratch,
    ):
        sent = assemble(captured, store, how, new_session_id(), scratch, None, silent, place)
    if not place and (luggage := luggage_of(captured.checkout, store, captured.wishes.exclude)):
        luggage.check_size()
        sent.notes.extend(luggage.notes)
    return sent


def receipt_of(
    sent: Sent, captured: Capture, store: Store, *, dry_run: bool = False
) -> receipts.SendReceipt:
    session, seed = sent.session, sent.shipment.seed
    contents = receipts.of_seed(seed, captured)
    contents.scope, contents.notes = sent.work.scope, [*sent.notes, *departure.other_work(captured)]
    return receipts.SendReceipt(
        **vars(contents),
        id=None if dry_run else session.id,
        title=session.title,
        file_id=session.session_context.seed_bundle_file_id or None,
        uploaded_bytes=0 if dry_run else sent.uploaded_bytes,
        size_bytes=max(sent.uploaded_bytes, seed.size),
        session_url=None if dry_run else store.session_url(session.id),
        store=store.location,
        this_machine_only=is_on_this_machine_only(store),
    )


def leave_marks(
    captured: Capture, session: Session, work: Work, companions: Mapping[str, str] | None = None
) -> None:
    """Remember what went, so that work which continues it may replace it."""
    Marks(captured.checkout).add_departure(
        (session.id, *work.ancestors),
        session.created_at,
        captured.snapshot,
        captured.changes,
        captured.left_behind,
        companions,
    )
    for submodule in captured.submodules:
        leave_marks(submodule.capture, session, work)


def title_of(captured: Capture, work: Work, message: str | None, config: Config) -> str:
    subject = work.commits[0].subject if work.commits and not captured.changes else None
    paths = [printable(path) for path in captured.changes]
    return titles.describe(
        config, message=message, prompt_or_command=subject, branch=work.branch, paths=paths
    ).title


def assemble(
    captured: Capture,
    store: Store,
    how: Sending,
    session_id: str,
    scratch: Path,
    draft: Draft | None,
    progress: Progress,
    place: Place | None = None,
) -> Sent:
    checkout = captured.checkout
    attach, notes = (None, []) if place else _conversation(captured, store, how, scratch)
    keys = record.keys_of(captured)
    shipment = prepare_shipment(
        captured,
        Ladder.chosen(checkout.config, how.scope, how.max_size, widest="head"),
        scratch,
        self_contained=how.self_contained,
        earlier=None if how.is_for_others else lambda: store.sessions(keys),
        reuse=draft.reuse_file if draft else lambda _: True,
        encrypted=store.encrypted,
        progress=progress,
    )
    parent = None if place or how.is_for_others else Marks(checkout).latest()
    work = record.describe_work(captured, shipment, parent)._replace(automatic=how.automatic)
    if not place:
        work = record.with_withheld(work, record.withheld_from(captured))
    elif place.included is not None:
        work = record.with_withheld(work, record.withheld_among(captured, place.included))
    if draft:
        shipped = upload_bases(shipment, draft, progress)
    else:
        files = [shipment.path, *(link.file for link in shipment.bases)]
        shipped = Shipped(
            "", (), sum(file.stat().st_size for file in files if isinstance(file, Path))
        )
    notes += way_back.notes_on_sending(checkout.config, store, parent)
    title = title_of(captured, work, how.message, checkout.config)
    session = record.new_session(session_id, title, work, shipment, shipped, keys, parent)
    sent = Sent(
        session, work, shipment, shipped.uploaded_bytes, [*shipment.seed.manifest.notes, *notes]
    )
    return attach(sent, draft, progress) if attach and draft else sent


def packed_conversation(
    checkout: Checkout, how: Sending, scratch: Path, *, encrypted: bool
) -> "Packed | None":
    if not (how.transcript or how.memory or checkout.config.get("teleport.transcript")):
        return None
    from git_teleport.agents.conversation import pack, wanted

    if not (found := wanted(checkout.config, how.transcript, checkout.top, memory=how.memory)):
        return None
    return pack(found, scratch / "conversation", encrypted=encrypted, redact=how.redact)


def _conversation(
    captured: Capture, store: Store, how: Sending, scratch: Path
) -> tuple[Callable[[Sent, Draft, Progress], Sent] | None, list[str]]:
    """Packed before anything is uploaded, since a secret in it stops the send."""
    packed = packed_conversation(captured.checkout, how, scratch, encrypted=store.encrypted)
    if not packed:
        return None, []

    def attach(sent: Sent, draft: Draft, progress: Progress) -> Sent:
        stored = draft.put_file(packed.path, progress)
        session = sent.session.with_sections(packed.section(stored.id))
        session = session._replace(file_ids=(*session.file_ids, stored.id))
        return sent._replace(
            session=session, uploaded_bytes=sent.uploaded_bytes + stored.uploaded_bytes
        )

    notes = [f"with the {packed.agent} conversation {packed.conversation_id}"]
    return attach, [*notes, *packed.notes]
