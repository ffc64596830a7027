"""Firing what is due. Each process looks; the owner's transaction lets only one of them act."""

from datetime import datetime

from sqlalchemy import ColumnElement, exists, or_, select

from git_teleport.hub.schedules.steward import LEFT_BEHIND, HubSteward, announcing, schedule_of
from git_teleport.hub.state import Hub
from git_teleport.hub.storage.schema import schedules, sessions
from git_teleport.jobs.schedules import rules
from git_teleport.model.status import UNFINISHED


def due(hub: Hub, now: datetime) -> list[tuple[int, int]]:
    """What to `attend` to, the longest overdue first. Asking writes nothing."""
    query = select(schedules.c.pk, schedules.c.owner_pk).where(_needs_attention(now))
    with hub.database.reading() as db:
        found = db.execute(query.order_by(schedules.c.next_at, schedules.c.pk))
        return [(row.pk, row.owner_pk) for row in found]


def attend(hub: Hub, pk: int, owner_pk: int, now: datetime) -> None:
    query = select(schedules).where(schedules.c.pk == pk, _needs_attention(now))
    with announcing(hub, owner_pk) as stewards, hub.database.writing(owner_pk) as db:
        if not (row := db.execute(query).first()):  # another process was quicker
            return
        stewards.append(steward := HubSteward(hub, db, row, None))
        schedule = schedule_of(row)
        try:
            if not schedule.paused:
                steward.authority()
                if row.variables == LEFT_BEHIND:
                    steward.sealed_variables()
        except rules.Halt as failure:
            schedule = rules.halt(schedule, steward, now, failure)
        rules.attend(schedule, steward, now)


def _needs_attention(now: datetime) -> ColumnElement[bool]:
    goes_on = exists().where(
        sessions.c.pk == schedules.c.awaited_pk, sessions.c.status.in_(UNFINISHED)
    )
    cannot_fire = schedules.c.token_pk.is_(None) | (schedules.c.variables == LEFT_BEHIND)
    return or_(
        schedules.c.next_at <= now.timestamp(),
        schedules.c.awaited_pk.is_not(None) & ~goes_on,
        schedules.c.next_at.is_not(None) & cannot_fire,
    )
