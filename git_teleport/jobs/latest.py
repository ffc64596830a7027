"""The job that a verb means when it is given no id."""

import contextlib

from git_teleport.errors import Failure, NotFound, Refusal
from git_teleport.jobs.state import JobState, all_jobs
from git_teleport.repo.checkout import Checkout


def latest_launch() -> list[JobState]:
    """The job that this work tree started last, with the rest of its matrix."""
    return _last_of(_started_here())


def latest_job() -> JobState:
    if len(jobs := latest_launch()) > 1:
        raise _ambiguous("the latest launch here was a matrix", jobs)
    return jobs[0]


def job_to_stop() -> JobState:
    """Only if no other could be meant, since stopping cannot be taken back."""
    jobs = _started_here()
    latest, unfinished = _last_of(jobs), [job for job in jobs if not job.has_ended]
    if len(unfinished) > 1:
        raise _ambiguous("several jobs of this checkout are unfinished", unfinished)
    if unfinished and unfinished[0] not in latest:
        raise _ambiguous("the latest job has ended, and an earlier one has not", unfinished)
    return (unfinished or latest)[-1]


def _started_here() -> list[JobState]:
    top, jobs = str(Checkout.current().top), []
    for job in all_jobs():
        with contextlib.suppress(Failure, OSError):  # one damaged record must not hide the rest
            launch = job.launch()
            if launch.checkout == top and not (launch.adopted or launch.is_scheduled):
                jobs.append(((job.path / "launch").stat().st_mtime_ns, launch.rank, job.id))
    return [JobState(job_id) for *_, job_id in sorted(jobs)]


def _last_of(jobs: list[JobState]) -> list[JobState]:
    if not jobs:
        hint = "name one from 'git teleport list'"
        raise NotFound("no job was started in this checkout", hint=hint)
    first = jobs[-1].launch().first
    return [job for job in jobs if job.launch().first == first] if first else jobs[-1:]


def _ambiguous(why: str, jobs: list[JobState]) -> Refusal:
    rows = (f"{job.id}  {job.status}  {job.spec().session.title}" for job in jobs)
    return Refusal("ambiguous", why, hint="name the one that you mean", details=rows)
