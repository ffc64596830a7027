"""An environment's workers may have an agent."""

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"


def upgrade() -> None:
    op.add_column("environments", sa.Column("agent", sa.Text()))
