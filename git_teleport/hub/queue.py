"""The job queue. stores/hub/queue.py states what it promises.

A job's row in `jobs` has no lease while it is queued. It gets one from the only claim that ever
succeeds, and goes when that expires. The lease outlasts the job's end, so that a worker whose
last request was answered in vain can repeat it.
"""

import json
import re
import time
from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, Row, delete, insert, select, update

from git_teleport import shapes
from git_teleport.errors import Failure
from git_teleport.hub import accounts, catalog, environments
from git_teleport.hub.accounts import Caller
from git_teleport.hub.rejections import bad_request
from git_teleport.hub.state import Hub, digest
from git_teleport.hub.storage.schema import jobs, sessions, users
from git_teleport.model.session import Session, amended
from git_teleport.shapes import Json
from git_teleport.stores.hub import wire
from git_teleport.units import MIB

_WITH_SESSION = select(
    jobs, sessions.c.owner_pk, sessions.c.status, users.c.name.label("owner")
).select_from(jobs.join(sessions).join(users))


def queue_for(caller: Caller, session: Session) -> str | None:
    """The queue that a new session joins, if any."""
    if (session.kind, session.status) != ("job", "queued") or not session.environment_id:
        return None
    owner, slash, name = session.environment_id.rpartition("/")
    return f"{owner if slash else caller.name}/{name}"


def enqueue(
    db: Connection, caller: Caller, session_pk: int, session: Session, variables: Mapping[str, str]
) -> None:
    """Variables are kept only for a job that a worker will claim."""
    if not (queue := queue_for(caller, session)):
        return
    for part in queue.split("/", 1):
        accounts.check_name(part, "environment")
    for name, value in variables.items():
        if not re.fullmatch(r"[^=\0]+", name) or "\0" in value:
            raise bad_request("an environment variable has no name, '=' in its name, or a NUL")
    document = json.dumps(variables) if variables else None
    if len(document or "") > MIB:
        hint = "give the job large values in files"
        raise Failure("too_large", "a job's environment variables may take 1 MiB", hint=hint)
    row = {"session_pk": session_pk, "queue": queue, "variables": document}
    db.execute(insert(jobs).values(**row, cancel_requested=False))


def save(db: Connection, row: Row[Any], session: Session) -> bool:
    """Store a changed record, and keep the queue true to its status. Pass this to `announce`."""
    erased = False
    if session.kind == "job" and session.status != row.status:
        if row.status in wire.FINISHED:
            message = f"job {row.id} has ended already, as '{row.status}'"
            raise Failure("job_finished", message, hint="run it again as a new job")
        if job := _job(db, row.pk):
            if job.lease and session.status not in wire.FINISHED:
                message = f"job {row.id} is with a worker, and cannot become '{session.status}'"
                raise Failure("bad_status", message, hint="run it again as a new job")
            # Whoever starts a queued job by other means takes it out of the queue.
            ending = update(jobs).values(variables=None) if job.lease else delete(jobs)
            db.execute(ending.where(jobs.c.session_pk == row.pk))
            erased = bool(job.variables)
    _write(db, row, session)
    return erased


def announce(hub: Hub, session_pk: int, erased_variables: bool = False) -> None:
    if erased_variables:
        hub.database.scrub()
    hub.bell.ring(session_pk)


def claim(
    hub: Hub, caller: Caller, queue: str, lease: str, others: Sequence[str]
) -> wire.ClaimedJob | None:
    """Start the oldest job in a queue. A claim that is repeated gets the job that it got before."""
    lease = _lease_digest(caller, lease)
    waiting = (jobs.c.queue == queue) & jobs.c.lease.is_(None)
    oldest = _WITH_SESSION.where(waiting, users.c.name.in_([caller.name, *others]))
    while True:
        with hub.database.reading() as db:
            if job := db.execute(_WITH_SESSION.where(jobs.c.lease == lease)).first():
                session = catalog.record_of(catalog.by_pk(db, job.session_pk))
                variables = json.loads(job.variables or "{}")
                return wire.ClaimedJob(session, job.owner, variables, hub.limits.lease)
            if not (job := db.execute(oldest.order_by(jobs.c.session_pk).limit(1)).first()):
                return None
        with hub.database.writing(job.owner_pk) as db:
            is_repeated = db.scalar(select(jobs.c.session_pk).where(jobs.c.lease == lease))
            take = update(jobs).where(jobs.c.session_pk == job.session_pk, waiting)
            take = take.values(lease=lease, expires_at=time.time() + hub.limits.lease)
            if not is_repeated and db.execute(take).rowcount:
                row = catalog.by_pk(db, job.session_pk)
                _write(db, row, catalog.record_of(row)._replace(status="running"))
        announce(hub, job.session_pk)


