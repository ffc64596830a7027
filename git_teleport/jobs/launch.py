"""Starting jobs: any number of them from one capture, in one environment."""

import contextlib
import os
import shlex
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from git_teleport import disk
from git_teleport.environments.base import Environment, Postponed, repository_label
from git_teleport.environments.batch import Batch, Departure
from git_teleport.errors import Failure, Refusal
from git_teleport.jobs import forge, matrix
from git_teleport.jobs import reconcile as recording
from git_teleport.jobs import supervisor as keeper
from git_teleport.jobs.order import AgentTask, Order, Withheld
from git_teleport.jobs.outcome import reservation as reserving
from git_teleport.jobs.state import Job, Ticket, jobs_home
from git_teleport.model.session import Outcome, SessionContext, Source, new_session_id, timestamp
from git_teleport.progress import Progress, silent
from git_teleport.repo.config import Config
from git_teleport.repo.refnames import is_valid_branch, short_name
from git_teleport.runner import withheld as withholding
from git_teleport.seed.capture.capture import Capture
from git_teleport.seed.create import Ladder
from git_teleport.seed.secrets import find_secrets
from git_teleport.session import titles
from git_teleport.stores.base import Store

if TYPE_CHECKING:
    from git_teleport.agents.conversation import Packed


class Request(NamedTuple):
    command: tuple[str, ...] = ()
    agent: AgentTask | None = None
    model: str | None = None
    conversation: "Packed | None" = None
    message: str | None = None
    directory: str = "."
    variables: Mapping[str, str] = {}
    # One job for each. Unlike `variables`, these are recorded, and are not masked.
    variants: Sequence[Mapping[str, str]] = ({},)
    timeout: float | None = None
    artifacts: tuple[str, ...] = ()
    branch: str | None = None
    reuse_branch: bool = False
    push: bool = False
    pull_request: str | None = None
    from_source: bool = False
    scope: str | None = None
    max_size: int | None = None
    has_includes: bool = False
    is_work_tree: bool = True  # and not a commit
    follows: str | None = None  # the job whose next turn this is
    began_on: str | None = None  # see Order
    withheld: tuple[Withheld, ...] = ()  # in the job that it follows


class Launched(NamedTuple):
    jobs: list[Job]
    uploaded_bytes: int
    warnings: list[str]


def launch(
    captured: Capture,
    request: Request,
    environment: Environment,
    store: Store,
    watching: contextlib.ExitStack | None = None,
    progress: Progress = silent,
) -> Launched:
    """`environment` has passed its `check`. The jobs count as watched until `watching` closes."""
    config = captured.checkout.config
    with (
        disk.scratch_directory(jobs_home()) as scratch,
        contextlib.ExitStack() as held,
        contextlib.ExitStack() as undoing,
    ):
        departures = _departures(captured, request, environment, store, undoing)
        batch = Batch(
            captured,
            departures,
            request.variables,
            request.conversation,
            Ladder.chosen(config, request.scope, request.max_size, widest="head"),
            request.from_source,
            store,
            scratch,
            progress,
            [],
        )
        submitted = environment.submit(batch)
        undoing.pop_all()
        for job, _, ticket, _ in departures:
            held.enter_context(job.recording())
            if watching:
                watching.enter_context(job.watched())
            with disk.locked(job.keeper_lock) as lock:
                job.issue(ticket)
                job.mark_unread()
                # One connection that is refused must not orphan this job and the rest.
                try:
                    follower = environment.follower(job, batch)
                except Failure as failure:
                    follower = Postponed(failure)
                keeper.start(job, follower, lock)
        warnings = recording.record_start(batch, submitted, marks=request.is_work_tree)
    return Launched([each.job for each in departures], submitted.uploaded_bytes, warnings)


