"""When a schedule fires, skips and pauses. No clock, disk or database is touched from here."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from datetime import datetime

from git_teleport.errors import Failure, Refusal
from git_teleport.jobs.schedules import fired_jobs, timetable
from git_teleport.model.job import JobSpec
from git_teleport.model.result import Result
from git_teleport.model.schedule import (
    PAUSED,
    SKIPPED,
    STARTING,
    Firing,
    Pause,
    Schedule,
    check_name,
)
from git_teleport.model.session import Session, timestamp
from git_teleport.model.status import UNFINISHED, Status

MOST_FAILURES = 3  # in a row
_REMEMBERED = 20  # firings


class Halt(Failure):
    """No later firing would fare better, so the schedule pauses at once."""


class Steward(ABC):
    """Where a schedule lives: a hub or a machine. Nobody else has the schedule meanwhile."""

    @abstractmethod
    def statuses(self, job_ids: Sequence[str]) -> list[str]:
        """Of those that exist."""

    @abstractmethod
    def start(self, schedule: Schedule, specs: Sequence[JobSpec]) -> Sequence[str]:
        """Give them their input and variables, and start all or none. Returns remarks."""

    @abstractmethod
    def tell(self, record: Session) -> None:
        """Notify the user, as of a job that has ended."""

    @abstractmethod
    def save(self, schedule: Schedule) -> None: ...


def begun(wanted: Schedule, now: datetime) -> Schedule:
    """A new schedule, or a Failure that says why there can be none."""
    check_name(wanted.name)
    timetable.check_zone(wanted.timezone)
    cron, jobs = " ".join(wanted.cron.split()), wanted.jobs
    schedule = Schedule(wanted.name, cron, jobs, wanted.timezone, wanted.line, timestamp(now))
    fired_jobs.check(schedule)
    return _advanced(schedule, now)


def paused(schedule: Schedule) -> Schedule:
    pause = schedule.paused or Pause("requested", "it was paused on request")
    return schedule._replace(paused=pause, next_at=None)


def resumed(schedule: Schedule, now: datetime) -> Schedule:
    """The times that passed meanwhile are not made up for."""
    fired_jobs.check(schedule)
    return (
        _advanced(schedule._replace(paused=None, failures=0), now) if schedule.paused else schedule
    )


def attend(schedule: Schedule, steward: Steward, now: datetime) -> Schedule:
    """Judge the last firing if it has ended, and fire if a time has come: once, however many."""
    schedule = _reviewed(schedule, steward, now)
    if schedule.next_time and schedule.next_time <= now:
        try:
            schedule = _advanced(schedule, now)
        except Failure as failure:  # this machine lacks its zone
            return halt(schedule, steward, now, failure)
        schedule = _fired_or_not(schedule, steward, now)
    steward.save(schedule)
    return schedule


def fire_now(schedule: Schedule, steward: Steward, now: datetime) -> Schedule:
    """For someone who is there to be told why not. Its next time stays, and so does a pause."""
    fired_jobs.check(schedule)
    schedule = _reviewed(schedule, steward, now)
    try:
        if last := schedule.under_way:
            message = f"the last job of '{schedule.name}' has not ended: {', '.join(last.job_ids)}"
            raise Refusal("job_running", message, hint="wait for it, or cancel it")
        schedule = _fired(schedule, steward, now)
    except Failure:
        steward.save(schedule)
        raise
    steward.save(schedule)
    return schedule


def halt(schedule: Schedule, steward: Steward, now: datetime, why: Failure) -> Schedule:
    resume = f"'git teleport schedule resume {schedule.name}'"
    pause = Pause(why.code, why.message, why.hint or f"mend that, and run {resume}")
    message = f"the schedule '{schedule.name}' is paused: {why.message}"
    told = Failure(why.code, message, hint=pause.hint)
    schedule = _told(schedule._replace(paused=pause, next_at=None), steward, now, PAUSED, told)
    steward.save(schedule)
    return schedule


def up_to_date(schedule: Schedule, statuses_of: Callable[[Sequence[str]], list[str]]) -> Schedule:
    """For showing. Its record says what its last jobs did when it was last attended to."""
    statuses = set(statuses_of(last.job_ids)) if (last := schedule.under_way) else None
    return _with_statuses(schedule, statuses) if statuses else schedule


def _with_statuses(schedule: Schedule, statuses: set[str]) -> Schedule:
    """Those of the jobs of the firing that was under way."""
    last, status = schedule.under_way, _status_of_all(statuses)
    history = tuple(f._replace(status=status) if f is last else f for f in schedule.history)
    return schedule._replace(history=history)


def _advanced(schedule: Schedule, now: datetime) -> Schedule:
    next_time = timetable.time_after(now, schedule.cron, schedule.timezone)
    return schedule._replace(next_at=timestamp(next_time))


def _fired_or_not(schedule: Schedule, steward: Steward, now: datetime) -> Schedule:
    if last := schedule.under_way:
        ids = ", ".join(last.job_ids)
        if last.status == Status.QUEUED:  # and may stay so for ever, with nobody the wiser
            hint = f"see why with 'git teleport show {last.job_ids[0]}'"
            why = Failure("job_queued", f"the last job is still queued: {ids}", hint=hint)
            return _skipped(schedule, steward, now, why)
        note = f"the last job has not ended: {ids}"
        return _with(schedule, Firing(timestamp(now), SKIPPED, (), note))
    try:
        return _fired(schedule, steward, now)
    except Halt as failure:
        return halt(schedule, steward, now, failure)
    except fired_jobs.NothingToRun as failure:
        return _skipped(schedule, steward, now, failure)
    except Failure as failure:
        return _failed(_told(schedule, steward, now, Status.FAILED, failure), steward, now)


def _skipped(schedule: Schedule, steward: Steward, now: datetime, why: Failure) -> Schedule:
    """To be told once is enough."""
    if (earlier := schedule.history[:1]) and earlier[0].note == why.message:
        return _with(schedule, earlier[0]._replace(at=timestamp(now)))
    return _told(schedule, steward, now, SKIPPED, why)


def _fired(schedule: Schedule, steward: Steward, now: datetime) -> Schedule:
    """It is saved first, so that no kill can make it fire again."""
    specs = fired_jobs.jobs_of(schedule, now)
    firing = Firing(timestamp(now), STARTING, tuple(spec.id for spec in specs))
    steward.save(_with(schedule, firing))
    note = "; ".join(steward.start(schedule, specs))
    return _with(schedule, firing._replace(status=Status.RUNNING, note=note))


def _reviewed(schedule: Schedule, steward: Steward, now: datetime) -> Schedule:
    if not (last := schedule.under_way):
        return schedule
    statuses = set(steward.statuses(last.job_ids))
    if last.status == STARTING and not statuses:
        lost = Failure("interrupted", "whatever was starting its job was stopped")
        schedule = schedule._replace(history=tuple(f for f in schedule.history if f is not last))
        return _failed(_told(schedule, steward, now, Status.FAILED, lost), steward, now)
    schedule, status = _with_statuses(schedule, statuses), _status_of_all(statuses)
    if status == Status.FAILED:
        return _failed(schedule, steward, now)
    return schedule._replace(failures=0) if status == Status.COMPLETED else schedule


def _status_of_all(statuses: set[str]) -> str:
    """A job that was cancelled or deleted says nothing, good or bad."""
    if statuses.intersection(UNFINISHED):
        return Status.RUNNING if Status.RUNNING in statuses else Status.QUEUED
    if statuses & {Status.FAILED, Status.TIMED_OUT}:
        return Status.FAILED
    return Status.COMPLETED if statuses == {Status.COMPLETED} else Status.CANCELLED


def _failed(schedule: Schedule, steward: Steward, now: datetime) -> Schedule:
    schedule = schedule._replace(failures=schedule.failures + 1)
    if schedule.paused or schedule.failures < MOST_FAILURES:
        return schedule
    why = Failure("repeated_failures", f"it has failed {schedule.failures} times in a row")
    return halt(schedule, steward, now, why)


def _told(
    schedule: Schedule, steward: Steward, now: datetime, status: str, why: Failure
) -> Schedule:
    result = Result.of_failure(why)
    result = result._replace(status=Status.CANCELLED) if status == SKIPPED else result
    what = "is paused" if status == PAUSED else "did not run"
    job = schedule.jobs[0].as_job("", "").session
    steward.tell(record := fired_jobs.record_of(schedule.name, job, what, result, now))
    return _with(schedule, Firing(timestamp(now), status, (record.id,), result.summary))


def _with(schedule: Schedule, firing: Firing) -> Schedule:
    """Skips for one reason take one place, so that they crowd nothing out."""
    history = schedule.history
    if firing.status == SKIPPED and history and history[0][1:] == firing[1:]:
        history = history[1:]
    return schedule._replace(history=(firing, *history)[:_REMEMBERED])