def under_lease(db: Connection, worker: Caller, lease: str) -> Caller:
    job = db.execute(_WITH_SESSION.where(jobs.c.lease == _lease_digest(worker, lease))).first()
    if not job:
        raise _lease_lost()
    return Caller(job.owner_pk, job.owner, ("read", "write"), worker.token_pk, job.session_pk)


def renew(hub: Hub, caller: Caller, prefix: str) -> int:
    with hub.database.writing(caller.user_pk) as db:
        row = catalog.find_own(db, caller, prefix)
        if not (job := _job(db, row.pk)):
            raise _lease_lost()
        if row.status == "running":
            renewal = update(jobs).values(expires_at=time.time() + hub.limits.lease)
            db.execute(renewal.where(jobs.c.session_pk == row.pk))
            environments.mark_seen(db, job.queue)
    return int(row.pk)


def should_stop(hub: Hub, session_pk: int) -> bool:
    with hub.database.reading() as db:
        job = _job(db, session_pk)
    return not job or job.cancel_requested or job.status != "running"


def cancel(hub: Hub, caller: Caller, prefix: str) -> Row[Any]:
    erased = False
    with hub.database.writing(caller.user_pk) as db:
        row = catalog.find_own(db, caller, prefix)
        session = catalog.record_of(row)
        if session.kind != "job":
            message = f"session {row.id} is not a job"
            raise Failure("bad_status", message, hint="'git teleport rm' deletes a session")
        if row.status == "queued" and _job(db, row.pk):
            result = _result("cancelled before it started", "cancelled")
            erased = save(db, row, amended(session, "cancelled", result, []))
        elif row.status == "running" and _job(db, row.pk):
            db.execute(
                update(jobs).where(jobs.c.session_pk == row.pk).values(cancel_requested=True)
            )
        elif row.status not in wire.FINISHED:
            message = f"job {row.id} is not run by a worker of this hub"
            raise Failure("bad_status", message, hint="cancel it on the machine that started it")
        row = catalog.by_pk(db, row.pk)
    announce(hub, row.pk, erased)
    return row


def expire_leases(hub: Hub) -> None:
    overdue = _WITH_SESSION.where(jobs.c.expires_at <= time.time())
    with hub.database.reading() as db:
        candidates = db.execute(overdue).all()
    for job in candidates:
        with hub.database.writing(job.owner_pk) as db:
            this = jobs.c.session_pk == job.session_pk
            if not db.execute(overdue.where(this)).first():  # a heartbeat came just in time
                continue
            db.execute(delete(jobs).where(this))
            row = catalog.by_pk(db, job.session_pk)
            if row.status not in wire.FINISHED:
                summary = f"its worker was lost: no heartbeat for {hub.limits.lease:g} s"
                fail(db, row, summary, "lease_expired")
        announce(hub, job.session_pk, bool(job.variables))


def fail(db: Connection, row: Row[Any], summary: str, reason: str) -> None:
    _write(db, row, amended(catalog.record_of(row), "failed", _result(summary, reason), []))


def _result(summary: str, reason: str) -> Json:
    return {"result": {"exit_code": None, "summary": summary, "reason": reason}}


def _write(db: Connection, row: Row[Any], session: Session) -> None:
    document = shapes.dumps(session).decode()
    change = update(sessions).values(
        record=document, record_size=len(document), status=session.status, changed_at=time.time()
    )
    db.execute(change.where(sessions.c.pk == row.pk))
    accounts.count_usage(db, row.owner_pk, len(document) - row.record_size)


def _job(db: Connection, session_pk: int) -> Row[Any] | None:
    return db.execute(_WITH_SESSION.where(jobs.c.session_pk == session_pk)).first()


def _lease_digest(worker: Caller, lease: str) -> str:
    """With the worker's user in it, so that a lease is of no use to anyone else."""
    return digest(f"{worker.user_pk}/{lease}")


def _lease_lost() -> Failure:
    return Failure(
        "lease_lost",
        "the lease on this job has expired, or the job was deleted",
        hint="stop the job; check the worker's connection to the hub",
    )
