"""Deleting what jobs leave on this machine."""

import contextlib
import time

from git_teleport import disk
from git_teleport.errors import Failure
from git_teleport.jobs.follow import wait_for
from git_teleport.jobs.state import Job, all_jobs, jobs_home

IDLE_CHECKOUTS_LAST = 30 * 86400


def forget(job: Job) -> None:
    """A job that still runs is stopped first."""
    if job.exists and not job.has_ended:
        job.cancel()
        with contextlib.suppress(Failure):
            wait_for(job, 15)
    job.delete()


def _delete_unrecorded(before: float) -> None:
    """The others go with their sessions."""
    for job in all_jobs():
        if job.has_ended and not job.is_unread and not job.recorded.exists():
            with contextlib.suppress(Failure):
                if job.ticket().place.type != "hub" and job.output.stat().st_mtime <= before:
                    job.delete()


def sweep(older_than: float | None) -> None:
    """Ended jobs of that age that were read, and checkouts that have been idle for a month."""
    now = time.time()
    if older_than is not None:
        _delete_unrecorded(now - older_than)
    for scratch in jobs_home().glob(f"{disk.TEMPORARY_PREFIX}*"):
        if disk.is_abandoned(scratch):
            disk.remove(scratch)
    for idle in (disk.cache_home() / "checkouts").glob("*/[0-9]*/idle"):
        with contextlib.suppress(OSError), disk.locked(idle.with_name("lock"), wait=False):
            if now - idle.stat().st_mtime > IDLE_CHECKOUTS_LAST:
                for path in idle.parent.iterdir():
                    if path.name != "lock":
                        disk.remove(path)
    for free in (disk.cache_home() / "checkouts").glob("*/slurm-*/free"):
        with contextlib.suppress(OSError):
            if now - free.stat().st_mtime > IDLE_CHECKOUTS_LAST:
                free.rename(free.with_name("taken"))  # as a node would claim it
                disk.remove(free.parent)
