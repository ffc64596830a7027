"""One schedule, within its owner's transaction: its next time and its jobs are stored together."""

import contextlib
import json
from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import Connection, Row, select, update

from git_teleport import shapes
from git_teleport.errors import Failure
from git_teleport.hub import accounts, news, queue, sessions
from git_teleport.hub.accounts import Caller
from git_teleport.hub.schedules.line import on_line
from git_teleport.hub.state import Hub
from git_teleport.hub.storage import schema
from git_teleport.hub.storage.schema import schedules
from git_teleport.jobs.schedules.rules import Halt, Steward
from git_teleport.model.job import JobSpec
from git_teleport.model.schedule import Schedule
from git_teleport.model.session import Session
from git_teleport.model.status import UNFINISHED
from git_teleport.units import MIB

LEFT_BEHIND = ""  # in place of `variables`, in a backup


def schedule_of(row: Row[Any]) -> Schedule:
    try:
        return shapes.loads(Schedule, row.record.encode())
    except ValueError as error:
        return Schedule.damaged(row.name, error)


def jobs_among(db: Connection, owner_pk: int, job_ids: Sequence[str]) -> Sequence[Any]:
    """Those that have not been deleted."""
    table = schema.sessions
    named = (table.c.owner_pk == owner_pk) & table.c.id.in_(job_ids)
    return db.execute(select(table.c.pk, table.c.id, table.c.status).where(named)).all()


class HubSteward(Steward):
    """It acts as `caller`; by default, with the token that added or last resumed the schedule."""

    def __init__(self, hub: Hub, db: Connection, row: Row[Any], caller: Caller | None) -> None:
        self._hub, self._db, self._row, self._caller = hub, db, row, caller
        self.queues: set[str] = set()  # that have got jobs

    def authority(self) -> Caller:
        caller = self._caller or accounts.caller_by_token_pk(self._db, self._row.token_pk)
        if not caller:
            message = "the token that it was made with has expired or been revoked"
            hint = f"if you still want it, run 'git teleport schedule resume {self._row.name}'"
            raise Halt("token_revoked", message, hint=hint)
        return caller

    def sealed_variables(self) -> list[str | None]:
        """For each job, if any has some. Raises unless they can be opened."""
        if self._row.variables == LEFT_BEHIND:
            hint = "give them again, with 'git teleport schedule add --replace'"
            raise Halt("variables_lost", "no backup holds its variables", hint=hint)
        sealed: list[str | None] = json.loads(self._row.variables or "[]")
        try:
            for each in sealed:
                self._hub.vault.open(each)
        except Failure as failure:
            hint = f"{failure.hint}; then run 'git teleport schedule resume {self._row.name}'"
            raise Halt(failure.code, failure.message, hint=hint) from None
        return sealed

    def statuses(self, job_ids: Sequence[str]) -> list[str]:
        return [job.status for job in jobs_among(self._db, self._row.owner_pk, job_ids)]

    def start(self, schedule: Schedule, specs: Sequence[JobSpec]) -> Sequence[str]:
        caller, sealed, remarks = self.authority(), self.sealed_variables(), list[str]()
        if schedule.line is not None:
            specs, remarks = on_line(self._db, caller, schedule, specs)
        with self._db.begin_nested():
            for spec, variables in zip(specs, sealed or [None] * len(specs), strict=True):
                pk = sessions.add(self._hub, self._db, caller, spec)
                job = update(schema.jobs).where(schema.jobs.c.session_pk == pk)
                self._db.execute(job.values(variables=variables))  # sealed until it is claimed
        self.queues.update(filter(None, (queue.queue_for(caller, spec.session) for spec in specs)))
        return remarks

    def tell(self, record: Session) -> None:
        """Even past the quota, which may be what it has to say."""
        limits = self._hub.limits._replace(quota=self._hub.limits.quota + MIB)
        owner = Caller(self._row.owner_pk, "", (), 0)
        with contextlib.suppress(Failure), self._db.begin_nested():
            sessions.add(self._hub._replace(limits=limits), self._db, owner, JobSpec(record))

    def save(self, schedule: Schedule) -> None:
        awaited = None
        if last := schedule.under_way:
            jobs = jobs_among(self._db, self._row.owner_pk, last.job_ids)
            awaited = next((job.pk for job in jobs if job.status in UNFINISHED), 0)
        change = update(schedules).values(
            record=shapes.dumps(schedule).decode() if schedule.jobs else schedules.c.record,
            next_at=schedule.next_time and schedule.next_time.timestamp(),
            awaited_pk=awaited,
        )
        self._db.execute(change.where(schedules.c.pk == self._row.pk))


@contextlib.contextmanager
def announcing(hub: Hub, owner_pk: int) -> Iterator[list[HubSteward]]:
    """Around a transaction. Afterwards, whoever waits for these stewards' jobs is woken."""
    stewards: list[HubSteward] = []
    yield stewards
    for topic in (news.topic(owner_pk), *(name for each in stewards for name in each.queues)):
        hub.bell.ring(topic)
