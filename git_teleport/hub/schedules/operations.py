"""What a user does with their schedules. Nobody can see or touch another's."""

import json
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, delete, func, insert, select, update

from git_teleport import shapes
from git_teleport.errors import Failure
from git_teleport.hub import queue, replays, sessions
from git_teleport.hub.accounts import Caller
from git_teleport.hub.rejections import bad_request
from git_teleport.hub.schedules.steward import HubSteward, announcing, jobs_among, schedule_of
from git_teleport.hub.state import Hub
from git_teleport.hub.storage.schema import schedules
from git_teleport.jobs.schedules import fired_jobs, rules
from git_teleport.model.schedule import (
    SCHEDULE_NAME,
    Firing,
    Schedule,
    name_taken,
    no_such_schedule,
)
from git_teleport.model.session import SESSION_ID
from git_teleport.shapes import Json
from git_teleport.units import KIB, MIB

MOST_SCHEDULES = 200  # for each user
_LARGEST_RECORD, _MOST_VARIABLES = 256 * KIB, MIB
_MOST_MERGED = 50


class _Enclosed(NamedTuple):
    jobs: tuple[sessions.Enclosures, ...]


def create(
    hub: Hub, caller: Caller, body: Json, request: str | None = None, *, replace: bool = False
) -> Schedule:
    """One that is replaced passes on its history, and never its variables."""
    schedule, variables = _parse(body)
    sealed = [hub.vault.seal(each) if each else None for each in variables]
    own = schedules.c.owner_pk == caller.user_pk
    named = own & (schedules.c.name == schedule.name)
    with hub.database.writing(caller.user_pk) as db:
        if replays.is_repeat(db, caller.user_pk, request):
            return schedule  # and not what is stored, which this token may have no right to read
        if earlier := db.execute(delete(schedules).where(named).returning(schedules)).first():
            if not replace:
                raise name_taken(schedule.name)
            schedule = schedule._replace(history=schedule_of(earlier).history)
        if db.execute(select(func.count()).where(own)).scalar_one() >= MOST_SCHEDULES:
            message = f"a user may have at most {MOST_SCHEDULES} schedules"
            raise Failure("quota_exceeded", message, hint="remove some that you no longer need")
        specs = fired_jobs.jobs_of(schedule, datetime.now(UTC))
        for spec, given in zip(specs, variables, strict=True):
            sessions.check_new(spec)
            if not (joined := queue.queue_for(caller, spec.session)):
                raise bad_request(
                    "a hub fires only jobs for its workers, which have no 'placement'"
                )
            queue.check_job(db, caller, joined, spec, given)
        new = insert(schedules).values(
            owner_pk=caller.user_pk,
            token_pk=caller.token_pk,
            name=schedule.name,
            record="",
            variables=json.dumps(sealed) if any(sealed) else None,
        )
        HubSteward(hub, db, db.execute(new.returning(schedules)).one(), caller).save(schedule)
    if earlier and earlier.variables:
        hub.database.scrub()
    return schedule


def schedules_of(
    hub: Hub, caller: Caller, after: str = "", limit: int = MOST_SCHEDULES
) -> list[Schedule]:
    """By name."""
    query = select(schedules).where(schedules.c.owner_pk == caller.user_pk)
    query = query.where(schedules.c.name > after).order_by(schedules.c.name).limit(limit)
    with hub.database.reading() as db:
        return [_up_to_date(db, caller, schedule_of(row)) for row in db.execute(query).all()]


def look_up(hub: Hub, caller: Caller, name: str) -> Schedule:
    with hub.database.reading() as db:
        return _up_to_date(db, caller, schedule_of(_find(db, caller, name)))


def kept_jobs(hub: Hub, caller: Caller, firings: Iterable[Firing]) -> set[str]:
    with hub.database.reading() as db:
        return {job.id for f in firings for job in jobs_among(db, caller.user_pk, f.job_ids)}


def pause(hub: Hub, caller: Caller, name: str) -> Schedule:
    with hub.database.writing(caller.user_pk) as db:
        row = _find(db, caller, name)
        HubSteward(hub, db, row, caller).save(schedule := rules.paused(schedule_of(row)))
        return _up_to_date(db, caller, schedule)


