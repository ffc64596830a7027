"""Sending work for someone else. It leaves the sender's own line as it was."""

import contextlib
import re
import shlex
from collections.abc import Sequence
from typing import NamedTuple

from git_teleport import disk
from git_teleport.errors import Failure, NotFound, Refusal
from git_teleport.model.sections import Handover
from git_teleport.model.session import HANDOVER_ID, Session, new_handover_id
from git_teleport.progress import Progress, Warn
from git_teleport.repo.checkout import Checkout, Ref
from git_teleport.seed.capture.capture import Capture
from git_teleport.seed.marks import Marks
from git_teleport.seed.positions import line_of
from git_teleport.seed.restore.branches import renamed
from git_teleport.session import send
from git_teleport.session.handover import places
from git_teleport.session.handover.ledger import Ledger, LedgerEntry, lineage_of
from git_teleport.session.receipts import SendReceipt
from git_teleport.session.snapshot import CaptureOptions, take_snapshot
from git_teleport.stores.choose import is_hub
from git_teleport.stores.encryption.identities import Identities
from git_teleport.stores.encryption.recipients import Recipient, parse_recipients, recipients_named
from git_teleport.stores.handover.area import open_area
from git_teleport.stores.handover.store import HandoverStore
from git_teleport.text import printable

_ADVICE_TO_ENCRYPT = re.compile(r"[,;] or (use an encrypted|encrypt the) store")  # it is no help


class _Addressees(NamedTuple):
    recipients: list[Recipient]
    answered: list[LedgerEntry]


def hand_over(
    checkout: Checkout,
    keys: Sequence[str],
    store_option: str | None,
    options: CaptureOptions,
    how: send.Sending,
    progress: Progress,
    warn: Warn,
    *,
    dry_run: bool,
) -> SendReceipt:
    """Each of `keys` is a public key, a file of them, or the id of an earlier handover."""
    ledger, identities = Ledger(checkout), Identities(checkout.config)
    recipients, answered = _addressees(keys, ledger)
    named = store_option or next((each.store for each in answered), None)
    location = places.as_known_here(places.destination(named, checkout), checkout)
    store = HandoverStore(open_area(location, checkout.config), identities, recipients)
    captured = take_snapshot(checkout, options._replace(is_for_others=True), store, warn=warn)
    line = line_of(captured.snapshot.working_branch)
    earlier = ledger.continued(line, [each.id for each in answered])
    their_line = next((entry.their_line for entry in earlier if entry.line == line), line)
    entry = LedgerEntry(
        new_handover_id(),
        places.as_known_elsewhere(store.location, checkout),
        str(checkout.git_dir),
        line,
        their_line,
        lineage_of(earlier),
        tuple(map(str, recipients)),
    )
    # What the configuration has travel between one's own machines is not for others.
    how = how._replace(
        transcript=how.transcript or "none", memory=bool(how.memory), is_for_others=True
    )
    leaving = captured if their_line == line else _on_branch(captured, their_line)
    try:
        if dry_run:
            sent = send.rehearse(leaving, store, how)
        else:
            section = _section(checkout, identities, recipients)
            sent = _publish(leaving, store, how, entry, section, progress)
    except Refusal as refusal:
        refusal.hint = refusal.hint and _ADVICE_TO_ENCRYPT.sub("", refusal.hint)
        raise
    if not dry_run:
        with contextlib.suppress(OSError):  # without these, an answer needs a merge
            _leave_marks(captured, sent.session)
            ledger.add(entry)
    receipt = send.receipt_of(sent, captured, store, dry_run=dry_run)
    receipt.recipients = [each.label for each in recipients]
    receipt.this_machine_only = False
    receipt.notes = [*sent.notes, *([] if dry_run else _notes(entry, identities))]
    if not dry_run:
        receipt.command = ["git", "teleport", "resume", entry.id, "--store", entry.store]
    return receipt


def _addressees(keys: Sequence[str], ledger: Ledger) -> _Addressees:
    if not keys:  # a script's empty list must not mean the user's own store
        raise Failure("usage", "there is nobody to send it for", hint="give at least one key")
    recipients = recipients_named(key for key in keys if not HANDOVER_ID.fullmatch(key))
    answered = []
    for name in filter(HANDOVER_ID.fullmatch, keys):
        if not (entry := ledger.get(name)):
            raise NotFound(
                f"no session '{name}' has been sent or resumed in this repository",
                hint="give the public key of whoever is to have the work",
            )
        answered.append(entry)
        recipients += parse_recipients("\n".join(entry.partners), f"session {name}")
    return _Addressees(recipients, answered)


def _section(checkout: Checkout, identities: Identities, readers: list[Recipient]) -> Handover:
    sender = printable(checkout.config.get("user.name") or "")[:100]
    labels = tuple(each.label for each in readers)
    return Handover(sender, str(identities.own_key().recipient), labels)


def _publish(
    captured: Capture,
    store: HandoverStore,
    how: send.Sending,
    entry: LedgerEntry,
    section: Handover,
    progress: Progress,
) -> send.Sent:
    checkout = captured.checkout
    with (
        captured.on_trial(),
        disk.scratch_directory(checkout.shared_state) as scratch,
        store.draft(entry.id) as draft,
    ):
        sent = send.assemble(captured, store, how, entry.id, scratch, draft, progress)
        sent = send.with_seed(sent, draft.put_file(sent.shipment.path, progress))
        work = sent.work._replace(ancestors=entry.ancestors, checkout_id="")
        keys = (key for key in sent.session.repository_keys if key.startswith(("root:", "url:")))
        session = sent.session.with_sections(work, section)._replace(
            parent_id=next(iter(entry.ancestors), None), repository_keys=tuple(keys)
        )
        draft.publish(session)
        send.keep_seed(sent := sent._replace(session=session, work=work), checkout)
    return sent


def _on_branch(captured: Capture, branch: str) -> Capture:
    """Work that was given another branch when it arrived goes back under the sender's name."""
    snapshot = renamed(captured.snapshot, branch)
    tip = captured.refs.get(captured.snapshot.working_branch or "")
    refs: dict[str, Ref] = captured.refs | ({branch: tip} if tip else {})
    return captured._replace(state=captured.state._replace(snapshot=snapshot), refs=refs)


def _leave_marks(captured: Capture, session: Session) -> None:
    """So that an answer may replace this very work. The session that it continues stays so."""
    marks = Marks(captured.checkout)
    current = marks.current()
    marks.add_departure(
        (session.id,), session.created_at, captured.snapshot, captured.changes, captured.left_behind
    )
    marks.set_current(current)
    for submodule in captured.submodules:
        _leave_marks(submodule.capture, session)


def _notes(entry: LedgerEntry, identities: Identities) -> list[str]:
    notes = []
    if not identities.teleport_key:
        notes.append("no teleport key is at hand, so of your own machines only this one opens it")
    if is_hub(entry.store):
        share = shlex.join(["git", "teleport", "share", entry.id, "USER", "--store", entry.store])
        notes.append(f"the hub gives it only to users that you name: {share}")
    elif not entry.store.startswith("remote:"):
        notes.append("they must be able to read that folder, and may have it under another path")
    return notes
