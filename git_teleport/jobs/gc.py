"""`gc` and `rm`: deleting sessions, and what jobs leave on this machine."""

import contextlib
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from git_teleport import disk
from git_teleport.errors import Failure, NotFound
from git_teleport.jobs import follow
from git_teleport.jobs.adopt import adopt
from git_teleport.jobs.outcome.apply import is_applied
from git_teleport.jobs.state import JobState, all_jobs
from git_teleport.model.session import FILE_ID, SESSION_ID, Collected, Session
from git_teleport.model.status import UNFINISHED
from git_teleport.progress import Warn
from git_teleport.repo.checkout import Checkout
from git_teleport.runner.folder import jobs_home
from git_teleport.session import retention
from git_teleport.session.find import naming_unreadable
from git_teleport.session.lines.survey import survey
from git_teleport.session.surroundings import Surroundings

IDLE_CHECKOUTS_LAST = 30 * 86400
_OR_FORCE = ", or add --force"


class Spared(NamedTuple):
    """Something old enough to go, which may be the only copy."""

    name: str  # a session's id, or a directory
    reason: str


class GcReceipt(NamedTuple):
    deleted: list[str]
    titles: list[str]  # of the deleted
    kept: list[Spared]
    files: int
    freed_bytes: int


def collect(
    here: Surroundings,
    older_than: float | None,
    warn: Warn,
    *,
    everywhere: bool,
    force: bool,
    dry_run: bool,
) -> GcReceipt:
    checkout, config, store = here
    follow.settle(store.location, warn)
    if older_than is None:
        older_than = retention.configured_age(config, everywhere=everywhere)
    scope = None if everywhere else checkout
    with naming_unreadable(store, warn):
        old, tips, open_tips = retention.prunable(
            store, checkout, older_than, everywhere=everywhere
        )
    kept = [
        Spared(each.id, f"it is current; delete it with 'git teleport rm {each.id}'")
        for each in open_tips
    ]
    kept += () if force else _only_copies(old, checkout)
    gone = [each for each in old if each.id not in {spared.name for spared in kept}]
    if not dry_run:
        retention.delete(store, ids := [each.id for each in gone], tips)
        if checkout:
            retention.forget_copies(checkout, ids, keeps_bases=True)
        for session in (each for each in gone if each.kind == "job"):
            JobState(session.id).delete()
        _delete_job_folders(scope, older_than, force=force)
    kept += _delete_idle_checkouts(force=force, dry_run=dry_run)
    freed = Collected() if dry_run else store.collect()
    return GcReceipt([each.id for each in gone], [each.title for each in gone], kept, *freed)


def remove(
    here: Surroundings, names: Iterable[str], warn: Warn, *, force: bool, dry_run: bool
) -> list[str]:
    """Sessions, lines or uploaded files. None is deleted unless all can be. Returns whole ids."""
    checkout, _, store = here
    follow.settle(store.location, warn)
    ids = list(dict.fromkeys(each for name in names for each in _ids_of(here, name, force)))
    if dry_run:
        return ids
    sessions = [name for name in ids if not FILE_ID.fullmatch(name)]
    for job in (JobState(name) for name in sessions if force):
        try:
            _stop(job, here)
        except Failure as failure:
            warn(f"job {job.id} could not be stopped, and may go on: {failure.message}")
    jobs = [job for job in map(JobState, sessions) if job.exists]
    for name in filter(FILE_ID.fullmatch, ids):
        store.delete_file(name)
    tips = survey(store, checkout).tips if len(sessions) > len(jobs) else []
    retention.delete(store, sessions, tips)
    if checkout:
        retention.forget_copies(checkout, sessions, keeps_bases=False)
    for job in jobs:
        job.delete()
    return ids


def _stop(job: JobState, here: Surroundings) -> None:
    """Whichever machine started it. Afterwards nothing would say that it runs."""
    if not job.exists:
        try:
            session = here.store.session(job.id)
        except Failure:  # a damaged record does not say where it runs
            return
        if session.status not in UNFINISHED or session.is_shared:
            return
        adopt(here, session)
    if not job.has_ended:
        job.cancel()
        follow.Follower(job).wait(15 + (job.spec().context.grace or 0))


