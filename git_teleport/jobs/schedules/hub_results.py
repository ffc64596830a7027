"""Taking on what a hub's schedule has fired, however long this machine has been away."""

import itertools
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import ExitStack
from datetime import UTC, datetime

from git_teleport.jobs.adopt import adopt
from git_teleport.jobs.follow import catch_up
from git_teleport.jobs.schedules import fired_jobs, notices
from git_teleport.jobs.state import JobState
from git_teleport.model.result import Result
from git_teleport.model.search import Search
from git_teleport.model.session import Session
from git_teleport.model.status import ENDINGS, UNFINISHED, Status
from git_teleport.session.surroundings import Surroundings
from git_teleport.units import counted

_MOST_TOLD = 20  # firings at one look
_MOST_NAMED = 10


def bring(
    name: str, since: datetime, old: Collection[str], here: Surroundings, afterwards: ExitStack
) -> None:
    """The latest firings notify one by one, and any earlier ones together, `afterwards`.

    The sessions are asked, since the schedule's history is short, and goes when the schedule does.
    """
    jobs = here.store.search(None, Search(states=(*UNFINISHED, *ENDINGS)))
    fired = [
        job
        for job in itertools.takewhile(lambda each: each.created >= since, jobs)
        if job.scheduled and job.scheduled.schedule == name and not job.is_shared
        if job.id not in old and not JobState(job.id).exists
    ]
    latest = list(dict.fromkeys(job.created_at for job in fired))[:_MOST_TOLD]
    adopted = [adopt(here, job, is_news=True) for job in fired[::-1] if job.created_at in latest]
    catch_up(job for job in adopted if job.spec().session.result)
    if not (earlier := fired[len(adopted) :]):
        return
    what = f"has {counted(len(earlier), 'earlier result')}"
    record = fired_jobs.record_of(name, earlier[0], what, _summed_up(earlier), datetime.now(UTC))
    top, git_dir = (here.checkout.top, here.checkout.git_dir) if here.checkout else ("/", "")
    afterwards.callback(notices.announce, notices.leave(record, str(top), str(git_dir)))


def _summed_up(jobs: Sequence[Session]) -> Result:
    counts = Counter(job.status.replace("_", " ") for job in jobs)
    failed = [job.id for job in jobs if job.status in (Status.FAILED, Status.TIMED_OUT)]
    changed = [job.id for job in jobs if job.result and job.result.has_changes]
    notes = (
        f"{kind}: {', '.join(ids[:_MOST_NAMED])}{' and more' * (len(ids) > _MOST_NAMED)}"
        for kind, ids in (("failed", failed), ("with changes", changed))
        if ids
    )
    return Result(
        Status.FAILED if failed else Status.COMPLETED,
        summary=", ".join(f"{count} {status}" for status, count in counts.items()),
        notes=(*notes, "see them with 'git teleport list --all'"),
    )
