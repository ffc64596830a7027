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
from git_teleport.session.find import keys_to_search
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
        if job.scheduled and job.scheduled.schedule == name and job.is_for_workers
        if not (job.is_shared or job.id in old or JobState(job.id).exists)
    ]
    keys = set(keys_to_search(here.checkout) if here.checkout else ())

    def place_of(job: Session) -> Surroundings:
        return here._replace(checkout=None) if keys.isdisjoint(job.listing_keys) else here

    times = list(dict.fromkeys(job.created_at for job in fired))[:_MOST_TOLD]
    latest = (job for job in reversed(fired) if job.created_at in times)
    adopted = [adopt(place_of(job), job, is_news=True) for job in latest]
    catch_up(job for job in adopted if job.spec().session.result)
    if not (earlier := [job for job in fired if job.created_at not in times]):
        return
    what = f"has {counted(len(earlier), 'earlier result')}"
    record = fired_jobs.record_of(name, earlier[0], what, _summed_up(earlier), datetime.now(UTC))
    checkout = place_of(earlier[0]).checkout
    top, git_dir = (checkout.top, checkout.git_dir) if checkout else ("/", "")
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
