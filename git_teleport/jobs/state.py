"""This machine's record of the jobs that it started, wherever they run.

Each has a `Folder` here. A detached keeper fills it from the job's environment, so that every verb
reads only local files. `inbox` is run before each turn of an agent, so this module is light.
"""

import contextlib
import fcntl
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from git_teleport import disk, shapes
from git_teleport.errors import Failure
from git_teleport.jobs.order import VERSION
from git_teleport.model.result import Result
from git_teleport.runner.folder import Folder, is_locked


class Place(NamedTuple):
    """An environment as it was configured at the launch."""

    name: str
    type: str
    settings: dict[str, str] = {}  # noqa: RUF012 (never mutated)


class Ticket(NamedTuple):
    place: Place
    checkout: str  # the top of the work tree that it came from
    store: str
    created_at: str
    session_url: str | None = None
    may_advance: bool = False  # its branch may exist already, and is then fast-forwarded
    reuses_branch: bool = False  # and may be pushed, whatever it is called
    push_to: str | None = None  # a remote
    follows: str | None = None  # the job whose next turn this is
    notify_command: str | None = None
    adopted: bool = False  # another machine started it
    head: str | None = None
    branch: str | None = None  # that it came from, as a full ref name
    version: int = VERSION


class Taken(NamedTuple):
    """What has been done with the result."""

    branch: str | None = None
    pushed: bool = False
    applied: dict[str, str] = {}  # noqa: RUF012 (never mutated) from work tree to undo record


class Notification(NamedTuple):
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
    reason: str | None = None  # why it ended, if that was not the command's doing


class Job(Folder):
    def __init__(self, job_id: str) -> None:
        super().__init__(jobs_home() / job_id)
        self.id = job_id
        self.keeper_lock = self.path / "keeper.lock"
        self.recorded = self.path / "recorded"  # its session is in the store, to be amended
        self.queued = self.path / "queued"  # exists while it waits for its turn, and may say why
        self._unread = jobs_home() / "unread" / job_id

    def issue(self, ticket: Ticket) -> None:
        disk.write_file(self.path / "ticket", shapes.dumps(ticket), durable=False)

    def ticket(self) -> Ticket:
        try:
            return shapes.loads(Ticket, (self.path / "ticket").read_bytes())
        except ValueError as error:
            raise Failure(
                "bad_record",
                f"the record of job {self.id} cannot be read: {error}",
                hint=f"delete it with 'git teleport rm --force {self.id}'",
            ) from None

    @property
    def exists(self) -> bool:
        return (self.path / "ticket").exists()

    @property
    def has_ended(self) -> bool:
        """Its result is here, and the store has been told."""
        return (self.path / "ended").exists()

    def end(self) -> None:
        (self.path / "ended").touch()

    @property
    def has_keeper(self) -> bool:
        return is_locked(self.keeper_lock)

    @property
    def status(self) -> str:
        if self.has_ended:
            return self.ending().status
        return "queued" if self.queued.exists() else "running"

    def taken(self) -> Taken:
        with contextlib.suppress(FileNotFoundError, ValueError):
            return shapes.loads(Taken, (self.path / "taken").read_bytes())
        return Taken()

    def note_taken(self, taken: Taken) -> None:
        disk.write_file(self.path / "taken", shapes.dumps(taken), durable=False)

    def notification(self) -> Notification:
        order, ticket = self.order(), self.ticket()
        result = self.ending() if self.has_ended else Result(self.status)
        return Notification(
            self.id,
            order.title,
            ticket.place.name,
            result.status,
            result.exit_code,
            self.taken().branch or (order.branch if result.tip else None),
            result.summary,
            result.notes,
            str(self.output),
            ticket.session_url,
            result.reason,
        )

    @property
    def is_unread(self) -> bool:
        return self._unread.exists()

    def mark_unread(self) -> None:
        disk.private_directory(self._unread.parent)
        self._unread.touch()

    def mark_read(self) -> bool:
        """True for exactly one caller, who is to deliver the notification."""
        try:
            self._unread.unlink()
        except FileNotFoundError:
            return False
        return True

    def watched(self) -> contextlib.AbstractContextManager[None]:
        """While this is held, the notification is the watcher's to deliver."""
        return self._holding("watch.lock", fcntl.LOCK_SH)

    def unwatched(self, *, wait: bool) -> contextlib.AbstractContextManager[None]:
        """Raises BlockingIOError rather than `wait` for the watchers to go."""
        return self._holding("watch.lock", fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))

    def recording(self) -> contextlib.AbstractContextManager[None]:
        """A quick job must not be amended in the store before it is published."""
        return self._holding("record.lock", fcntl.LOCK_EX)

    def earlier_turns(self) -> list["Job"]:
        """Nearest first."""
        turns = [self]
        while turns[-1].exists and (follows := turns[-1].ticket().follows):
            turns.append(Job(follows))
        return turns[1:]

    @contextlib.contextmanager
    def _holding(self, name: str, kind: int) -> Iterator[None]:
        with open(self.path / name, "a+b") as file:
            fcntl.lockf(file, kind)  # which, unlike flock, a forked keeper does not inherit
            yield

    def delete(self) -> None:
        self.mark_read()
        disk.remove(self.path)


def jobs_home() -> Path:
    return disk.data_home() / "jobs"


def all_jobs() -> list[Job]:
    return _jobs_named_in(jobs_home())


def unread_jobs() -> list[Job]:
    """Ended or not, oldest first."""
    found = _jobs_named_in(jobs_home() / "unread")
    return sorted(found, key=lambda job: (job.path / "ticket").stat().st_mtime_ns)


def _jobs_named_in(folder: Path) -> list[Job]:
    names = os.listdir(folder) if folder.is_dir() else []
    return [job for job in map(Job, names) if job.exists]
