"""Sessions can be searched, and the tips of lines are known. `catalog.catch_up` fills these."""

import sqlalchemy as sa
from alembic import op

revision = "5"
down_revision = "4"


def upgrade() -> None:
    key = sa.BigInteger().with_variant(sa.Integer(), "sqlite")

    def link(name: str, table: str, *, is_key: bool = False) -> sa.Column[int]:
        target = sa.ForeignKey(f"{table}.pk", ondelete="CASCADE")
        return sa.Column(name, key, target, primary_key=is_key, nullable=False)

    op.create_index("ix_sessions_status", "sessions", ["status", "pk"])
    op.create_table(
        "labels",
        link("session_pk", "sessions", is_key=True),
        sa.Column("text", sa.Text(), nullable=False),
    )
    op.create_table(
        "points",
        link("session_pk", "sessions", is_key=True),
        link("owner_pk", "users"),
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("id", "line", "replica")),
        sa.Column("number", sa.BigInteger(), nullable=False),
        sa.Column("point", sa.Text(), nullable=False),
        *(sa.Column(name, sa.Boolean(), nullable=False) for name in ("is_tip", "holds_work")),
    )
    op.create_index("ix_points_tips", "points", ["owner_pk", "is_tip", "line"])
    op.create_index("ix_points_replica", "points", ["replica", "number"])
