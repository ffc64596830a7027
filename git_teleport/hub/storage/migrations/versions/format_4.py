"""Schedules."""

import sqlalchemy as sa
from alembic import op

revision = "4"
down_revision = "3"


def upgrade() -> None:
    key = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
    op.create_table(
        "schedules",
        sa.Column("pk", key, primary_key=True),
        sa.Column("owner_pk", key, sa.ForeignKey("users.pk", ondelete="CASCADE"), nullable=False),
        sa.Column("token_pk", key, sa.ForeignKey("tokens.pk", ondelete="SET NULL")),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("record", sa.Text(), nullable=False),
        sa.Column("variables", sa.Text()),
        sa.Column("next_at", sa.Double()),
        sa.Column("awaited_pk", sa.BigInteger()),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_schedules_name", "schedules", ["owner_pk", "name"], unique=True)
