"""A schedule: when to run, on what, the jobs' public descriptions, and what it has done so far."""

import re
from datetime import datetime
from typing import NamedTuple, Self

from git_teleport.errors import Failure, NotFound, Refusal
from git_teleport.model.job import JobSpec
from git_teleport.model.session import Session, SessionContext
from git_teleport.model.status import UNFINISHED, Status
from git_teleport.shapes import Json

SCHEDULE_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}")
# A firing has the status of its jobs, or one of these.
STARTING, SKIPPED, PAUSED = "starting", "skipped", "paused"


class JobDescription(NamedTuple):
    """What `POST /v1/sessions` takes, less what each firing decides: the id, time and input."""

    environment_id: str
    title: str = ""
    session_context: SessionContext = SessionContext()
    events: tuple[Json, ...] = ()
    repository_keys: tuple[str, ...] = ()
    metadata: Json = {}  # noqa: RUF012 (never mutated)
    requires: tuple[str, ...] = ()

    def as_job(self, job_id: str, created_at: str) -> JobSpec:
        fields = self._asdict()
        events = fields.pop("events")
        session = Session(job_id, created_at=created_at, kind="job", status=Status.QUEUED, **fields)
        return JobSpec(session, events)


class Firing(NamedTuple):
    at: str
    status: str
    job_ids: tuple[str, ...] = ()  # if none was started, the record that tells the user why
    note: str = ""


class Pause(NamedTuple):
    reason: str  # "requested", "repeated_failures", or a failure's code
    message: str
    hint: str | None = None


class Schedule(NamedTuple):
    name: str
    cron: str
    jobs: tuple[JobDescription, ...]  # several for a matrix
    timezone: str = "UTC"
    line: str | None = None  # a branch, whose newest sent work is the input; else the jobs' source

    created_at: str = ""
    next_at: str | None = None  # None while it is paused
    paused: Pause | None = None
    failures: int = 0  # in a row
    history: tuple[Firing, ...] = ()  # the last few, newest first
    merged: tuple[str, ...] = ()  # sessions on its line, as their owner's machines have told a hub

    @classmethod
    def damaged(cls, name: str, reason: object) -> Self:
        """It can still be listed, replaced and removed."""
        pause = Pause("bad_record", f"its record cannot be read: {reason}", "remove it")
        return cls(name, "", (), paused=pause)

    @property
    def environment(self) -> str:
        return self.jobs[0].environment_id if self.jobs else ""

    @property
    def repository_keys(self) -> tuple[str, ...]:
        return self.jobs[0].as_job("", "").session.listing_keys if self.jobs else ()

    @property
    def repository_name(self) -> str:
        return self.jobs[0].as_job("", "").session.work.repository_name if self.jobs else ""

    @property
    def variable_names(self) -> list[str]:
        """Of the write-only ones."""
        return sorted({name for job in self.jobs for name in job.session_context.write_only_names})

    @property
    def next_time(self) -> datetime | None:
        return datetime.fromisoformat(self.next_at) if self.next_at else None

    @property
    def under_way(self) -> Firing | None:
        return next((f for f in self.history if f.status in (STARTING, *UNFINISHED)), None)


def check_name(name: str) -> str:
    if not SCHEDULE_NAME.fullmatch(name):
        hint = "use up to 64 letters, digits and '_.-', starting with a letter or digit"
        raise Failure("bad_name", f"'{name[:80]}' cannot name a schedule", hint=hint)
    return name


def no_such_schedule(name: str) -> NotFound:
    return NotFound(f"there is no schedule '{name[:80]}'", hint="see 'git teleport schedule list'")


def name_taken(name: str, repository: str = "") -> Refusal:
    """Names are a user's, across all their repositories."""
    whose = f", for the repository '{repository}'" if repository else ""
    hint = "choose another name, or use 'git teleport schedule add --replace'"
    return Refusal("name_taken", f"there is a schedule '{name}' already{whose}", hint=hint)
