"""Looking at jobs from the foreground. Nothing here disturbs them."""

import contextlib
import time
from collections.abc import Iterable
from pathlib import Path

from git_teleport.errors import Failure, NotFound
from git_teleport.jobs.state import JobState, Notification, unread_jobs, unsettled_jobs
from git_teleport.progress import Warn

_MOST_REVIVALS = 3  # in a row, without a supervisor that lasts
_LASTING = 10.0
_CATCHING_UP = 3.0


class Follower:
    """Tells whether a job goes on, and replaces a supervisor that is lost."""

    def __init__(self, job: JobState, *, may_prompt: bool = True) -> None:
        self._job, self._may_prompt = job, may_prompt
        self._revivals: list[float] = []

    def goes_on(self) -> bool:
        job = self._job
        if job.has_supervisor or job.has_ended:
            return not job.has_ended
        if not job.exists:
            raise NotFound(f"job {job.id} was deleted", hint="run it again")
        from git_teleport.jobs.supervisor import revive

        now = time.monotonic()
        self._revivals = [*(then for then in self._revivals if now - then < _LASTING), now]
        try:
            if len(self._revivals) > _MOST_REVIVALS:
                why = job.trouble.read_text() if job.trouble.exists() else f"see '{job.log}'"
                raise Failure("unreachable", f"job {job.id} cannot be followed: {why}")
            time.sleep(0.2 * (len(self._revivals) - 1))
            revive(job, connect=True, interactive=self._may_prompt)
        except Failure as failure:
            failure.hint = (
                f"it will be cancelled once it is reached; 'git teleport wait {job.id}' tries again"
                if job.is_cancelled
                else f"the job goes on; try 'git teleport attach {job.id}' later"
            )
            raise
        return True

    def wait(self, seconds: float | None = None) -> bool:
        """Whether it ended in time."""
        started = time.monotonic()
        while self.goes_on():
            waited = time.monotonic() - started
            if seconds is not None and waited >= seconds:
                return False
            time.sleep(min(0.005 + waited / 50, 0.2))
        return True


def catch_up(jobs: Iterable[JobState], *, patient: bool = True) -> list[tuple[JobState, Failure]]:
    """Give the unsettled a supervisor, and time to report. Returns those that are out of reach."""
    unreachable, behind = [], []
    for job in (job for job in jobs if not (job.is_settled and job.has_ended)):
        try:
            if not job.has_supervisor:
                from git_teleport.jobs.supervisor import revive

                revive(job, connect=patient)
                if patient or not (job.has_ended and job.told() == job.status):
                    behind.append(job)  # a lost worker is not worth waiting for at every prompt
            elif patient and job.launch().adopted:
                behind.append(job)
        except Failure as failure:
            unreachable.append((job, failure))
    deadline = time.monotonic() + (_CATCHING_UP if patient else 0.5)
    while time.monotonic() < deadline and any(
        job.has_supervisor and not job.caught_up.exists() for job in behind
    ):
        time.sleep(0.01)
    return unreachable


def settle(store_location: str, warn: Warn) -> None:
    """Before a store is read, so that it shows each job as this machine knows it to be."""
    unsettled = unsettled_jobs()
    for job in (job for job in unsettled if job.has_ended or job.told() != job.status):
        from git_teleport.jobs.reconcile import reconcile

        try:
            if (launch := job.launch()).store == store_location:
                with launch.acting():
                    reconcile(job)
        except (Failure, OSError) as error:
            warn(f"the store does not show yet how job {job.id} stands: {error}")
            break  # or each would wait for a store that is away
    catch_up((job for job in unsettled if not job.has_ended), patient=False)


def inbox(directory: Path | None, warn: Warn, *, peek: bool, patient: bool) -> list[Notification]:
    """How jobs ended unwatched: all, or those of the checkout that holds `directory`."""

    def is_wanted(job: JobState) -> bool:
        try:
            return directory is None or directory.is_relative_to(job.launch().checkout)
        except Failure:
            return False

    unread_jobs()  # which upgrades the first release's, and so finds the unsettled among them
    for job, failure in catch_up(filter(is_wanted, unsettled_jobs()), patient=patient):
        warn(f"job {job.id} is out of reach: {failure.message}")
    return notifications(filter(is_wanted, unread_jobs()), warn, peek=peek)


def notifications(jobs: Iterable[JobState], warn: Warn, *, peek: bool) -> list[Notification]:
    """Of those that have ended unwatched. Without `peek`, nobody is given them again."""
    found = []
    for job in (job for job in jobs if job.has_ended):
        try:
            with contextlib.suppress(BlockingIOError, FileNotFoundError), job.unwatched(wait=False):
                notification = job.notification()
                if peek or job.mark_read():
                    found.append(notification)
        except Failure as failure:  # one damaged record must not hide the rest
            warn(f"job {job.id} is passed over: {failure.message}")
    return found
