"""Working the options of `run` out into a schedule. The project file is read now, and not again."""

import contextlib
import os
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from git_teleport import caller, disk
from git_teleport.environments.base import with_fix
from git_teleport.environments.definition import Definition
from git_teleport.environments.kinds import open_environment
from git_teleport.errors import Failure
from git_teleport.jobs import forge
from git_teleport.jobs.options import UNSCHEDULED, RunOptions
from git_teleport.jobs.plan import beginning_at, plan
from git_teleport.jobs.schedules import fired_jobs, rules
from git_teleport.jobs.source_commit import offered_commit
from git_teleport.model.job import JobSpec
from git_teleport.model.schedule import JobDescription, Schedule
from git_teleport.model.sections import Placement, metadata_of
from git_teleport.model.session import Source
from git_teleport.model.work import Work
from git_teleport.progress import Warn, silent
from git_teleport.repo import identity
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.git import GitFailed
from git_teleport.repo.refnames import short_name
from git_teleport.repo.remotes import remotes_of
from git_teleport.runner.folder import jobs_home
from git_teleport.seed.capture.capture import Capture, capture_commit
from git_teleport.session import record
from git_teleport.session.lines.survey import survey
from git_teleport.stores.base import Store
from git_teleport.text import printable

_LASTING_PROBLEMS = ("encrypted", "unknown_environment")


def described(
    wanted: Schedule, options: RunOptions, place: Definition, store: Store, warn: Warn
) -> Schedule:
    """`wanted` lacks its jobs."""
    _check(options, wanted.line)
    checkout = Checkout.current()
    if not (head := checkout.resolve("HEAD")):
        raise Failure("bad_revision", "this branch has no commit yet", hint="commit something")
    source = _source(checkout, options.revision, wanted.line)
    captured = capture_commit(checkout, head, checkout.current_branch(), submodules=False)
    options = options._replace(message=options.message or wanted.name, revision=None)
    options = options._replace(transcript="none") if options.agent else options
    with (
        disk.scratch_directory(jobs_home()) as scratch,
        contextlib.closing(open_environment(place)) as environment,
    ):
        beginning = beginning_at(captured, options, store, scratch, warn)
        specs = plan(beginning, options, environment, store, scratch, silent, warn).specs
        keys = tuple(record.keys_of(captured))
        work = _work(captured, wanted.line or (source and source.revision))
        jobs = tuple(_description(spec, source, keys, work, pushes=options.push) for spec in specs)
        schedule = rules.begun(wanted._replace(jobs=jobs), datetime.now(UTC))
        for problem in environment.check():
            if problem.code in _LASTING_PROBLEMS:
                raise problem
            warn(f"it could not run now: {with_fix(problem)}")
    for doubt in _doubts(checkout, store, source, wanted.line):
        warn(doubt)
    return schedule


def own_zone() -> str:
    """By its name, since an offset would not follow the seasons."""
    named = caller.environ().get("TZ", "").removeprefix(":")
    if named and not named.startswith("/"):
        return named
    path = named or "/etc/localtime"
    # The first link has the name that the user chose, and may lead on to an alias.
    target = os.readlink(path) if os.path.islink(path) else path
    if found := re.search(r"/zoneinfo[^/]*/(?:posix/)?(.+)", f"{target}\n{os.path.realpath(path)}"):
        return found[1]
    if not os.path.exists(path):
        return "UTC"
    with contextlib.suppress(OSError, ValueError):
        return Path("/etc/timezone").read_text().strip()
    hint = "name it, as in --tz Europe/Berlin"
    raise Failure("bad_timezone", "this machine's time zone has no name", hint=hint)


def _check(options: RunOptions, line: str | None) -> None:
    unset = RunOptions()
    for name in UNSCHEDULED:
        if (given := getattr(options, name)) != getattr(unset, name) and given != []:
            raise Failure("usage", f"a schedule's job cannot have '{name}'", hint="leave it out")
    if line is not None and options.revision is not None:
        raise Failure("usage", "--line cannot go with --revision", hint="leave one out")
    options.check()


def _source(checkout: Checkout, revision: str | None, line: str | None) -> Source | None:
    """`revision` is a name on the remote, which it may name as git does: upstream/main."""
    for remote in remotes_of(checkout):
        if revision and revision.startswith(prefix := f"{remote.name}/"):
            return Source(remote.url, revision.removeprefix(prefix))
    if usual := forge.source_remote(checkout, line or revision):
        return Source(usual.url, revision)
    if line is None:
        hint = "add one; or run on your sent work with --line BRANCH"
        raise Failure("no_remote", "there is no remote to take a branch from", hint=hint)
    return None


def _work(captured: Capture, branch: str | None) -> Work:
    """What a listing shows of a job whose input only its worker knows."""
    checkout, default = captured.checkout, captured.default_branch()
    branch = branch or (default and short_name(default.branch))
    name = identity.repository_name(checkout, remotes_of(checkout))
    return Work(branch and printable(branch), repository_name=printable(name))


def _description(
    spec: JobSpec, source: Source | None, keys: tuple[str, ...], work: Work, *, pushes: bool
) -> JobDescription:
    session = spec.session
    context = spec.context._replace(
        sources=(source,) if source else (),
        view=spec.context.view._replace(symbolic_refs={}),
        reuse_outcome_branches=False,
        push_outcome=pushes,
    )
    metadata = metadata_of(work, session.section(Placement))
    name = session.environment_id or ""
    return JobDescription(
        name, session.title, context, spec.events, keys, metadata, session.requires
    )


def _doubts(
    checkout: Checkout, store: Store, source: Source | None, line: str | None
) -> Iterator[str]:
    """A misspelt branch is best heard of now."""
    try:
        if line is not None:
            sighting = survey(store, checkout)
            yield from fired_jobs.newest_work(line, sighting.tips, sighting.closed)[1]
        elif source:
            offered_commit(checkout, source)
    except fired_jobs.NothingToRun as failure:
        yield f"{failure.message}; {failure.hint}"
    except GitFailed as failure:
        yield f"the remote could not be asked for its branches: {'; '.join(failure.details[:1])}"
