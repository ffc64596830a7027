"""Sending without being asked, as `watch` and the pre-push hook do."""

from collections.abc import Collection

from git_teleport.repo import identity
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.config import Config
from git_teleport.repo.refnames import is_job_branch
from git_teleport.repo.remotes import pushed_tips
from git_teleport.seed.capture.capture import Capture
from git_teleport.seed.marks import Marks
from git_teleport.session import retention
from git_teleport.session.already_sent import sent_before
from git_teleport.session.lines.departure import line_sent
from git_teleport.session.lines.exclusions import is_excluded
from git_teleport.session.lines.survey import survey
from git_teleport.session.lines.tips import is_in_a_line
from git_teleport.session.send import Sending, Sent, luggage_of, send
from git_teleport.stores.base import Store


def configured_keep(config: Config) -> int | None:
    key = "teleport.watch.keep"
    return config.size(key, 0) if config.get(key) else None  # git's integers take units too


def is_worth_sending(captured: Capture, store: Store, pushed: Collection[str]) -> bool:
    """Not if a push leaves nothing unfinished, unless an older session would then be resumed."""
    published = {*pushed, *pushed_tips(captured.refs)}
    if not (branch := captured.snapshot.working_branch) or is_job_branch(branch):
        published |= pushed_tips(captured.refs, by_jobs=True)
    return bool(
        any(captured.counts())
        or captured.snapshot.operation
        or captured.snapshot.head not in published
        or Marks(captured.checkout).current()
        or (
            (luggage := luggage_of(captured.checkout, store, captured.wishes.exclude))
            and luggage.is_unsent
        )
    )


def send_if_changed(captured: Capture, store: Store) -> Sent | None:
    if is_excluded(captured.checkout.config, line_sent(captured)):
        return None
    how = Sending(redact=not store.encrypted, automatic=True)  # nobody is there to ask for it
    return None if sent_before(captured, store, how) else send(captured, store, how)


def prune(checkout: Checkout, store: Store, keep: int | None) -> None:
    """Thin out the superseded sessions that this work tree sent unasked, or `keep` only so many."""
    here = identity.checkout_id(checkout)
    own = [
        s
        for s in store.sessions([f"checkout:{here}"])
        if is_in_a_line(s) and s.work.checkout_id == here
    ]
    recent = max(retention.RECENT if keep is None else keep, 1)
    if len(own) > recent:
        gone = retention.thinned(
            own, survey(store, checkout).tips, recent, keeps_history=keep is None
        )
        store.delete_sessions([session.id for session in gone])
