"""Idempotency keys. A reply is remembered in the transaction that earned it."""

import time

from sqlalchemy import Connection, insert, select

from git_teleport.hub.state import DAY
from git_teleport.hub.storage.schema import replies


def recall(db: Connection, user_pk: int, request: str | None) -> str | None:
    if request is None:
        return None
    this = (replies.c.user_pk == user_pk) & (replies.c.request == request)
    reply: str | None = db.scalar(select(replies.c.reply).where(this))
    return reply


def remember(db: Connection, user_pk: int, request: str | None, reply: str) -> None:
    if request is not None:
        row = {"user_pk": user_pk, "request": request, "reply": reply}
        db.execute(insert(replies).values(**row, expires_at=time.time() + DAY))


def is_repeat(db: Connection, user_pk: int, request: str | None) -> bool:
    """For a request with nothing to tell. If it goes on to fail, it is forgotten again."""
    if recall(db, user_pk, request) is not None:
        return True
    remember(db, user_pk, request, "")
    return False
