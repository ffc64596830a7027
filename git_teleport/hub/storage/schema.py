"""The tables as they are now. A change here needs a migration in migrations/versions.

`pk` columns never leave the hub and are never reused. Times are seconds since 1970.
"""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
)

metadata = MetaData()
_KEY = BigInteger().with_variant(Integer, "sqlite")


def _numbered(name: str, *columns: Any) -> Table:
    pk = Column("pk", _KEY, primary_key=True)
    return Table(name, metadata, pk, *columns, sqlite_autoincrement=True)


def _link(name: str, table: str, **options: Any) -> Column[int]:
    return Column(name, _KEY, ForeignKey(f"{table}.pk", ondelete="CASCADE"), **options)


def _required(name: str, kind: Any, **options: Any) -> Column[Any]:
    return Column(name, kind, nullable=False, **options)


# One row: the name of a blob that tells this hub's blob store from any other.
marker = Table("marker", metadata, Column("blob", Text, primary_key=True))

users = _numbered(
    "users",
    _required("name", Text, unique=True),
    _required("used_bytes", BigInteger),
)

tokens = _numbered(
    "tokens",
    _required("id", Text, unique=True),
    _link("user_pk", "users", nullable=False),
    _required("digest", Text, unique=True),
    _required("scopes", Text),  # separated by spaces
    _required("label", Text),
    _required("created_at", Double),
    Column("expires_at", Double),
)

# Browsers that are logged in.
logins = Table(
    "logins",
    metadata,
    Column("digest", Text, primary_key=True),
    _link("token_pk", "tokens", nullable=False),
    _required("expires_at", Double),
)

# A file lasts while it is `kept`, or has a row in `holds` or `session_files`.
files = _numbered(
    "files",
    _required("id", Text, unique=True),
    _link("owner_pk", "users", nullable=False),
    _required("sha256", Text),
    _required("size", BigInteger),
    _required("received", BigInteger),
    _required("state", Text),  # "partial", "whole" or "damaged"
    _required("kept", Boolean),  # uploaded for its own sake
    _required("listed", Boolean),  # false once deleted, while sessions still need it
    _required("filename", Text),
    _required("mime_type", Text),
    _required("created_at", Double),
    Column("expires_at", Double, index=True),  # when it stops being `kept`
    Index("ix_files_content", "owner_pk", "sha256"),
    Index("ix_files_owner", "owner_pk", "pk"),
)

# A file's bytes are those of its parts' blobs, in order.
parts = Table(
    "parts",
    metadata,
    _link("file_pk", "files", primary_key=True),
    Column("start", BigInteger, primary_key=True),
    _required("size", BigInteger),
    _required("blob", Text),
)

# Blobs of no part: being written, or waiting to be deleted.
loose_blobs = Table(
    "loose_blobs",
    metadata,
    Column("blob", Text, primary_key=True),
    _required("delete_after", Double, index=True),
)

# Backups under way, during which no blob is deleted.
pauses = _numbered("pauses", _required("expires_at", Double))

# What open drafts and unfinished uploads need.
holds = Table(
    "holds",
    metadata,
    _link("file_pk", "files", primary_key=True),
    Column("holder", Text, primary_key=True, index=True),
    Column("job_pk", BigInteger),  # set if a worker made it under a lease
    _required("expires_at", Double),
)

sessions = _numbered(
    "sessions",
    _required("id", Text().with_variant(Text(collation="C"), "postgresql")),  # prefixes are ranges
    _link("owner_pk", "users", nullable=False),
    _required("record", Text),
    _required("record_size", BigInteger),
    _required("status", Text),
    _required("event_count", BigInteger),
    _required("event_bytes", BigInteger),
    _required("changed_at", Double, index=True),
    Index("ix_sessions_id", "owner_pk", "id", unique=True),
    Index("ix_sessions_status", "status", "pk"),
)

# What a search looks through. This and `points` are worked out from the records.
labels = Table(
    "labels",
    metadata,
    _link("session_pk", "sessions", primary_key=True),
    _required("text", Text),
)

# The place of each session that is in a line.
points = Table(
    "points",
    metadata,
    _link("session_pk", "sessions", primary_key=True),
    _link("owner_pk", "users", nullable=False),
    _required("id", Text),
    _required("line", Text),  # a digest, as is the next
    _required("replica", Text),
    _required("number", BigInteger),  # among that replica's sessions
    _required("point", Text),  # JSON
    _required("is_tip", Boolean),
    _required("holds_work", Boolean),
    Index("ix_points_tips", "owner_pk", "is_tip", "line"),
    Index("ix_points_replica", "replica", "number"),
)

session_files = Table(
    "session_files",
    metadata,
    _link("session_pk", "sessions", primary_key=True),
    _link("file_pk", "files", primary_key=True, index=True),
)

# Each user's lists, in order, so that a page costs the same however long they are.
listings = Table(
    "listings",
    metadata,
    _link("user_pk", "users", primary_key=True),
    Column("list", Text, primary_key=True),  # a repository key's digest, or "" for all
    Column("created", BigInteger, primary_key=True),  # in microseconds
    _link("session_pk", "sessions", primary_key=True, index=True),
)

shares = _numbered(
    "shares",
    _link("user_pk", "users", nullable=False),
    _link("session_pk", "sessions", nullable=False, index=True),
    Index("ix_shares_user", "user_pk", "session_pk", unique=True),
)

events = Table(
    "events",
    metadata,
    _link("session_pk", "sessions", primary_key=True),
    Column("number", BigInteger, primary_key=True),  # from 1
    _required("start", BigInteger),  # the size of those before it
    _required("body", Text),
)

# The whole of each event that is a job's input, for its worker alone, until that has it.
inputs = Table(
    "inputs",
    metadata,
    _link("session_pk", "sessions", primary_key=True),
    Column("number", BigInteger, primary_key=True),  # in `events`
    _required("body", Text),
)

# A job that is queued (it has no lease) or whose lease still reaches it.
jobs = Table(
    "jobs",
    metadata,
    _link("session_pk", "sessions", primary_key=True),
    _required("queue", Text, index=True),  # OWNER/NAME of an environment
    Column("variables", Text),
    Column("lease", Text, unique=True),  # a digest
    Column("expires_at", Double, index=True),
    _required("cancel_requested", Boolean),
)

environments = _numbered(
    "environments",
    _link("owner_pk", "users", nullable=False),
    _required("queue", Text, unique=True),
    _required("version", Text),
    _required("users", Text),  # each name between spaces
    _required("last_seen_at", Double),
    Column("agent", Text),  # that its workers run for a job which names none
)

schedules = _numbered(
    "schedules",
    _link("owner_pk", "users", nullable=False),
    Column("token_pk", _KEY, ForeignKey("tokens.pk", ondelete="SET NULL")),  # that it acts with
    _required("name", Text),
    _required("record", Text),
    Column("variables", Text),  # for each of its jobs, sealed; see hub/vault.py
    Column("next_at", Double),  # None while it is paused
    Column("awaited_pk", BigInteger),  # a job whose end it has yet to judge
    Index("ix_schedules_name", "owner_pk", "name", unique=True),
)

# What a request with an Idempotency-Key led to.
replies = Table(
    "replies",
    metadata,
    _link("user_pk", "users", primary_key=True),
    Column("request", Text, primary_key=True),  # a digest
    _required("reply", Text),
    _required("expires_at", Double, index=True),
)
