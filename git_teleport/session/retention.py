"""Deleting sessions."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

from git_teleport.errors import Failure, Refusal
from git_teleport.model.session import SESSION_ID, Session
from git_teleport.model.status import UNFINISHED
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.config import Config
from git_teleport.repo.git import Git
from git_teleport.session.find import repository_keys
from git_teleport.stores.base import Store


def deletable_id(store: Store, name: str, *, force: bool) -> str:
    """The session that `name` stands for. A damaged record can be deleted by its whole id."""
    try:
        session = store.session(name)
    except Failure as error:
        if error.code == "bad_record" and SESSION_ID.fullmatch(name):
            return name
        raise
    if session.status in UNFINISHED and not force:
        raise Refusal(
            "job_running",
            f"job {session.id} is {session.status}",
            hint=f"stop it with 'git teleport cancel {session.id}'; or add --force",
        )
    return session.id


def configured_age(config: Config, *, everywhere: bool) -> float | None:
    """One repository's `teleport.expire` says nothing about another's sessions."""
    if everywhere:
        config = Config.read(Git(Path("/")))
    return config.duration("teleport.expire", 0) if config.get("teleport.expire") else None


def expired(store: Store, checkout: Checkout | None, seconds: float) -> Iterator[Session]:
    """The user's own: those of the checkout's repository, or with no checkout, of any."""
    now, age = datetime.now(UTC), timedelta(seconds=min(seconds, 1e12))
    ours = set(repository_keys(checkout, checkout.resolve("HEAD"))) if checkout else None
    for session in store.sessions(None if ours is None else sorted(ours)):
        is_over = now - session.created >= age and session.status not in UNFINISHED
        if is_over and not session.is_shared and (ours is None or _is_of(session, ours)):
            yield session


def _is_of(session: Session, ours: set[str]) -> bool:
    """Projects made from one template share a first commit, and nothing else."""
    return any(not key.startswith("root:") for key in ours.intersection(session.repository_keys))
