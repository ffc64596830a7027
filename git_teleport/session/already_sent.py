"""Work that a store has already, and that is therefore not sent again."""

import contextlib
from datetime import datetime

from git_teleport.model.session import Session
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.refnames import short_name
from git_teleport.seed.capture.capture import Capture
from git_teleport.seed.marks import CONVERSATION_ARRIVED
from git_teleport.seed.positions import Positions
from git_teleport.session import receipts
from git_teleport.session.lines import departure
from git_teleport.session.lines.tips import Tip, point_of
from git_teleport.session.send import Sending, leave_marks, luggage_of
from git_teleport.stores.base import Store
from git_teleport.stores.choose import is_on_this_machine_only


def receipt_if_sent(captured: Capture, store: Store, how: Sending) -> receipts.SendReceipt | None:
    with store.one_look():
        holder = sent_before(captured, store, how)
        return _receipt_of_earlier(holder, captured, store) if holder else None


def sent_before(captured: Capture, store: Store, how: Sending) -> Session | Tip | None:
    """The session that holds this very work, or a tip that descends from that."""
    checkout = captured.checkout
    _confirm_last_send(captured, store)
    position = departure.unchanged_since(captured, is_automatic=how.automatic)
    is_asked_for = how.message or how.self_contained or how.scope or how.transcript or how.memory
    if not position or is_asked_for:
        return None
    if (
        luggage := luggage_of(captured.checkout, store, captured.wishes.exclude)
    ) and luggage.is_unsent:
        return None
    # Work that was taken from further back is news only if someone asks to make it so.
    if not how.automatic and departure.overrules_a_tip(position, captured, store):
        return None
    holder = departure.holder_of(position, departure.line_sent(captured), checkout, store)
    if isinstance(holder, Tip):
        return holder if how.automatic or not holder.ends_line else None
    return None if holder and has_talked_since(checkout, holder.created_at) else holder


def _confirm_last_send(captured: Capture, store: Store) -> None:
    """It may have been published just before a kill. A copy would rival whatever continues it."""
    positions, line = Positions(captured.checkout), departure.line_sent(captured)
    session_id = positions.unconfirmed(line)
    if not (session_id and (session := departure.readable_session(store, session_id))):
        return
    tip, position = Tip.of(session), positions.get(line)
    is_latest = not position or position.is_behind(tip.point)
    if is_latest and tip.fingerprint == departure.fingerprint_of(captured):
        leave_marks(captured, session, session.work)
        positions.note_sent(line, tip.point, captured.snapshot.head, has_wip=tip.has_wip)


def _receipt_of_earlier(
    holder: Session | Tip, captured: Capture, store: Store
) -> receipts.SendReceipt:
    session = holder if isinstance(holder, Session) else store.session(holder.id)
    work, snapshot = session.work, captured.snapshot
    tip, notes = holder, []
    if isinstance(tip, Session):
        line = departure.line_sent(captured)
        tip = departure.tip_above(point_of(tip), line, captured.checkout, store) or tip
    if isinstance(tip, Tip) and not tip.ends_line and (tip is holder or tip.id != holder.id):
        notes = [f"{tip.id} from {tip.host} continues it; see 'git teleport status'"]
    return receipts.SendReceipt(
        directory=str(captured.checkout.top),
        branch=short_name(snapshot.branch) if snapshot.branch else None,
        head=snapshot.head,
        position=receipts.position(snapshot),
        summary=str(work.counts),
        scope=work.scope,
        has_wip=departure.has_wip(captured),
        counts=work.counts,
        left_behind=receipts.stayed_behind(captured.all_left_behind()),
        notes=[*notes, *departure.other_work(captured)],
        bundle_size_bytes=work.size,
        id=session.id,
        title=session.title,
        file_id=session.session_context.seed_bundle_file_id,
        uploaded_bytes=0,
        size_bytes=0,
        session_url=store.session_url(session.id),
        store=store.location,
        this_machine_only=is_on_this_machine_only(store),
        already_sent=True,
    )


def has_talked_since(checkout: Checkout, sent_at: str) -> bool:
    """In a conversation that is configured to go along with the work."""
    if not checkout.config.get("teleport.transcript"):
        return False
    from git_teleport.agents.conversation import wanted

    found = wanted(checkout.config, None, checkout.top)
    shared_at = datetime.fromisoformat(sent_at).timestamp()
    with contextlib.suppress(OSError):  # the arrival itself wrote to it
        shared_at = max(shared_at, (checkout.state / CONVERSATION_ARRIVED).stat().st_mtime)
    return bool(found and found.path.stat().st_mtime > shared_at)
