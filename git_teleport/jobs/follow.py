"""Looking at jobs from the foreground. Nothing here disturbs them."""

import contextlib
import functools
import time
from collections.abc import Iterator
from pathlib import Path

from git_teleport.errors import Failure
from git_teleport.jobs.state import Job, Notification, unread_jobs

_MOST_REVIVALS = 3  # in a row, without a keeper that lasts
_LASTING = 10.0
_CATCHING_UP = 3.0


class Vigil:
    """Tells whether a job goes on, and replaces a keeper that is lost."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._revivals: list[float] = []

    def goes_on(self) -> bool:
        job = self._job
        if job.has_keeper or job.has_ended:
            return not job.has_ended
        if not job.exists:
            raise Failure("not_found", f"job {job.id} was deleted", hint="run it again")
        from git_teleport.jobs.supervisor import revive

        now = time.monotonic()
        self._revivals = [*(then for then in self._revivals if now - then < _LASTING), now]
        try:
            if len(self._revivals) > _MOST_REVIVALS:
                raise Failure("unreachable", f"job {job.id} cannot be followed; see '{job.log}'")
            time.sleep(0.2 * (len(self._revivals) - 1))
            revive(job)
        except Failure as failure:
            failure.hint = f"the job goes on; try 'git teleport attach {job.id}' later"
            raise
        return True


def output_of(job: Job) -> Iterator[bytes]:
    """Until the job has ended, with an empty chunk before each pause."""
    return job.tail(Vigil(job).goes_on)


def wait_for(job: Job, seconds: float | None = None) -> bool:
    """Whether it ended in time."""
    started, vigil = time.monotonic(), Vigil(job)
    while vigil.goes_on():
        waited = time.monotonic() - started
        if seconds is not None and waited >= seconds:
            return False
        time.sleep(min(0.005 + waited / 50, 0.2))
    return True


def catch_up(jobs: list[Job], *, patient: bool = True) -> list[tuple[Job, Failure]]:
    """Give keepers to the jobs that lack one, and time to report. Returns those out of reach."""
    if not (lost := [job for job in jobs if not (job.has_keeper or job.has_ended)]):
        return []
    from git_teleport.jobs.detaching import detach
    from git_teleport.jobs.supervisor import revive

    unreachable = []
    for job in lost:
        try:
            if patient or job.ticket().place.type == "local":
                revive(job, interactive=False)
            else:
                detach(functools.partial(revive, job, interactive=False), job.log)
        except Failure as failure:
            unreachable.append((job, failure))
    deadline = time.monotonic() + (_CATCHING_UP if patient else 0.5)
    while time.monotonic() < deadline and any(j.has_keeper and not j.has_ended for j in lost):
        time.sleep(0.01)
    return unreachable


def unread_from(directory: Path | None) -> list[Job]:
    """All unread jobs, or those of the checkout that holds `directory`."""
    found = []
    for job in unread_jobs():
        with contextlib.suppress(Failure):  # one damaged record must not hide the rest
            top = job.ticket().checkout
            if directory is None or directory.is_relative_to(top):
                found.append(job)
    return found


def notifications(jobs: list[Job], *, peek: bool) -> list[Notification]:
    """Of the jobs that have ended unwatched. Without `peek`, nobody is given them again."""
    found = []
    for job in jobs:
        with contextlib.suppress(BlockingIOError, Failure):
            if job.has_ended:
                with job.unwatched(wait=False):
                    notification = job.notification()
                    if peek or job.mark_read():
                        found.append(notification)
    return found
