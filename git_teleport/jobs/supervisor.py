"""The process that sees a job to its end: it follows it, records it and announces it.

A keeper can be lost to a reboot or a dropped connection. The next verb starts another.
"""

import contextlib
import json
import os
import subprocess
import time
from collections.abc import Callable
from typing import IO

from git_teleport import disk, shapes
from git_teleport.environments.base import Follower
from git_teleport.environments.kinds import environment_at
from git_teleport.errors import Failure
from git_teleport.jobs.detaching import detach
from git_teleport.jobs.outcome import reservation as reserving
from git_teleport.jobs.state import Job
from git_teleport.repo.git import unlocated_environment

_RETRY_DELAYS = (1, 2, 5, 15, 30, *[60] * 30)


def start(job: Job, follower: Follower, lock: IO[bytes]) -> None:
    """`lock` is the job's `keeper_lock`, which passes to the keeper."""
    with contextlib.closing(follower), lock:
        detach(lambda: _keep(job, follower, lock), job.log)


def revive(job: Job, *, interactive: bool = True) -> None:
    """Make sure that an unfinished job has a keeper. Raises Failure if it cannot be reached."""
    with contextlib.suppress(BlockingIOError), disk.locked(job.keeper_lock, wait=False) as lock:
        if not job.has_ended:
            start(job, _follower(job, interactive), lock)


def _follower(job: Job, interactive: bool) -> Follower:
    if job.result():
        return Follower()
    return environment_at(job.ticket().place).reconnect(job, interactive=interactive)


def _keep(job: Job, follower: Follower, lock: IO[bytes]) -> None:
    with lock:
        _attempt(job, lambda: follower, lock)
    # The lock is free between attempts, so that a verb can try, and say what is wrong.
    for delay in _RETRY_DELAYS:
        if job.has_ended:
            return
        time.sleep(delay)
        if not job.exists:
            return
        try:
            with disk.locked(job.keeper_lock, wait=False) as lock:
                if not job.has_ended:
                    _attempt(job, lambda: _follower(job, interactive=False), lock)
        except BlockingIOError:
            return


def _attempt(job: Job, connect: Callable[[], Follower], lock: IO[bytes]) -> None:
    try:
        with contextlib.closing(connect()) as follower:
            follower.follow()
    except (Failure, OSError):
        return
    _conclude(job)
    lock.close()
    _announce(job)


def _conclude(job: Job) -> None:
    from git_teleport.jobs import reconcile as recording

    result = job.ending()
    job.queued.unlink(missing_ok=True)
    if not result.tip:
        reserving.release(job)
    try:
        recording.record_ending(job)
    except (Failure, OSError) as error:
        job.finish(result._replace(notes=(*result.notes, f"the store was not told: {error}")))
    if result.tip and job.ticket().push_to:
        from git_teleport.jobs.outcome.land import push_unattended

        push_unattended(job)
    job.end()


def _announce(job: Job) -> None:
    if not (command := job.ticket().notify_command):
        return
    with job.unwatched(wait=True):
        if not job.is_unread:
            return
    notification = job.notification()
    told = {
        f"GIT_TELEPORT_{name.upper()}": str(value).replace("\0", "")
        for name, value in notification._asdict().items()
        if isinstance(value, str | int)
    }
    top = job.ticket().checkout
    subprocess.run(
        command,
        shell=True,
        cwd=top if os.path.isdir(top) else "/",
        env=unlocated_environment() | told,
        input=json.dumps(shapes.to_json(notification)).encode() + b"\n",
    )
