"""What this machine knows of the jobs that it started or follows, wherever they run.

Each has a folder here, which its supervisor fills from the job's environment, so that every verb
reads only local files. `inbox` is run before each turn of an agent, so this module is light.
"""

import contextlib
import fcntl
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from git_teleport import caller, disk, shapes
from git_teleport.environments.definition import Definition
from git_teleport.errors import Failure
from git_teleport.jobs.lists import names_in
from git_teleport.model.events import Say
from git_teleport.model.result import DELETED, Result
from git_teleport.model.status import Status
from git_teleport.repo.git import unlocated_environment
from git_teleport.runner.folder import Folder, is_locked, jobs_home
from git_teleport.runner.mailbox import Mailbox
from git_teleport.text import printable


class Launch(NamedTuple):
    """This machine's part in a job. No store has it, since no record may decide these things."""

    environment: Definition
    store: str
    is_encrypted: bool | None  # None: as configured
    checkout: str  # the top of the work tree that the outcome is for
    git_dir: str = ""
    session_url: str | None = None
    push_to: str | None = None  # a remote
    notify_command: str | None = None
    follows: str | None = None  # the job whose next turn this is
    adopted: bool = False  # another machine started it
    first: str | None = None  # of the jobs that were launched together
    rank: int = 0  # among them
    is_scheduled: bool = False

    def acting(self) -> contextlib.AbstractContextManager[None]:
        """In its checkout, whose configuration says how to reach the store."""
        environment = unlocated_environment()
        if not os.path.isdir(self.checkout):
            return caller.acting_in(Path("/"), environment)
        if os.path.isdir(self.git_dir):
            environment |= {"GIT_DIR": self.git_dir, "GIT_WORK_TREE": self.checkout}
        return caller.acting_in(Path(self.checkout), environment)


class Taken(NamedTuple):
    """What has been done with the result."""

    is_landed: bool = False
    branch: str | None = None
    pushed_as: str | None = None
    applied: dict[str, str] = {}  # noqa: RUF012 (never mutated) from work tree to undo record


@dataclass
class Notification:
    id: str
    title: str
    environment: str
    status: str
    exit_code: int | None
    branch: str | None
    summary: str
    notes: tuple[str, ...]
    output_file: str
    session_url: str | None
    reason: str | None  # why it ended, if that was not the command's doing
    has_changes: bool  # on a branch or not

    def _asdict(self) -> shapes.Json:
        return dict(vars(self))


class ScheduleNotice(Notification):
    """No job ran: its title says what became of the schedule."""


