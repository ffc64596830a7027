"""Reading a session's work back out of a store."""

import functools
from pathlib import Path
from typing import Literal

from git_teleport import caller
from git_teleport.errors import Failure
from git_teleport.model.session import SESSION_ID, Session
from git_teleport.progress import Progress, silent
from git_teleport.seed.bundle import Bundle
from git_teleport.seed.manifest import is_safe_path
from git_teleport.seed.restore.plan import Policy
from git_teleport.seed.restore.restore import Restoring
from git_teleport.seed.restore.unpack import Base
from git_teleport.stores.base import Store


def seeds_of(
    store: Store, session: Session, progress: Progress = silent
) -> tuple[Bundle, list[Base]]:
    """The session's seed, and the bases that are read only if a checkout lacks their history.

    For a job that has ended, that is the state which it ended with.
    """
    context = session.session_context
    if not context.seed_bundle_file_id:
        raise Failure(
            "no_seed", f"session {session.id} holds no work", hint="see 'git teleport list'"
        )
    tips = [tip if tip.isalnum() else "" for tip in session.work.base_tips]
    tips += [""] * len(context.base_file_ids)
    bases = [
        Base(tip, functools.partial(store.read_file, file_id, progress))
        for tip, file_id in zip(tips, context.base_file_ids, strict=False)
    ]
    own = functools.partial(store.read_file, context.seed_bundle_file_id, progress)
    result = session.metadata.get("result")
    if isinstance(result, dict) and isinstance(file_id := result.get("file_id"), str):
        return Bundle(store.read_file(file_id, progress)), [*bases, Base("", own)]
    return Bundle(own()), bases


def resuming(
    store: Store,
    session: Session,
    *,
    when_dirty: Literal["refuse", "stash", "discard"] = "refuse",
    dry_run: bool = False,
    progress: Progress = silent,
) -> Restoring:
    lineage = (session.id, *filter(SESSION_ID.fullmatch, session.work.ancestors))
    policy = Policy("resume", lineage, when_dirty, session.created_at)
    return Restoring(*seeds_of(store, session, progress), policy, dry_run)


def directory_for(session: Session) -> Path:
    """Where a resume from outside any repository puts the checkout."""
    name = session.work.repository_name
    is_plain = name.isprintable() and "/" not in name and not name.startswith(("-", "."))
    return caller.directory() / (name if is_plain and is_safe_path(name.encode()) else session.id)