def check_request(captured: Capture, request: Request) -> None:
    """Refuse now what could not be honoured when the job has ended."""
    branch = _named_branch(captured, request)
    if branch is not None and not is_valid_branch(f"refs/heads/{branch}"):
        raise Failure("bad_branch", f"'{branch}' cannot name a branch", hint="choose another")
    if branch and len(request.variants) > 1:
        raise Failure(
            "bad_branch", "several jobs cannot land on one branch", hint="let each have its own"
        )
    existing, head = captured.refs.get(f"refs/heads/{branch}"), captured.snapshot.head
    is_chosen = request.branch and not request.follows
    if existing and is_chosen and not (head and captured.checkout.is_ancestor(existing.oid, head)):
        raise Refusal(
            "diverged",
            f"'{branch}' has commits that the job would not start from",
            hint="name a new branch",
        )
    if request.push and not forge.source_remote(captured.checkout, captured.snapshot.branch):
        raise Failure("no_remote", "there is no remote to push to", hint="leave out --push")
    if request.push and branch and not (request.reuse_branch or branch.startswith(reserving.OURS)):
        raise Refusal(
            "push_restricted",
            f"a job may push only under '{reserving.OURS}', not to '{branch}'",
            hint=f"name it '{reserving.OURS}{branch}', or use --reuse-branch",
        )


def _filters(config: Config) -> tuple[str, ...]:
    def converts(name: str) -> bool:
        smudge = config.get(f"filter.{name}.smudge") or config.get(f"filter.{name}.process")
        return smudge not in (None, "cat")

    return tuple(filter(converts, config.subsections("filter")))


def _named_branch(captured: Capture, request: Request) -> str | None:
    if request.branch is not None or not request.reuse_branch:
        return request.branch
    if not captured.snapshot.branch:
        raise Failure(
            "no_branch", "there is no current branch to reuse", hint="name one with --branch"
        )
    return short_name(captured.snapshot.branch)


def _departures(
    captured: Capture,
    request: Request,
    environment: Environment,
    store: Store,
    undoing: contextlib.ExitStack,
) -> list[Departure]:
    check_request(captured, request)
    checkout, snapshot, config = captured.checkout, captured.snapshot, captured.checkout.config
    source = forge.source_remote(checkout, snapshot.branch)
    pull = (
        None if request.pull_request is None else forge.pull_request(request.pull_request, source)
    )
    task = request.agent.prompt if request.agent else shlex.join(request.command)
    if not store.encrypted and (secret := next(find_secrets(os.fsencode(task)), None)):
        raise Refusal(
            "secret_found",
            f"the {'prompt' if request.agent else 'command'} would be recorded with {secret.kind}",
            hint="give it to the job as a variable, with -e NAME",
        )
    name = titles.describe(config, message=request.message, prompt_or_command=task)
    named = _named_branch(captured, request)
    withheld = request.withheld or withholding.withheld_from(
        captured, has_includes=request.has_includes
    )
    departures = []
    for settings in request.variants:
        job = Job(new_session_id())
        undoing.callback(job.delete)
        variant = matrix.label(settings)
        slug = "-".join(filter(None, (name.slug, titles.slugify(" ".join(settings.values())))))
        disk.private_directory(job.path)
        order = Order(
            id=job.id,
            title=f"{name.title} ({titles.shortened(variant)})" if variant else name.title,
            repository=repository_label(checkout),
            branch=named or reserving.reserve(job, checkout.common_dir, slug, captured.refs),
            tree=withholding.without(captured.objects, snapshot.files_tree, withheld),
            command=request.command,
            agent=request.agent,
            model=request.model,
            pull_request=pull and f"{pull.owner}/{pull.repo}#{pull.number}",
            directory=request.directory,
            timeout=request.timeout,
            artifacts=request.artifacts,
            withheld=withheld,
            settings=dict(settings),
            filters=_filters(config),
            began_on=request.began_on,
            for_worker=environment.place.type == "hub",
            author_name=os.environ.get("GIT_AUTHOR_NAME") or config.get("user.name") or "",
            author_email=os.environ.get("GIT_AUTHOR_EMAIL") or config.get("user.email") or "",
        )
        job.prepare(order)
        ticket = Ticket(
            environment.place,
            str(checkout.top),
            store.location,
            timestamp(),
            session_url=store.session_url(job.id),
            may_advance=bool(named),
            reuses_branch=request.reuse_branch,
            push_to=source.name if source and request.push else None,
            follows=request.follows,
            head=snapshot.head,
            branch=snapshot.branch,
            notify_command=config.get("teleport.notifyCommand"),
        )
        sources = [Source(source.url, snapshot.head, request.reuse_branch)] if source else []
        context = SessionContext(
            sources=tuple(sources),
            outcomes=(Outcome(forge.git_info(source, order.branch)),),
            reuse_outcome_branches=request.reuse_branch,
            model=request.model,
            github_pr=pull,
        )
        departures.append(Departure(job, order, ticket, context))
    return departures
