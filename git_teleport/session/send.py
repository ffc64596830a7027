"""Putting a checkout's unfinished work in a store."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from git_teleport import disk
from git_teleport.model.session import Session, new_session_id
from git_teleport.model.work import Work
from git_teleport.progress import Progress, silent
from git_teleport.seed.capture.capture import Capture
from git_teleport.seed.create import Ladder
from git_teleport.seed.marks import Marks
from git_teleport.session import receipts, record, titles, way_back
from git_teleport.session.shipment import Shipment, Shipped, prepare_shipment, upload_shipment
from git_teleport.shapes import Json
from git_teleport.stores.base import Draft, Store
from git_teleport.stores.choose import is_on_this_machine_only
from git_teleport.text import printable


class Sending(NamedTuple):
    message: str | None = None
    self_contained: bool = False
    scope: str | None = None
    max_size: int | None = None
    transcript: str | None = None  # None: as configured
    redact: bool = False
    automatic: bool = False


class Sent(NamedTuple):
    session: Session
    work: Work
    shipment: Shipment
    uploaded_bytes: int
    notes: list[str]


class Outgoing(NamedTuple):
    """A session whose files are stored, and which is still to be published."""

    sent: Sent
    draft: Draft
    events: list[Json]


def send(captured: Capture, store: Store, how: Sending, progress: Progress = silent) -> Sent:
    with outgoing(captured, store, how, progress) as (sent, draft, events):
        draft.publish(sent.session, events)
    # The work is safe whether or not this is; without it, the trip back needs a flag.
    with contextlib.suppress(OSError):
        leave_marks(captured, sent.session, sent.work)
    return sent


@contextlib.contextmanager
def outgoing(
    captured: Capture, store: Store, how: Sending, progress: Progress = silent
) -> Iterator[Outgoing]:
    session_id = new_session_id()
    with (
        captured.on_trial(),
        disk.scratch_directory(captured.checkout.shared_state) as scratch,
        store.draft(session_id) as draft,
    ):
        sent = _assemble(captured, store, how, session_id, scratch, draft, progress)
        has_page = store.session_url(session_id) and not store.encrypted
        yield Outgoing(sent, draft, [record.preview_event(captured, sent.work)] if has_page else [])


def rehearse(captured: Capture, store: Store, how: Sending) -> Sent:
    """What `send` would do, with nothing stored. `uploaded_bytes` is the most it would upload."""
    with (
        captured.on_trial(keep=False),
        disk.scratch_directory(captured.checkout.shared_state) as scratch,
    ):
        return _assemble(captured, store, how, new_session_id(), scratch, None, silent)


def receipt_of(
    sent: Sent, captured: Capture, store: Store, *, dry_run: bool = False
) -> receipts.SendReceipt:
    session, seed = sent.session, sent.shipment.seed
    contents = receipts.of_seed(seed, captured)
    contents.scope, contents.notes = sent.work.scope, sent.notes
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


def leave_marks(captured: Capture, session: Session, work: Work) -> None:
    """Remember what went, so that work which continues it may replace it."""
    Marks(captured.checkout).add_departure(
        (session.id, *work.ancestors),
        session.created_at,
        captured.snapshot,
        captured.changes,
        captured.left_behind,
    )
    for submodule in captured.submodules:
        leave_marks(submodule.capture, session, work)


def _assemble(
    captured: Capture,
    store: Store,
    how: Sending,
    session_id: str,
    scratch: Path,
    draft: Draft | None,
    progress: Progress,
) -> Sent:
    checkout = captured.checkout
    attach, notes = _conversation(captured, store, how, scratch)
    keys = record.keys_of(captured)
    shipment = prepare_shipment(
        captured,
        Ladder.chosen(checkout.config, how.scope, how.max_size, widest="head"),
        scratch,
        self_contained=how.self_contained,
        earlier=lambda: store.sessions(keys),
        reuse=draft.reuse_file if draft else lambda _: True,
        encrypted=store.encrypted,
        progress=progress,
    )
    if draft:
        shipped = upload_shipment(shipment, draft, progress)
    else:
        files = [shipment.path, *(link.file for link in shipment.bases)]
        shipped = Shipped(
            "", (), sum(file.stat().st_size for file in files if isinstance(file, Path))
        )
    parent = Marks(checkout).latest()
    notes += way_back.notes_on_sending(checkout.config, store, parent)
    work = record.describe_work(captured, shipment, parent)._replace(automatic=how.automatic)
    title = titles.describe(
        checkout.config,
        message=how.message,
        prompt_or_command=work.commits[0].subject
        if work.commits and not captured.changes
        else None,
        branch=work.branch,
        paths=[printable(path) for path in captured.changes],
    ).title
    session = record.new_session(session_id, title, work, shipment, shipped, keys, parent)
    sent = Sent(
        session, work, shipment, shipped.uploaded_bytes, [*shipment.seed.manifest.notes, *notes]
    )
    return attach(sent, draft, progress) if attach and draft else sent


def _conversation(
    captured: Capture, store: Store, how: Sending, scratch: Path
) -> tuple[Callable[[Sent, Draft, Progress], Sent] | None, list[str]]:
    """Packed before anything is uploaded, since a secret in it stops the send."""
    checkout = captured.checkout
    if not (how.transcript or checkout.config.get("teleport.transcript")):
        return None, []
    from git_teleport.agents import conversation

    if not (found := conversation.wanted(checkout.config, how.transcript, checkout.top)):
        return None, []
    packed = conversation.pack(
        found, scratch / "conversation", encrypted=store.encrypted, redact=how.redact
    )

    def attach(sent: Sent, draft: Draft, progress: Progress) -> Sent:
        stored = draft.put_file(packed.path, progress)
        session = sent.session.with_sections(packed.section(stored.id))
        session = session._replace(file_ids=(*session.file_ids, stored.id))
        return sent._replace(
            session=session, uploaded_bytes=sent.uploaded_bytes + stored.uploaded_bytes
        )

    notes = [f"with the {packed.agent} conversation {packed.conversation_id}"]
    return attach, [*notes, *(f"redacted {finding}" for finding in packed.redacted)]
