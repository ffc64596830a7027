"""A job's input is kept apart from its events, and only until its worker has it."""

import json

import sqlalchemy as sa
from alembic import op

revision = "3"
down_revision = "2"

_WITHHELD = '{"type":"event","data":{"type":"control_request","request":{"subtype":"input"}}}'
_THIS = "session_pk = :session_pk AND number = :number"


def upgrade() -> None:
    key = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
    session = sa.ForeignKey("sessions.pk", ondelete="CASCADE")
    op.create_table(
        "inputs",
        sa.Column("session_pk", key, session, primary_key=True),
        sa.Column("number", sa.BigInteger(), primary_key=True),
        sa.Column("body", sa.Text(), nullable=False),
    )
    db = op.get_bind()
    candidates = sa.text(
        "SELECT session_pk, number, status FROM events JOIN sessions ON pk = session_pk"
        " WHERE body LIKE :pattern"
    )
    for row in db.execute(candidates, {"pattern": '%"subtype":"input"%'}).mappings().all():
        body = db.scalar(sa.text(f"SELECT body FROM events WHERE {_THIS}"), dict(row))
        match json.loads(body):
            case {"data": {"type": "control_request", "request": {"subtype": "input"}}}:
                if row["status"] in ("queued", "running"):
                    keep = sa.text("INSERT INTO inputs VALUES (:session_pk, :number, :body)")
                    db.execute(keep, {**row, "body": body})
                erase = sa.text(f"UPDATE events SET body = :body WHERE {_THIS}")
                db.execute(erase, {**row, "body": _WITHHELD})
