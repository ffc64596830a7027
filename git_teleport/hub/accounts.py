"""Users, their tokens and their quota. Only the digest of a secret is ever stored."""

import secrets
import time
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, delete, insert, or_, select, update

from git_teleport.errors import Failure, NotFound
from git_teleport.hub.settings import SCOPES
from git_teleport.hub.state import DAY, Hub, digest
from git_teleport.hub.storage.database import Database
from git_teleport.hub.storage.schema import logins, tokens, users
from git_teleport.model.session import timestamp
from git_teleport.stores.hub import wire
from git_teleport.text import printable
from git_teleport.units import format_size

LOGIN_LIFETIME = 14 * DAY


class Caller(NamedTuple):
    """Whose data a request reaches. Under a lease that is the job's owner's, and only the job."""

    user_pk: int
    name: str
    scopes: tuple[str, ...]
    token_pk: int
    job_pk: int | None = None


class Token(NamedTuple):
    id: str
    user: str
    scopes: tuple[str, ...]
    label: str
    created_at: str
    expires_at: str | None


def create_token(
    database: Database,
    user: str,
    scopes: Iterable[str] = SCOPES,
    label: str = "",
    lifetime: float | None = None,
) -> tuple[str, str]:
    """The token's id and the token itself. A user exists from their first token on."""
    check_name(user, "user")
    token_id, now = secrets.token_hex(4), time.time()
    token = f"gtp_{token_id}_{secrets.token_hex(24)}"
    with database.writing() as db:
        db.execute(
            insert(tokens).values(
                id=token_id,
                user_pk=find_user(db, user) or _add_user(db, user),
                digest=digest(token),
                scopes=" ".join(scope for scope in SCOPES if scope in set(scopes)),
                label=printable(label),
                created_at=now,
                expires_at=None if lifetime is None else now + min(lifetime, 36500 * DAY),
            )
        )
    return token_id, token


def list_tokens(database: Database) -> list[Token]:
    query = select(tokens, users.c.name).join(users).order_by(users.c.name, tokens.c.pk)
    with database.reading() as db:
        return [
            Token(
                row.id,
                row.name,
                tuple(row.scopes.split()),
                row.label,
                moment(row.created_at),
                row.expires_at and moment(row.expires_at),
            )
            for row in db.execute(query)
        ]


def revoke_token(database: Database, id_or_token: str) -> str:
    """Returns its id. Browsers that logged in with it are logged out."""
    named = or_(tokens.c.id == printable(id_or_token), tokens.c.digest == digest(id_or_token))
    with database.writing() as db:
        token_id: str | None = db.scalar(delete(tokens).where(named).returning(tokens.c.id))
    if not token_id:
        raise NotFound("there is no such token", hint="see the ids in 'git teleport token list'")
    return token_id


def caller_with_token(db: Connection, token: str) -> Caller | None:
    return _caller(db, tokens.c.digest == digest(token))


def caller_by_token_pk(db: Connection, token_pk: int | None) -> Caller | None:
    return _caller(db, tokens.c.pk == token_pk)


def caller_with_cookie(db: Connection, cookie: str) -> Caller | None:
    login = select(logins.c.token_pk).where(
        logins.c.digest == digest(cookie), logins.c.expires_at > time.time()
    )
    return _caller(db, tokens.c.pk.in_(login))


def log_in(database: Database, caller: Caller) -> str:
    """A cookie's value. It opens pages and nothing else, so the browser never keeps the token."""
    cookie, expiry = secrets.token_urlsafe(32), time.time() + LOGIN_LIFETIME
    with database.writing() as db:
        db.execute(
            insert(logins).values(
                digest=digest(cookie), token_pk=caller.token_pk, expires_at=expiry
            )
        )
    return cookie


def log_out(database: Database, cookie: str) -> None:
    with database.writing() as db:
        db.execute(delete(logins).where(logins.c.digest == digest(cookie)))


def find_user(db: Connection, name: str) -> int | None:
    if not wire.NAME.fullmatch(name):
        return None
    user_pk: int | None = db.scalar(select(users.c.pk).where(users.c.name == name))
    return user_pk


def check_name(name: str, kind: str) -> None:
    if not wire.NAME.fullmatch(name):
        raise Failure("bad_name", f"'{name[:80]}' cannot name a hub's {kind}", hint=wire.NAME_RULE)


def count_usage(db: Connection, user_pk: int, change: int) -> None:
    if change:
        used = users.c.used_bytes + change
        db.execute(update(users).where(users.c.pk == user_pk).values(used_bytes=used))


def require_room(hub: Hub, db: Connection, user_pk: int, size: int) -> None:
    used = db.execute(select(users.c.used_bytes).where(users.c.pk == user_pk)).scalar_one()
    if used + size > hub.limits.quota:
        raise Failure(
            "quota_exceeded",
            f"{format_size(size)} more would pass the hub's quota of "
            f"{format_size(hub.limits.quota)}, of which {format_size(used)} is used",
            hint="make room with 'git teleport rm' or 'git teleport gc', or ask for more quota",
        )


def charge(hub: Hub, db: Connection, user_pk: int, size: int) -> None:
    require_room(hub, db, user_pk, size)
    count_usage(db, user_pk, size)


def moment(seconds: float) -> str:
    return timestamp(datetime.fromtimestamp(seconds, UTC))


def _add_user(db: Connection, name: str) -> int:
    added = insert(users).values(name=name, used_bytes=0).returning(users.c.pk)
    return int(db.execute(added).scalar_one())


def _caller(db: Connection, which: ColumnElement[bool]) -> Caller | None:
    query = select(tokens, users.c.name).join(users).where(which)
    row = db.execute(query).first()
    if not row or (row.expires_at and row.expires_at <= time.time()):
        return None
    return Caller(row.user_pk, row.name, tuple(row.scopes.split()), row.pk)