def resume(hub: Hub, caller: Caller, name: str) -> Schedule:
    """From now on it lasts as long as the caller's token."""
    with hub.database.writing(caller.user_pk) as db:
        steward = HubSteward(hub, db, row := _find(db, caller, name), caller)
        steward.sealed_variables()
        steward.save(schedule := rules.resumed(schedule_of(row), datetime.now(UTC)))
        db.execute(update(schedules).where(schedules.c.pk == row.pk), {"token_pk": caller.token_pk})
        return _up_to_date(db, caller, schedule)


def note_merged(hub: Hub, caller: Caller, name: str, session_ids: Sequence[str]) -> Schedule:
    """It only adds, since another of the user's machines may not have fetched the merge yet."""
    if len(session_ids) > _MOST_MERGED or not all(map(SESSION_ID.fullmatch, session_ids)):
        raise bad_request(f"its 'session_ids' must be at most {_MOST_MERGED} whole ids")
    with hub.database.writing(caller.user_pk) as db:
        schedule = schedule_of(row := _find(db, caller, name))
        merged = (*dict.fromkeys([*session_ids, *schedule.merged]),)[:_MOST_MERGED]
        HubSteward(hub, db, row, caller).save(schedule := schedule._replace(merged=merged))
        return _up_to_date(db, caller, schedule)


def run_now(hub: Hub, caller: Caller, name: str, request: str | None = None) -> Schedule:
    """The new jobs are those of the first entry in its `history`."""
    with announcing(hub, caller.user_pk) as stewards, hub.database.writing(caller.user_pk) as db:
        schedule = schedule_of(row := _find(db, caller, name))
        if replays.is_repeat(db, caller.user_pk, request):
            return _up_to_date(db, caller, schedule)
        stewards.append(steward := HubSteward(hub, db, row, caller))
        return _up_to_date(db, caller, rules.fire_now(schedule, steward, datetime.now(UTC)))


def remove(hub: Hub, caller: Caller, name: str, request: str | None = None) -> None:
    """Its jobs stay, and one that is under way goes on."""
    with hub.database.writing(caller.user_pk) as db:
        if replays.is_repeat(db, caller.user_pk, request):
            return
        row = _find(db, caller, name)
        db.execute(delete(schedules).where(schedules.c.pk == row.pk))
    if row.variables:
        hub.database.scrub()


def _find(db: Connection, caller: Caller, name: str) -> Row[Any]:
    named = (schedules.c.owner_pk == caller.user_pk) & (schedules.c.name == name)
    if SCHEDULE_NAME.fullmatch(name) and (
        row := db.execute(select(schedules).where(named)).first()
    ):
        return row
    raise no_such_schedule(name)


def _up_to_date(db: Connection, caller: Caller, schedule: Schedule) -> Schedule:
    return rules.up_to_date(
        schedule, lambda ids: [job.status for job in jobs_among(db, caller.user_pk, ids)]
    )


def _parse(body: Json) -> tuple[Schedule, Sequence[Mapping[str, str]]]:
    """With each job's variables."""
    try:
        wanted, enclosed = shapes.from_json(Schedule, body), shapes.from_json(_Enclosed, body)
    except ValueError as error:
        raise bad_request(error) from None
    variables = [each.session_context.environment_variables or {} for each in enclosed.jobs]
    jobs = []
    for job, given in zip(wanted.jobs, variables, strict=True):
        if missing := set(job.session_context.write_only_names) - set(given):
            raise bad_request(f"its 'environment_variables' lack '{min(missing)[:80]}'")
        context = job.session_context._replace(write_only_names=tuple(sorted(given)))
        jobs.append(job._replace(session_context=context))
    wanted = wanted._replace(jobs=tuple(jobs))
    if len(shapes.dumps(wanted)) > _LARGEST_RECORD or len(json.dumps(variables)) > _MOST_VARIABLES:
        message = "a schedule may take 256 KiB, and its variables 1 MiB"
        raise Failure("too_large", message, hint="keep large content in the repository")
    return rules.begun(wanted, datetime.now(UTC)), variables
