"""The sessions that a firing makes from a schedule's descriptions, and the work that they get."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from git_teleport.errors import Failure
from git_teleport.model.descent import Descent
from git_teleport.model.job import JobSpec
from git_teleport.model.result import Result
from git_teleport.model.schedule import Schedule
from git_teleport.model.sections import Scheduled, metadata_of
from git_teleport.model.session import Session, SessionContext, new_session_id, timestamp
from git_teleport.repo.refnames import is_valid_branch
from git_teleport.session.lines.tips import Tip, descent_of
from git_teleport.text import printable

MOST_JOBS = 100


class NothingToRun(Failure):
    """No fault, and new work may end it."""


def check(schedule: Schedule) -> None:
    if faults := [*dict.fromkeys(_faults(schedule))]:
        message = f"the schedule cannot fire: {'; '.join(faults)}"
        raise Failure("bad_job", message, hint="see 'man git-teleport-schedule'")
    for job in schedule.jobs:
        job.as_job(new_session_id(), timestamp()).check(has_seed=schedule.line is not None)


def jobs_of(schedule: Schedule, now: datetime) -> list[JobSpec]:
    """Each has a branch of its own: the one that it names, and its id."""
    specs = []
    for job in schedule.jobs:
        spec = job._replace(title=job.title or schedule.name).as_job(
            new_session_id(), timestamp(now)
        )
        if job.session_context.outcomes and not job.session_context.reuse_outcome_branches:
            names = (f"{name}-{spec.id}" for name in spec.context.outcomes[0].git_info.branches)
            spec = spec.with_context(spec.context.landing_on(*names))
        specs.append(spec._replace(session=spec.session.with_sections(Scheduled(schedule.name))))
    return specs


def record_of(name: str, job: Session, what: str, result: Result, now: datetime) -> Session:
    """What has to be said when no job ran. It is a job's record, and so is heard like one."""
    return Session(
        new_session_id(),
        f"Schedule {name} {what}",
        timestamp(now),
        "job",
        str(result.status),
        environment_id=job.environment_id,
        session_context=SessionContext(job.session_context.sources),
        repository_keys=job.repository_keys,
        metadata=metadata_of(result, job.work, Scheduled(name, is_notice=True)),
    )


def newest_work(
    branch: str, tips: Sequence[Tip], closed: Sequence[str] = ()
) -> tuple[Tip, list[str]]:
    """With what there is to say of it. `tips` are a repository's, newest first.

    Work that has been merged since is `closed`. A clean checkout was sent for its own sake.
    """
    own = [tip for tip in tips if tip.line == f"refs/heads/{branch}"]
    work = [tip for tip in own if not tip.ends_line and (tip.is_empty or tip.id not in closed)]
    if not work:
        state = "is closed" if own else "has no sent work"
        hint = "it runs again once work on that branch is sent"
        raise NothingToRun("no_work", f"the line '{printable(branch)}' {state}", hint=hint)
    others = ", ".join(f"{tip.id} from {tip.host}" for tip in work[1:6])
    return work[0], [f"the line has diverged, and this ran without {others}"] if others else []


def on_work(spec: JobSpec, sent: Session, remarks: Sequence[str]) -> JobSpec:
    """The job descends from `sent`, so that its result merges as that of `run` does."""
    descent, context, notes = descent_of(sent), spec.context, (*remarks,)
    # With no `checkout_id`, no worker waits for a laptop to send it history.
    ancestors = (sent.id, *sent.work.ancestors[:4])
    work = sent.work._replace(ancestors=ancestors, checkout_id="", automatic=False)
    if context.outcomes and descent.has_wip and work.withheld is None:
        context = context._replace(outcomes=(), push_outcome=False)
        notes += (
            f"it has no branch, since {sent.id} does not say which of its files are private; "
            "take its changes with 'pull --apply', and send the work again with 'send --force'",
        )
    sources = context.sources or sent.session_context.sources[:1]
    context = context._replace(
        sources=tuple(source._replace(revision=work.head) for source in sources),
        withheld=work.withheld or (),
    )
    scheduled = spec.session.scheduled
    session = spec.session._replace(parent_id=sent.id, session_context=context).with_sections(
        work, Descent(descent.line, descent.version), scheduled and scheduled._replace(notes=notes)
    )
    return spec._replace(session=session)


def _faults(schedule: Schedule) -> Iterator[str]:
    if not 0 < len(schedule.jobs) <= MOST_JOBS:
        yield f"it must have 1 to {MOST_JOBS} 'jobs'"
    if schedule.line is not None and not is_valid_branch(f"refs/heads/{schedule.line}"):
        yield "its 'line' is not a name that git accepts for a branch"
    for job in schedule.jobs:
        context = job.session_context
        if context.seed_bundle_file_id or context.base_file_ids or context.view.file_ids:
            yield "a job names files, but its input is a source or a 'line'"
        if context.takes_input or context.terminal or context.after:
            yield "a job takes input, has a terminal or runs 'after' another"
        if schedule.line is not None and not (job.repository_keys or context.sources):
            yield "its 'line' needs 'sources' or 'repository_keys', to name the repository"
