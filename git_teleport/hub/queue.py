"""The job queue. stores/hub/queue.py states what it promises.

A job's row in `jobs` has no lease while it is queued. It gets one from the only claim that ever
succeeds, and goes when that expires. The lease outlasts the job's end, so that a worker whose
last request was answered in vain can repeat it, and one that was lost can deliver what it kept.
"""

import json
import re
import time
from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, Row, delete, insert, select, update

from git_teleport import shapes
from git_teleport.errors import Failure
from git_teleport.hub import accounts, catalog, environments, events
from git_teleport.hub.accounts import Caller
from git_teleport.hub.rejections import bad_request
from git_teleport.hub.state import Hub, digest
from git_teleport.hub.storage.schema import jobs, sessions, users
from git_teleport.model.job import JobSpec
from git_teleport.model.result import LATE_DELIVERY, LEASE_EXPIRED, Result
from git_teleport.model.sections import metadata_of
from git_teleport.model.session import Session, amended
from git_teleport.model.status import ENDINGS, UNFINISHED, Status
from git_teleport.stores.hub import wire
from git_teleport.units import MIB

_WITH_SESSION = select(
    jobs, sessions.c.owner_pk, sessions.c.status, users.c.name.label("owner")
).select_from(jobs.join(sessions).join(users))


def queue_for(caller: Caller, session: Session) -> str | None:
    """The queue that a new session joins, if any."""
    if not (session.is_for_workers and session.status == Status.QUEUED and session.environment_id):
        return None
    owner, slash, name = session.environment_id.rpartition("/")
    return f"{owner if slash else caller.name}/{name}"


def enqueue(
    db: Connection, caller: Caller, session_pk: int, spec: JobSpec, variables: Mapping[str, str]
) -> None:
    """Variables are kept only for a job that a worker will claim."""
    queue = queue_for(caller, spec.session)
    if queue or (spec.context.command and not spec.session.environment_id):
        spec.check()
    if not queue:
        return
    check_job(db, caller, queue, spec, variables)
    document = json.dumps(variables) if variables else None
    row = {"session_pk": session_pk, "queue": queue, "variables": document}
    db.execute(insert(jobs).values(**row, cancel_requested=False))


def check_job(
    db: Connection, caller: Caller, queue: str, spec: JobSpec, variables: Mapping[str, str]
) -> None:
    """What workers need of it, beyond `JobSpec.check`."""
    if spec.context.after:
        raise bad_request("workers cannot run a job 'after' another")
    if spec.is_for_agent and not spec.context.agent:
        environments.require_agent(db, caller, queue)
    for part in queue.split("/", 1):
        accounts.check_name(part, "environment")
    for name, value in variables.items():
        if not re.fullmatch(r"[^=\0]+", name) or "\0" in value:
            raise bad_request("an environment variable has no name, '=' in its name, or a NUL")
    if len(json.dumps(variables)) > MIB:
        hint = "give the job large values in files"
        raise Failure("too_large", "a job's environment variables may take 1 MiB", hint=hint)


def save(db: Connection, row: Row[Any], session: Session) -> bool:
    """Store a changed record, and keep the queue true to its status. Pass this to `announce`."""
    erased = False
    if session.status != row.status and (job := _job(db, row.pk)):
        if job.lease and session.status not in ENDINGS:
            message = f"job {row.id} is with a worker, and cannot become '{session.status}'"
            raise Failure("bad_status", message, hint="run it again as a new job")
        # Whoever starts a queued job by other means takes it out of the queue.
        ending = update(jobs).values(variables=None) if job.lease else delete(jobs)
        db.execute(ending.where(jobs.c.session_pk == row.pk))
        erased = bool(job.variables) or session.session_context.takes_input
    _write(db, row, session)
    return erased


def announce(hub: Hub, session_pk: int, erased_secrets: bool = False) -> None:
    if erased_secrets:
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
                variables = hub.vault.open(job.variables)
                return wire.ClaimedJob(session, job.owner, variables, hub.limits.lease)
            if not (job := db.execute(oldest.order_by(jobs.c.session_pk).limit(1)).first()):
                return None
        with hub.database.writing(job.owner_pk) as db:
            is_repeated = db.scalar(select(jobs.c.session_pk).where(jobs.c.lease == lease))
            take = update(jobs).where(jobs.c.session_pk == job.session_pk, waiting)
            take = take.values(lease=lease, expires_at=time.time() + hub.limits.lease)
            if not is_repeated and db.execute(take).rowcount:
                row = catalog.by_pk(db, job.session_pk)
                if not (_drop_if_damaged(db, row) or _fail_if_sealed(hub, db, row, job.variables)):
                    _write(db, row, catalog.record_of(row)._replace(status=Status.RUNNING))
        announce(hub, job.session_pk)


def under_lease(db: Connection, worker: Caller, lease: str) -> Caller:
    job = db.execute(_WITH_SESSION.where(jobs.c.lease == _lease_digest(worker, lease))).first()
    if not job:
        raise _lease_lost()
    return Caller(job.owner_pk, job.owner, ("read", "write"), worker.token_pk, job.session_pk)


