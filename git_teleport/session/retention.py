"""Deleting sessions."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from git_teleport.errors import Failure, Refusal
from git_teleport.model.session import SESSION_ID, Session
from git_teleport.stores.base import Store

_UNFINISHED = ("queued", "running")


def deletable_id(store: Store, name: str, *, force: bool) -> str:
    """The session that `name` stands for. A damaged record can be deleted by its whole id."""
    try:
        session = store.session(name)
    except Failure as error:
        if error.code == "bad_record" and SESSION_ID.fullmatch(name):
            return name
        raise
    if session.status in _UNFINISHED and not force:
        raise Refusal(
            "job_running",
            f"job {session.id} is {session.status}",
            hint=f"stop it with 'git teleport cancel {session.id}', or add --force",
        )
    return session.id


def expired(store: Store, seconds: float) -> Iterator[Session]:
    now = datetime.now(UTC)
    for session in store.sessions():
        if (
            now - session.created >= timedelta(seconds=min(seconds, 1e12))
            and session.status not in _UNFINISHED
        ):
            yield session
