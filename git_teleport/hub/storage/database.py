"""SQLite or PostgreSQL, and the one rule that keeps concurrent hubs right.

Whoever changes a user's files, sessions or jobs does so in `writing(user)`, and those
transactions run one at a time. So counting quota, numbering events, claiming jobs and collecting
garbage need no further thought about races, in one process or many.
"""

import contextlib
import logging
import math
import sqlite3
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from alembic import command
from alembic.config import Config as AlembicConfig
from alembic.util import CommandError
from sqlalchemy import URL, Connection, Engine, create_engine, event, exc, func, make_url, select

from git_teleport import disk
from git_teleport.errors import Failure
from git_teleport.hub import extras, rejections
from git_teleport.hub.storage.schema import users

_MIGRATION_LOCK = 0x6774_7031
_log = logging.getLogger(__name__)


class Database:
    def __init__(self, url: URL) -> None:
        self.is_sqlite = url.get_backend_name() == "sqlite"
        self._engine = _sqlite(url) if self.is_sqlite else _postgresql(url)
        self._readers = self._engine.execution_options(isolation_level="AUTOCOMMIT")
        # SQLite makes a second writer sleep and try again; a lock wakes it at once.
        self._turn = threading.Lock() if self.is_sqlite else contextlib.nullcontext()
        self.last_full = -math.inf  # when a write last found no room, by `time.monotonic`
        try:
            self._migrate()
        except Failure as failure:
            if cause := failure.__cause__:  # the operator may see what a client may not
                shown = url.set(query={})  # which may hold a password
                failure.message = f"the database '{shown}' cannot be opened: {_reason(cause)}"
                failure.hint = "check --data or --database-url, and that the database is running"
            raise

    @contextlib.contextmanager
    def reading(self) -> Iterator[Connection]:
        with _outages(), (self._engine if self.is_sqlite else self._readers).connect() as db:
            yield db

    @contextlib.contextmanager
    def writing(self, user_pk: int | None = None) -> Iterator[Connection]:
        """A transaction that is on disk when it ends."""
        with self._turn, self._noting_if_full(), _outages(), self._engine.begin() as db:
            if self.is_sqlite:
                db.exec_driver_sql("BEGIN IMMEDIATE")
            elif user_pk is not None:
                user = select(users.c.pk).where(users.c.pk == user_pk)
                db.execute(user.with_for_update(key_share=True))
            yield db

    @contextlib.contextmanager
    def snapshot(self) -> Iterator[Connection]:
        """Every query sees the same moment, and no writer waits."""
        with _outages(), self._engine.connect() as db:
            if self.is_sqlite:
                db.exec_driver_sql("BEGIN")
            else:
                db.execution_options(isolation_level="REPEATABLE READ")
            yield db

    def scrub(self) -> None:
        """Drop SQLite's log, which still holds what was just erased."""
        if self.is_sqlite:
            with self._turn, contextlib.suppress(Failure), self.reading() as db:
                db.exec_driver_sql("PRAGMA busy_timeout = 200")  # a backup may be reading
                try:
                    db.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
                finally:
                    db.exec_driver_sql("PRAGMA busy_timeout = 30000")

    def close(self) -> None:
        self._engine.dispose()

    @contextlib.contextmanager
    def _noting_if_full(self) -> Iterator[None]:
        try:
            yield
        except Failure as failure:
            if failure.code == "hub_disk_full":
                self.last_full = time.monotonic()
            raise

    def _migrate(self) -> None:
        config = AlembicConfig()
        config.set_main_option("script_location", "git_teleport.hub.storage:migrations")
        with self.writing() as db:
            if not self.is_sqlite:
                db.execute(select(func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
            config.attributes["connection"] = db
            try:
                command.upgrade(config, "head")
            except CommandError:
                raise Failure(
                    "unsupported_format",
                    "the hub's database has a format that this version does not know",
                    hint="upgrade git-teleport",
                ) from None


def database_url(text: str | None, directory: Path) -> URL:
    if text is None:
        return URL.create("sqlite", database=str(directory / "hub.sqlite"))
    with contextlib.suppress(exc.ArgumentError, ValueError):
        url = make_url(text)
        if url.get_backend_name() in ("postgres", "postgresql"):
            return url.set(drivername="postgresql+psycopg")
        if url.drivername == "sqlite" and url.database not in (None, "", ":memory:"):
            return url
    raise Failure(
        "bad_url",
        "the database URL names neither PostgreSQL nor an SQLite file",
        hint="write it as postgresql://USER@HOST/DATABASE",
    )


def _sqlite(url: URL) -> Engine:
    path = Path(url.database or "")
    disk.private_directory(path.parent)
    if not path.exists():
        path.touch(mode=0o600)
    engine = create_engine(
        url,
        connect_args={"isolation_level": None, "timeout": 30},  # `writing` begins transactions
        pool_size=8,
        max_overflow=-1,
        hide_parameters=True,
    )

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: Any) -> None:
        for setting in (
            "journal_mode=WAL",
            "synchronous=FULL",
            "fullfsync=1",  # for macOS
            "foreign_keys=1",
            "secure_delete=1",
        ):
            connection.execute(f"PRAGMA {setting}")

    return engine


def _postgresql(url: URL) -> Engine:
    extras.require("postgres")
    patience = {"connect_timeout": 5, "tcp_user_timeout": 30_000}
    return create_engine(
        url,
        connect_args={key: value for key, value in patience.items() if key not in url.query},
        pool_size=16,
        max_overflow=0,
        pool_pre_ping=True,  # so that a restarted server costs no request
        hide_parameters=True,
    )


@contextlib.contextmanager
def _outages() -> Iterator[None]:
    try:
        yield
    except (exc.IntegrityError, exc.DataError):
        raise  # a bug here, not an outage there
    except (exc.DBAPIError, exc.TimeoutError) as error:
        _log.error("database: %s", _reason(error))
        cause = getattr(error, "orig", None)
        if "SQLITE_FULL" in getattr(cause, "sqlite_errorname", "") or (
            getattr(cause, "sqlstate", "") == "53100"
        ):
            raise rejections.disk_full() from error
        raise Failure(
            "database_unavailable",
            "the hub cannot use its database",
            hint="try again later; its operator can find the cause in its log",
        ) from error


def _reason(error: BaseException) -> str:
    return str(getattr(error, "orig", error)).partition("\n")[0]