def renew(hub: Hub, caller: Caller, prefix: str, delivered: int) -> tuple[int, bool]:
    """The job's session, and whether it had input up to the cursor `delivered`, now erased."""
    with hub.database.writing(caller.user_pk) as db:
        row = catalog.find_own(db, caller, prefix)
        if not (job := _job(db, row.pk)) or _was_given_up(row):
            raise _lease_lost()
        if row.status == Status.RUNNING:
            renewal = update(jobs).values(expires_at=time.time() + hub.limits.lease)
            db.execute(renewal.where(jobs.c.session_pk == row.pk))
            environments.mark_seen(db, job.queue)
        return int(row.pk), events.erase_input(db, row.pk, delivered)


def news(hub: Hub, session_pk: int, after: int | None) -> wire.Heartbeat:
    """What a job's worker must act on. It gets input and signals only if it gives a cursor."""
    with hub.database.reading() as db:
        job = _job(db, session_pk)
        controls, cursor = ((), 0) if after is None else events.controls(db, session_pk, after)
    stop = not job or job.cancel_requested or job.status != Status.RUNNING
    return wire.Heartbeat(stop, controls, cursor)


def cancel(hub: Hub, caller: Caller, prefix: str) -> Row[Any]:
    erased = False
    with hub.database.writing(caller.user_pk) as db:
        row = catalog.find_own(db, caller, prefix)
        session = catalog.record_of(row)
        if session.kind != "job":
            message = f"session {row.id} is not a job"
            raise Failure("bad_status", message, hint="'git teleport rm' deletes a session")
        if row.status == Status.QUEUED and _job(db, row.pk):
            result = Result(Status.CANCELLED, None, "cancelled before it started", "cancelled")
            erased = save(db, row, _ended(session, result))
        elif row.status == Status.RUNNING and _job(db, row.pk):
            db.execute(
                update(jobs).where(jobs.c.session_pk == row.pk).values(cancel_requested=True)
            )
        elif row.status not in ENDINGS:
            message = f"job {row.id} is not run by a worker of this hub"
            raise Failure("bad_status", message, hint=f"run 'git teleport cancel {row.id}'")
        row = catalog.by_pk(db, row.pk)
    announce(hub, row.pk, erased)
    return row


def unfinished(hub: Hub, caller: Caller, limit: int) -> list[tuple[str, Row[Any]]]:
    """The caller's jobs, each with its queue, in the order in which workers take them."""
    query = _WITH_SESSION.with_only_columns(jobs.c.session_pk, jobs.c.queue)
    query = query.where(sessions.c.owner_pk == caller.user_pk, sessions.c.status.in_(UNFINISHED))
    with hub.database.reading() as db:
        queues = dict(db.execute(query.order_by(jobs.c.session_pk).limit(limit)).tuples().all())
        rows = catalog.by_pks(db, list(queues))
    return [(queues[row.pk], row) for row in rows if catalog.is_intact(row)]


def expire_leases(hub: Hub) -> None:
    overdue = _WITH_SESSION.where(jobs.c.expires_at <= time.time())
    with hub.database.reading() as db:
        candidates = db.execute(overdue).all()
    for job in candidates:
        with hub.database.writing(job.owner_pk) as db:
            this = jobs.c.session_pk == job.session_pk
            if not db.execute(overdue.where(this)).first():  # a heartbeat came just in time
                continue
            row = catalog.by_pk(db, job.session_pk)
            if row.status in ENDINGS:
                db.execute(delete(jobs).where(this))
            elif not _drop_if_damaged(db, row):
                late = time.time() + LATE_DELIVERY
                db.execute(update(jobs).where(this).values(variables=None, expires_at=late))
                summary = f"its worker was lost: no heartbeat for {hub.limits.lease:g} s"
                fail(db, row, summary, LEASE_EXPIRED)
        announce(hub, job.session_pk, erased_secrets=True)


def fail(db: Connection, row: Row[Any], summary: str, reason: str) -> None:
    _write(db, row, _ended(catalog.record_of(row), Result(summary=summary, reason=reason)))


def _drop_if_damaged(db: Connection, row: Row[Any]) -> bool:
    """Or it would hold up the jobs behind it. Listings name it."""
    if is_damaged := not catalog.is_intact(row):
        db.execute(delete(jobs).where(jobs.c.session_pk == row.pk))
        db.execute(update(sessions).where(sessions.c.pk == row.pk).values(status=Status.FAILED))
        events.erase_input(db, row.pk, row.event_count)
    return is_damaged


def _fail_if_sealed(hub: Hub, db: Connection, row: Row[Any], variables: str | None) -> bool:
    """A schedule's job never runs without its variables."""
    try:
        hub.vault.open(variables)
    except Failure as failure:
        db.execute(delete(jobs).where(jobs.c.session_pk == row.pk))
        _write(db, row, _ended(catalog.record_of(row), Result.of_failure(failure)))
        return True
    return False


def _was_given_up(row: Row[Any]) -> bool:
    result = catalog.record_of(row).result if row.status == Status.FAILED else None
    return bool(result and result.reason == LEASE_EXPIRED)


def _ended(session: Session, result: Result) -> Session:
    return amended(session, result.status, metadata_of(result), [])


def _write(db: Connection, row: Row[Any], session: Session) -> None:
    document = shapes.dumps(session).decode()
    change = update(sessions).values(
        record=document, record_size=len(document), status=session.status, changed_at=time.time()
    )
    db.execute(change.where(sessions.c.pk == row.pk))
    accounts.count_usage(db, row.owner_pk, len(document) - row.record_size)
    if session.status in ENDINGS:
        events.erase_input(db, row.pk, row.event_count)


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