def _ids_of(here: Surroundings, name: str, force: bool) -> list[str]:
    try:
        is_file = FILE_ID.fullmatch(name)
        return [name] if is_file else retention.named(here.store, here.checkout, name, force=force)
    except NotFound:  # a job that only this machine knows
        job = JobState(name)
        if SESSION_ID.fullmatch(name) and job.exists and (force or job.has_ended):
            return [name]
        raise


def _only_copies(sessions: Iterable[Session], checkout: Checkout | None) -> Iterator[Spared]:
    for session in sessions:
        job, result = JobState(session.id), session.result
        if result and result.may_be_completed and not (job.exists and job.is_settled):
            yield Spared(session.id, f"wait for its worker to return with what it left{_OR_FORCE}")
            continue
        if job.exists:
            is_needed = _is_needed(job)
        elif result and result.has_changes:  # and whether its own machine has them is not known
            is_needed = not (
                checkout and result.fits_on_branch and _has(checkout, result.tip or "")
            )
        else:
            is_needed = False
        if is_needed:
            lands = session.session_context.outcomes and (not result or result.fits_on_branch)
            pull = f"git teleport pull {'' if lands else '--apply '}{session.id}"
            yield Spared(session.id, f"take its result with '{pull}'{_OR_FORCE}")


def _has(checkout: Checkout, commit: str) -> bool:
    listing = ("for-each-ref", "--count=1", f"--contains={commit}")
    return bool(checkout.resolve(commit) and checkout.git.run(*listing))


def _is_needed(job: JobState) -> bool:
    """Its result is unread, or is on no branch and in no work tree."""
    try:
        if job.is_unread or not (job.has_ended and job.is_settled):
            return True
        result, taken = job.ending(), job.taken()
        is_on_branch = taken.branch and result.fits_on_branch
        trees = (Checkout.rooted_at(Path(top)) for top in taken.applied)
        is_in_tree = (tree and is_applied(job, tree) for tree in trees)
        return result.has_changes and not (is_on_branch or any(is_in_tree))
    except Failure:
        return True


def _delete_job_folders(scope: Checkout | None, older_than: float | None, *, force: bool) -> None:
    """Also of jobs whose sessions were deleted elsewhere, or were never stored."""
    for job in [] if older_than is None else all_jobs():
        with contextlib.suppress(Failure, OSError):
            is_old = job.ended_ago >= (older_than or 0)
            if is_old and _is_within(job, scope) and (force or not _is_needed(job)):
                job.delete()
    for scratch in jobs_home().glob(f"{disk.TEMPORARY_PREFIX}*"):
        if disk.is_abandoned(scratch):
            disk.remove(scratch)


def _is_within(job: JobState, scope: Checkout | None) -> bool:
    launch = job.launch()
    is_here = scope and Path(launch.git_dir or "/").is_relative_to(scope.common_dir)
    return not scope or bool(is_here) or launch.checkout == str(scope.top)


def _delete_idle_checkouts(*, force: bool, dry_run: bool) -> Iterator[Spared]:
    home = disk.cache_home() / "checkouts"
    for idle in [*home.glob("*/*/idle"), *home.glob("user-*/*/*/idle")]:
        root = idle.parent
        with contextlib.suppress(OSError, Failure), disk.locked(root / "lock", wait=False):
            if time.time() - idle.stat().st_mtime <= IDLE_CHECKOUTS_LAST:
                continue
            listing = ("ls-files", "-o", "--directory", "--no-empty-directory")
            # With a shell's changes. If that was in a container, git may not be safe there.
            is_busy = (root / "busy").exists()
            if not force and (is_busy or Checkout.at(root / "checkout").git.run(*listing)):
                reason = f"it is idle, but holds files that jobs made; move them{_OR_FORCE}"
                yield Spared(str(root / "checkout"), reason)
            elif not dry_run:
                if root.name.startswith("slurm-"):
                    (root / "free").rename(root / "taken")  # as a node would claim it
                for path in root.iterdir():
                    if path.name != "lock":
                        disk.remove(path)
