"""The first format."""

import secrets

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None
KEY = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    marker = op.create_table("marker", sa.Column("blob", sa.Text(), primary_key=True))
    op.bulk_insert(marker, [{"blob": secrets.token_hex(16)}])
    op.create_table(
        "loose_blobs",
        sa.Column("blob", sa.Text(), nullable=False),
        sa.Column("delete_after", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("blob"),
    )
    op.create_index("ix_loose_blobs_delete_after", "loose_blobs", ["delete_after"])
    op.create_table(
        "pauses",
        sa.Column("pk", KEY, nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("pk"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "users",
        sa.Column("pk", KEY, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("used_bytes", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("pk"),
        sa.UniqueConstraint("name"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "environments",
        sa.Column("pk", KEY, nullable=False),
        sa.Column("owner_pk", KEY, nullable=False),
        sa.Column("queue", sa.Text(), nullable=False),
        sa.Column("version", sa.Text(), nullable=False),
        sa.Column("users", sa.Text(), nullable=False),
        sa.Column("last_seen_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["owner_pk"], ["users.pk"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("pk"),
        sa.UniqueConstraint("queue"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "files",
        sa.Column("pk", KEY, nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("owner_pk", KEY, nullable=False),
        sa.Column("sha256", sa.Text(), nullable=False),
        sa.Column("size", sa.BigInteger(), nullable=False),
        sa.Column("received", sa.BigInteger(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("kept", sa.Boolean(), nullable=False),
        sa.Column("listed", sa.Boolean(), nullable=False),
        sa.Column("filename", sa.Text(), nullable=False),
        sa.Column("mime_type", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=True),
        sa.ForeignKeyConstraint(["owner_pk"], ["users.pk"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("pk"),
        sa.UniqueConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_files_content", "files", ["owner_pk", "sha256"])
    op.create_index("ix_files_expires_at", "files", ["expires_at"])
    op.create_index("ix_files_owner", "files", ["owner_pk", "pk"])
    op.create_table(
        "replies",
        sa.Column("user_pk", KEY, nullable=False),
        sa.Column("request", sa.Text(), nullable=False),
        sa.Column("reply", sa.Text(), nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["user_pk"], ["users.pk"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("user_pk", "request"),
    )
    op.create_index("ix_replies_expires_at", "replies", ["expires_at"])
    op.create_table(
        "sessions",
        sa.Column("pk", KEY, nullable=False),
        sa.Column(
            "id", sa.Text().with_variant(sa.Text(collation="C"), "postgresql"), nullable=False
        ),
        sa.Column("owner_pk", KEY, nullable=False),
        sa.Column("record", sa.Text(), nullable=False),
        sa.Column("record_size", sa.BigInteger(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("event_count", sa.BigInteger(), nullable=False),
        sa.Column("event_bytes", sa.BigInteger(), nullable=False),
        sa.Column("changed_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["owner_pk"], ["users.pk"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("pk"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_sessions_changed_at", "sessions", ["changed_at"])
    op.create_index("ix_sessions_id", "sessions", ["owner_pk", "id"], unique=True)
    op.create_table(
        "tokens",
        sa.Column("pk", KEY, nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("user_pk", KEY, nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("scopes", sa.Text(), nullable=False),
        sa.Column("label", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=True),
        sa.ForeignKeyConstraint(["user_pk"], ["users.pk"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("pk"),
        sa.UniqueConstraint("digest"),
        sa.UniqueConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "events",
        sa.Column("session_pk", KEY, nullable=False),
        sa.Column("number", sa.BigInteger(), nullable=False),
        sa.Column("start", sa.BigInteger(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["session_pk"], ["sessions.pk"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("session_pk", "number"),
    )
    op.create_table(
        "holds",
        sa.Column("file_pk", KEY, nullable=False),
        sa.Column("holder", sa.Text(), nullable=False),
        sa.Column("job_pk", sa.BigInteger(), nullable=True),
        sa.Column("expires_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["file_pk"], ["files.pk"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("file_pk", "holder"),
    )
    op.create_index("ix_holds_holder", "holds", ["holder"])
    op.create_table(
        "jobs",
        sa.Column("session_pk", KEY, nullable=False),
        sa.Column("queue", sa.Text(), nullable=False),
        sa.Column("variables", sa.Text(), nullable=True),
        sa.Column("lease", sa.Text(), nullable=True),
        sa.Column("expires_at", sa.Double(), nullable=True),
        sa.Column("cancel_requested", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["session_pk"], ["sessions.pk"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("session_pk"),
        sa.UniqueConstraint("lease"),
    )
    op.create_index("ix_jobs_expires_at", "jobs", ["expires_at"])
    op.create_index("ix_jobs_queue", "jobs", ["queue"])
    op.create_table(
        "listings",
        sa.Column("user_pk", KEY, nullable=False),
        sa.Column("list", sa.Text(), nullable=False),
        sa.Column("created", sa.BigInteger(), nullable=False),
        sa.Column("session_pk", KEY, nullable=False),
        sa.ForeignKeyConstraint(["session_pk"], ["sessions.pk"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["user_pk"], ["users.pk"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("user_pk", "list", "created", "session_pk"),
    )
    op.create_index("ix_listings_session_pk", "listings", ["session_pk"])
    op.create_table(
        "logins",
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("token_pk", KEY, nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["token_pk"], ["tokens.pk"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("digest"),
    )
    op.create_table(
        "parts",
        sa.Column("file_pk", KEY, nullable=False),
        sa.Column("start", sa.BigInteger(), nullable=False),
        sa.Column("size", sa.BigInteger(), nullable=False),
        sa.Column("blob", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["file_pk"], ["files.pk"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("file_pk", "start"),
    )
    op.create_table(
        "session_files",
        sa.Column("session_pk", KEY, nullable=False),
        sa.Column("file_pk", KEY, nullable=False),
        sa.ForeignKeyConstraint(["file_pk"], ["files.pk"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["session_pk"], ["sessions.pk"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("session_pk", "file_pk"),
    )
    op.create_index("ix_session_files_file_pk", "session_files", ["file_pk"])
    op.create_table(
        "shares",
        sa.Column("pk", KEY, nullable=False),
        sa.Column("user_pk", KEY, nullable=False),
        sa.Column("session_pk", KEY, nullable=False),
        sa.ForeignKeyConstraint(["session_pk"], ["sessions.pk"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["user_pk"], ["users.pk"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("pk"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_shares_session_pk", "shares", ["session_pk"])
    op.create_index("ix_shares_user", "shares", ["user_pk", "session_pk"], unique=True)
