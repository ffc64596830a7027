"""What `show` says of a job, besides its record."""

import contextlib
import time
from datetime import UTC, datetime
from typing import NamedTuple

from git_teleport.errors import Failure, NotFound
from git_teleport.jobs.follow import catch_up
from git_teleport.jobs.state import JobState, known_job
from git_teleport.model.course import Course
from git_teleport.model.session import Session, timestamp
from git_teleport.model.status import UNFINISHED, Status
from git_teleport.progress import Warn
from git_teleport.session.lines.choice import session_named
from git_teleport.session.surroundings import Surroundings


class JobDetails(NamedTuple):
    status: str
    command: tuple[str, ...]  # empty for an agent
    exit_code: int | None
    started_at: str | None
    duration: float | None  # in seconds, so far, without time in a queue
    host: str | None
    checkout: str | None
    slurm_id: str | None
    slot: int | None
    waiting: str | None  # why it is queued


def record_named(here: Surroundings, name: str) -> Session:
    """What this machine's own schedules have had to say is in no store."""
    try:
        return session_named(here.store, here.checkout, name)
    except NotFound:
        if (job := known_job(name)) and (session := job.spec().session).is_notice:
            return session
        raise


def details_of(here: Surroundings, session: Session, warn: Warn) -> JobDetails:
    """One that has not ended is asked, since the machine that tells the store may be off."""
    job = JobState(session.id)
    if session.status in UNFINISHED and not session.is_for_workers:
        from git_teleport.jobs.adopt import adopt

        try:
            if not job.exists:
                adopt(here, session)
            for _, failure in catch_up([job]):
                raise failure
            _await_first_report(job)
        except Failure as failure:
            if failure.code != "job_running":  # this machine has no way to it
                warn(f"this may be out of date: {failure.message}")
    status, result, course = session.status, session.result, session.section(Course)
    waiting = "no worker has taken it yet" if session.is_for_workers else None
    if not (result or session.is_for_workers) and job.exists:
        status, waiting, course = job.status, job.why_queued(), job.course()
        result = job.ending() if job.has_ended else None
    course = (result and result.course) or course or Course()
    started_at = None
    with contextlib.suppress(ValueError, OverflowError, OSError):
        started_at = timestamp(datetime.fromtimestamp(course.started_at or float("nan"), UTC))
    return JobDetails(
        str(status),
        session.session_context.command,
        result.exit_code if result else None,
        started_at,
        course.duration(None if result else time.time()) if started_at else None,
        course.host or None,
        course.checkout or None,
        course.slurm_id,
        course.slot,
        waiting if status == Status.QUEUED else None,
    )


def _await_first_report(job: JobState) -> None:
    """Just after a launch. Slurm is first asked for its reason after two seconds."""
    deadline = time.monotonic() + 3
    while job.has_supervisor and time.monotonic() < deadline:
        if job.why_queued() or job.course().started_at:
            return
        time.sleep(0.02)
