"""Making schedules, and making them due without waiting for a clock."""

from sqlalchemy import select

from git_teleport import shapes
from git_teleport.hub.schedules.steward import schedule_of
from git_teleport.hub.storage.schema import schedules, users
from git_teleport.jobs.schedules import local

RARELY = "0 0 29 2 *"
LONG_AGO = "2020-01-01T00:00:00.000000Z"


def body(name="nightly", **context):
    context = {"sources": [{"url": "/a/repository"}], "command": ["true"]} | context
    job = {"environment_id": "gpu", "session_context": context}
    return {"name": name, "cron": RARELY, "jobs": [job]}


def make_due(hub, user):
    """All of the user's that are not paused, as after years of downtime."""
    owner = select(users.c.pk).where(users.c.name == user.name).scalar_subquery()
    active = select(schedules).where(schedules.c.owner_pk == owner, schedules.c.next_at > 0)
    with hub.database.writing() as db:
        for row in db.execute(active.with_for_update()).all():
            record = shapes.dumps(schedule_of(row)._replace(next_at=LONG_AGO)).decode()
            change = schedules.update().where(schedules.c.pk == row.pk)
            db.execute(change.values(record=record, next_at=1))


def make_due_here(name):
    with local.held(name) as entry:
        entry._replace(schedule=entry.schedule._replace(next_at=LONG_AGO)).save()