class JobState(Folder):
    def __init__(self, job_id: str) -> None:
        super().__init__(jobs_home() / job_id)
        self.supervisor_lock = self.path / "supervisor.lock"
        self.outbox = Mailbox(self.path / "outbox")
        self.promised = Mailbox(self.path / "promised")  # said while queued, and not yet heard
        self.queued = self.path / "queued"  # exists while it waits for its turn, and may say why
        self.caught_up = self.path / "caught-up"  # its supervisor has had all the output so far
        self.trouble = self.path / "trouble"  # why the last supervisor failed
        self.log_elsewhere = self.path / "log-elsewhere"  # its result came from the store alone
        # What its session is to hold, until the store has it.
        self.work_seed = self.path / "work.seed"
        self.work_conversation = self.path / "work.conversation"
        self.work_preview = self.path / "work.preview"
        self._unread = self.path.parent / "unread" / job_id
        self._unsettled = self.path.parent / "unsettled" / job_id

    def begin(self, launch: Launch) -> None:
        """From now on every verb sees it."""
        self.unsettle()
        disk.write_file(self.path / "launch", shapes.dumps(launch), durable=False)

    @property
    def exists(self) -> bool:
        if not (self.path / "launch").exists() and (self.path / "ticket").exists():
            from git_teleport.jobs.migration import upgrade

            upgrade(self.path, self.unsettle)
        return (self.path / "launch").exists()

    def launch(self) -> Launch:
        try:
            return shapes.loads(Launch, (self.path / "launch").read_bytes())
        except ValueError as error:
            raise Failure(
                "bad_record",
                f"the record of job {self.id} cannot be read: {error}",
                hint=f"delete it with 'git teleport rm --force {self.id}'",
            ) from None

    @property
    def has_ended(self) -> bool:
        """Its result is here."""
        return (self.path / "ended").exists()

    @property
    def ended_ago(self) -> float:
        return time.time() - (self.path / "ended").stat().st_mtime

    def end(self) -> None:
        (self.path / "ended").touch()
        self.streams.bell.ring()

    def reopen(self) -> None:
        """There is more to its result, so it is to be followed again."""
        for name in ("result", "ended"):
            (self.path / name).unlink(missing_ok=True)

    @property
    def has_supervisor(self) -> bool:
        return is_locked(self.supervisor_lock)

    @property
    def status(self) -> str:
        if self.has_ended:
            return self.ending().status
        return Status.QUEUED if self.queued.exists() else Status.RUNNING

    def why_queued(self) -> str | None:
        with contextlib.suppress(FileNotFoundError):
            return None if self.has_ended else self.queued.read_text() or None
        return None

    def told(self) -> str | None:
        """The status that the store has. None if it has no session yet."""
        with contextlib.suppress(FileNotFoundError):
            return (self.path / "told").read_text()
        return None

    def note_told(self, status: str) -> None:
        disk.write_file(self.path / "told", status.encode(), durable=False)

    @property
    def owes_log(self) -> bool:
        """To its page. Only the machine that started it sends that, so that it comes once."""
        session = self.spec().session
        return session.has_page and not (session.is_for_workers or self.launch().adopted)

    @property
    def is_settled(self) -> bool:
        """It has ended, and this machine and the store agree on how."""
        return not self._unsettled.exists()

    def unsettle(self) -> None:
        _mark(self._unsettled)

    def settle(self) -> None:
        self._unsettled.unlink(missing_ok=True)

    def taken(self) -> Taken:
        with contextlib.suppress(FileNotFoundError, ValueError):
            return shapes.loads(Taken, (self.path / "taken").read_bytes())
        return Taken()

    def note_taken(self, taken: Taken) -> None:
        disk.write_file(self.path / "taken", shapes.dumps(taken), durable=False)

    def notification(self) -> Notification:
        spec, launch = self.spec(), self.launch()
        result = self.ending() if self.has_ended else Result(self.status)
        scheduled = spec.session.scheduled
        return (ScheduleNotice if spec.session.is_notice else Notification)(
            self.id,
            spec.session.title,
            launch.environment.name,
            str(result.status),
            result.exit_code,
            self.taken().branch or (spec.branch if result.tip else None),
            result.summary,
            (*(scheduled.notes if scheduled else ()), *result.notes, *self._unheard()),
            str(self.output),
            None if result.reason == DELETED else launch.session_url,
            result.reason,
            result.has_changes,
        )

    def _unheard(self) -> Iterator[str]:
        """It never got as far as its agent, or its worker is too old to take messages."""
        for message in map(self.promised.read, self.promised.names() if self.has_ended else ()):
            if isinstance(message, Say):
                yield f"it ended without this message, so say it again: {printable(message.text)}"

    @property
    def is_unread(self) -> bool:
        return self._unread.exists()

    def mark_unread(self) -> None:
        _mark(self._unread)

    def mark_read(self) -> bool:
        """True for exactly one caller, who is to deliver the notification."""
        try:
            self._unread.unlink()
        except FileNotFoundError:
            return False
        return True

    def watched(self) -> contextlib.AbstractContextManager[None]:
        """While this is held, the notification is the watcher's to deliver."""
        return self.holding("watch.lock", fcntl.LOCK_SH)

    def unwatched(self, *, wait: bool) -> contextlib.AbstractContextManager[None]:
        """Raises BlockingIOError rather than `wait` for the watchers to go."""
        return self.holding("watch.lock", fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))

    @contextlib.contextmanager
    def holding(self, name: str, kind: int = fcntl.LOCK_EX) -> Iterator[None]:
        """Unlike `disk.locked`, this does not bring back a folder that was deleted."""
        with open(self.path / name, "a+b") as file:
            fcntl.flock(file, kind)
            yield

    def earlier_turns(self) -> list["JobState"]:
        """Nearest first."""
        turns = [self]
        while turns[-1].exists and (follows := turns[-1].launch().follows):
            turns.append(JobState(follows))
        return turns[1:]

    def delete(self) -> None:
        self.mark_read()
        self.settle()
        disk.remove(self.path)


def all_jobs() -> list[JobState]:
    return _existing(names_in(""))


def known_job(name: str) -> JobState | None:
    """A prefix of its id will do."""
    if name.isalnum() and (job := JobState(name)).exists:
        return job
    if ids := [job.id for job in all_jobs() if name and job.id.startswith(name)]:
        from git_teleport.stores.base import unique_match

        return JobState(unique_match(name, ids))
    return None


def unsettled_jobs() -> list[JobState]:
    return _existing(names_in("unsettled"))


def unread_jobs() -> list[JobState]:
    """Ended or not, oldest first."""
    return _existing(names_in("unread"))


def _existing(names: list[str]) -> list[JobState]:
    return [job for job in map(JobState, names) if job.exists]


def _mark(path: Path) -> None:
    disk.private_directory(path.parent)
    path.touch()
