"""Taking on a job that another machine, or a script, started.

A record never starts a job, pushes, or names a host to connect to: only the environments that are
configured here are tried.
"""

import contextlib

from git_teleport import disk
from git_teleport.environments import choose
from git_teleport.environments.channel import Attachment
from git_teleport.environments.definition import Definition
from git_teleport.environments.hub import on_hub
from git_teleport.environments.kinds import open_environment
from git_teleport.errors import Failure
from git_teleport.jobs import reconcile, stored_result, supervisor
from git_teleport.jobs.state import JobState, Launch
from git_teleport.jobs.stored_log import take_log
from git_teleport.model.job import JobSpec
from git_teleport.model.result import Result
from git_teleport.model.sections import Placement
from git_teleport.model.session import Session
from git_teleport.model.status import Status
from git_teleport.repo.config import Config
from git_teleport.session.surroundings import Surroundings
from git_teleport.stores.choose import is_hub


def adopt(surroundings: Surroundings, session: Session, *, is_news: bool = False) -> JobState:
    """With `is_news`, a hub's job notifies here as if it had been started here."""
    checkout, config, store = surroundings
    if session.kind != "job":
        hint = f"continue it with 'git teleport resume {session.id}'"
        raise Failure("not_a_job", f"session {session.id} is not a job", hint=hint)
    session.check_supported()
    job, name = JobState(session.id), session.environment_id or ""
    is_on_hub = session.is_for_workers and is_hub(store.location) and not store.encrypted
    way = on_hub(name, store.location) if is_on_hub else _way_to(session, config)
    launch = Launch(
        way or Definition(name, ""),
        store.location,
        store.encrypted,
        *((str(checkout.top), str(checkout.git_dir)) if checkout else ("/", "")),
        session_url=store.session_url(job.id),
        notify_command=config.get("teleport.notifyCommand") if is_news else None,
        adopted=True,
    )
    if not is_on_hub and (result := session.result):
        job.prepare(JobSpec(session))
        stored_result.download_files(store, session, job, result)
        job.finish(result)
        job.log_elsewhere.touch()
        job.end()
        job.note_told(session.status)
        job.begin(launch)
        job.settle()
    elif way:
        _follow(job, session, launch, is_news=is_news)
    else:
        raise _out_of_reach(session, "job_running", f"job {job.id} is still {session.status}")
    return job


def fetch_log(job: JobState) -> None:
    """Of one that was adopted after it had ended. Its host keeps that for a while."""
    session = job.spec().session
    if not (way := _way_to(session, Config.read())):
        if session.has_page and take_log(job, reconcile.store_of(job)):
            return
        raise _out_of_reach(session, "no_log", f"the log of job {job.id} is not here")
    channel = open_environment(way).connect(job.id, interactive=True)
    with contextlib.closing(channel), job.holding("log.lock"):
        for report in channel.receive(job.streams.size):
            if isinstance(report, bytes):
                job.streams.write(report)
            elif isinstance(report, Result | Attachment):
                break
    job.log_elsewhere.unlink(missing_ok=True)


def way_to_files(job: JobState) -> Definition:
    """Of one that was adopted before this machine had a way to its host."""
    if way := _way_to(session := job.spec().session, Config.read()):
        return way
    raise _out_of_reach(session, "no_checkout", f"the checkout of job {job.id} is not here")


def _follow(job: JobState, session: Session, launch: Launch, *, is_news: bool) -> None:
    """Nothing is kept of a job that cannot be reached, so that the user can mend the way."""
    channel = open_environment(launch.environment).connect(job.id, interactive=True)
    with contextlib.closing(channel), disk.locked(job.supervisor_lock) as lock:
        job.prepare(JobSpec(session))
        job.note_told(session.status)
        if session.status == Status.QUEUED:
            job.queued.touch()
        if is_news:
            job.mark_unread()
        job.begin(launch)
        supervisor.start([supervisor.Charge(job, lock, channel.descriptors)])


def _way_to(session: Session, config: Config) -> Definition | None:
    placement = None if session.is_shared else session.section(Placement)
    return placement and choose.reaching(session.environment_id or "", placement, config)


def _out_of_reach(session: Session, code: str, message: str) -> Failure:
    placement, started_on = session.section(Placement) or Placement(), session.work.host
    hint = f"ask on {started_on or 'the machine that started it'}"
    if placement.host and placement.host != started_on:
        hint += f", or add the {placement.kind} host '{placement.host}' with 'git teleport env add'"
    return Failure(code, message, hint=hint)
