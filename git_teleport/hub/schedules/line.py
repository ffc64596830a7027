"""Giving a firing's jobs the newest work that their owner has sent on a line."""

import json
from collections.abc import Sequence

from sqlalchemy import Connection, exists, select

from git_teleport.errors import Failure
from git_teleport.hub import catalog
from git_teleport.hub.accounts import Caller
from git_teleport.hub.state import digest
from git_teleport.hub.storage.schema import listings, sessions
from git_teleport.jobs.schedules import fired_jobs
from git_teleport.model.job import JobSpec
from git_teleport.model.schedule import Schedule
from git_teleport.model.session import Session
from git_teleport.model.status import Status
from git_teleport.session.lines.survey import is_evident
from git_teleport.session.lines.tips import Tip, is_in_a_line, tips_among

_UNSEEN = "the hub cannot read your encrypted sessions, which may hold newer work"


def on_line(
    db: Connection, caller: Caller, schedule: Schedule, specs: Sequence[JobSpec]
) -> tuple[list[JobSpec], list[str]]:
    """The jobs name the work's files as their own, so pruning its session takes nothing away."""
    branch, keys = schedule.line or "", schedule.repository_keys
    found = _sent(db, caller, branch, keys)
    tips = tips_among((Tip.of(session) for _, session in found.values()), {})
    tips = [tip for tip in tips if is_evident(tip, keys)]
    try:
        tip, remarks = fired_jobs.newest_work(branch, tips, schedule.merged)
    except fired_jobs.NothingToRun as failure:
        failure.message += f"; {_UNSEEN}" * _has_sealed(db, caller, after=0)
        raise
    pk, sent = found[tip.id]
    remarks += [_UNSEEN] * _has_sealed(db, caller, after=pk)
    sent.check_supported()
    if not (seed := sent.session_context.seed_bundle_file_id):
        raise Failure("no_seed", f"session {sent.id} holds no work", hint="send the work again")
    jobs = [fired_jobs.on_work(spec, sent, remarks) for spec in specs]
    jobs = [job.with_files(seed, sent.session_context.base_file_ids, None) for job in jobs]
    file_ids = (*jobs[0].session.file_ids, *filter(None, [sent.work.preview_file_id]))
    return [job._replace(session=job.session._replace(file_ids=file_ids)) for job in jobs], remarks


def _sent(
    db: Connection, caller: Caller, branch: str, keys: Sequence[str]
) -> dict[str, tuple[int, Session]]:
    listed = select(listings.c.session_pk).where(
        listings.c.user_pk == caller.user_pk, listings.c.list.in_(set(map(digest, keys)))
    )
    candidates = select(sessions).where(
        sessions.c.pk.in_(listed),
        sessions.c.owner_pk == caller.user_pk,
        sessions.c.status.in_((Status.SENT, Status.CLOSED)),
        sessions.c.record.contains(json.dumps(branch)[1:], autoescape=True),  # spares parsing most
    )
    found = {}
    for row in db.execute(candidates):
        if not catalog.is_intact(row):  # it may be the newest
            hint = f"delete it with 'git teleport rm {row.id}', and send the work again"
            raise Failure("bad_record", f"session {row.id} cannot be read", hint=hint)
        if is_in_a_line(session := catalog.record_of(row)):
            found[session.id] = row.pk, session
    return found


def _has_sealed(db: Connection, caller: Caller, *, after: int) -> bool:
    later = (sessions.c.owner_pk == caller.user_pk) & (sessions.c.pk > after)
    return bool(db.scalar(select(exists().where(later, sessions.c.record.contains('"sealed":{')))))
