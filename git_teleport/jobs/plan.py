"""Working a user's options out into jobs' sessions. It refuses now what would fail later."""

import os
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from git_teleport import caller
from git_teleport.environments.base import Environment
from git_teleport.environments.batch import Batch
from git_teleport.environments.hosted import checkout_key
from git_teleport.errors import Failure, Refusal
from git_teleport.jobs import forge, matrix, project, variables
from git_teleport.jobs.options import RunOptions
from git_teleport.jobs.view import view_of
from git_teleport.model.descent import Descent
from git_teleport.model.job import JobSpec, check_image_name, instructions
from git_teleport.model.sections import Transcript, metadata_of
from git_teleport.model.session import (
    Author,
    Outcome,
    Session,
    SessionContext,
    Source,
    new_session_id,
)
from git_teleport.model.status import Status
from git_teleport.model.work import Work
from git_teleport.progress import Progress, Warn
from git_teleport.repo.config import Config
from git_teleport.repo.refnames import JOB_BRANCHES, is_valid_branch, short_name
from git_teleport.runner import withheld
from git_teleport.seed.capture.capture import Capture
from git_teleport.seed.capture.selection import Selection
from git_teleport.seed.create import Ladder
from git_teleport.seed.marks import Marks
from git_teleport.seed.positions import Positions, line_of
from git_teleport.seed.secrets import find_secrets
from git_teleport.session import record, titles
from git_teleport.stores.base import Store


class Beginning(NamedTuple):
    """What jobs start from: the caller's own work, or what an earlier turn ended with."""

    captured: Capture
    context: SessionContext  # the fields that go with that work
    variants: Sequence[Mapping[str, str]]  # one job for each
    holds_wip: bool
    conversation: tuple[Transcript, Path] | None = None
    earlier_turns: tuple[str, ...] = ()  # nearest first
    options: RunOptions | None = None  # as the project file has filled them in
    repeats: Session | None = None  # the job whose input this is
    described: Sequence[JobSpec] = ()  # a schedule's jobs, which need no working out

    @property
    def is_work_tree(self) -> bool:
        return not (self.earlier_turns or self.repeats or self.described)


def beginning_at(
    captured: Capture, options: RunOptions, store: Store, scratch: Path, warn: Warn
) -> Beginning:
    checkout, here = captured.checkout, caller.directory()
    directory = os.path.relpath(here, checkout.top) if here.is_relative_to(checkout.top) else "."
    artifacts = Selection.typed_in_cwd(checkout, None, options.artifacts, ()).include
    described = project.project_of(captured, options)
    if job := project.job_meant(described, options, warn):
        options = project.with_job(options, job)
        directory, artifacts = job.directory, (*job.artifacts, *artifacts)
    context = SessionContext(
        directory=directory,
        artifacts=artifacts,
        setup=None if options.no_setup else described.setup,
        withheld=record.withheld_from(captured),
    )
    variants = matrix.variants(options.matrix, {*options.secrets, *options.variables})
    conversation = _conversation(captured, options, store, scratch) if options.agent else None
    return Beginning(
        captured, context, variants, captured.snapshot.has_wip, conversation, (), options
    )


def plan(
    beginning: Beginning,
    options: RunOptions,
    environment: Environment,
    store: Store,
    scratch: Path,
    progress: Progress,
    warn: Warn,
) -> Batch:
    options = beginning.options or options
    captured, turns = beginning.captured, beginning.earlier_turns
    config, marks = captured.checkout.config, Marks(captured.checkout)
    ladder = Ladder.chosen(config, options.scope, options.max_size, widest="head")
    if beginning.described:
        key = checkout_key(captured.checkout)  # which changes with the machine's name, or a move
        fired = [s.with_context(s.context._replace(checkout_key=key)) for s in beginning.described]
        given = (options.secrets, None, ladder, options.source)
        return Batch(captured, fired, *given, None, store, scratch, progress, warn)
    variables.check(options.secrets, options.variables)
    named = _named_branch(beginning, options)
    template = _with_task(
        JobSpec(Session("", "", "", session_context=beginning.context)), options, config
    )
    context = _with_surroundings(template.context, beginning, options, is_named=bool(named))
    context = _with_container(context, options, environment)
    view, repeated = view_of(captured, warn), beginning.repeats
    if repeated:  # its refs and annexed files went only to where it ran
        own = {key: getattr(view, key) for key in ("ref_file_ids", "symbolic_refs", "annexed")}
        view = repeated.session_context.view._replace(**own, live_paths=view.live_paths)
    context = context._replace(view=view)
    task = template.prompt or shlex.join(context.command)
    if not store.encrypted:
        _refuse_recorded_secrets(task, beginning, options)
    name = titles.describe(config, message=options.message, prompt_or_command=task)
    parent = next(iter(marks.among(turns)), None) if turns else marks.latest()
    work = Work(
        head=captured.snapshot.head,
        ancestors=tuple(dict.fromkeys([*turns, *record.ancestors_after(parent)])),
        tree=withheld.without(captured.objects, captured.snapshot.files_tree, context.withheld),
    )
    position = Positions(captured.checkout).get(line := line_of(captured.snapshot.working_branch))
    descent = Descent(line, position.version if position and not position.is_parked else {})
    if repeated:  # the checkout has moved on, and this does not descend from what it holds now
        parent, descent = None, repeated.section(Descent) or Descent(line, {})
        work = work._replace(ancestors=repeated.work.ancestors, counts=repeated.work.counts)
    transcript, conversation = beginning.conversation or (None, None)
    placement = None if environment.abilities.queues_in_store else environment.placement
    placement = placement and placement._replace(
        options=tuple(map(str, options.settings)), has_page=store.has_pages
    )
    is_queued = environment.abilities.has_queue or options.after
    remote = forge.source_remote(captured.checkout, captured.snapshot.branch)
    specs = []
    for variant in beginning.variants:
        label = titles.shortened(matrix.label(variant))
        slug = "-".join(filter(None, (name.slug, titles.slugify(" ".join(variant.values())))))
        outcome = Outcome(forge.git_info(remote, named or f"{JOB_BRANCHES}{slug}"))
        session = Session(
            id=new_session_id(),
            title=f"{name.title} ({label})" if label else name.title,
            created_at=record.time_after(parent.time if parent else ""),
            kind="job",
            status=Status.QUEUED if is_queued else Status.RUNNING,
            parent_id=next(iter(work.ancestors), None),
            environment_id=environment.name,
            session_context=context._replace(
                matrix=dict(variant), outcomes=() if options.no_branch else (outcome,)
            ),
            metadata=metadata_of(work, descent, transcript, placement),
            requires=_requirements(context),
        )
        specs.append(JobSpec(session, template.events))
        specs[-1].check(has_seed=True)
    sending = (options.secrets, conversation, ladder, options.source)
    return Batch(captured, specs, *sending, parent, store, scratch, progress, warn)


def _requirements(context: SessionContext) -> tuple[str, ...]:
    used = {
        "after": context.after,
        "fresh": context.fresh,
        "grace": context.grace is not None,
        "image": context.image,
        "setup": context.setup,
        "terminal": context.terminal,
        "view": context.view.changes_result,
    }
    return tuple(name for name in used if used[name])


def _with_task(spec: JobSpec, options: RunOptions, config: Config) -> JobSpec:
    context = spec.context._replace(
        command=tuple(options.command),
        model=options.model,
        allowed_tools=tuple(options.allowed_tools),
        timeout=options.timeout,
        grace=options.grace,
        fresh=options.fresh,
        after=options.after,
        write_only_names=tuple(sorted(options.secrets)),
        takes_input=options.takes_input,
        terminal=options.terminal,
        variables=dict(options.variables),
    )
    if not options.agent:
        return spec.with_context(context)
    from git_teleport.agents.choose import configured_agent, configured_mode

    agent, prompt = configured_agent(config, options.agent), options.prompt or ""
    mode = agent.job_mode(options.permission_mode or configured_mode(config, agent.name))
    agent.command(prompt, model=context.model, mode=mode, tools=context.allowed_tools)
    context = context._replace(agent=agent.name, agent_command=agent.template)
    return spec.with_context(context)._replace(events=instructions(prompt, mode))


def _with_container(
    context: SessionContext, options: RunOptions, environment: Environment
) -> SessionContext:
    """A job that repeats or continues another is contained as that one was."""
    usual = context.image or environment.definition.get("image")
    no_network = options.no_network or context.no_network
    if image := (usual if options.image is None else options.image):
        check_image_name(image)
    elif no_network:
        hint = "name an image with 'git teleport run --image IMAGE'"
        raise Failure("usage", "only a job in a container can be kept off the network", hint=hint)
    return context._replace(image=image or None, no_network=no_network)


def _with_surroundings(
    context: SessionContext, beginning: Beginning, options: RunOptions, *, is_named: bool
) -> SessionContext:
    checkout, snapshot = beginning.captured.checkout, beginning.captured.snapshot
    config, environ = checkout.config, caller.environ()
    remote = forge.source_remote(checkout, snapshot.branch)
    is_unrestricted = options.reuse_branch and not beginning.holds_wip

    def converts(name: str) -> bool:
        smudge = config.get(f"filter.{name}.smudge") or config.get(f"filter.{name}.process")
        return name != "annex" and smudge not in (None, "cat")

    return context._replace(
        sources=(Source(remote.url, snapshot.head, is_unrestricted),) if remote else (),
        github_pr=context.github_pr
        if options.pr is None
        else forge.pull_request(options.pr, remote),
        checkout_key=checkout_key(checkout),
        required_filters=tuple(filter(converts, config.subsections("filter"))),
        reuse_outcome_branches=is_named,
        author=Author(
            environ.get("GIT_AUTHOR_NAME") or config.get("user.name") or "",
            environ.get("GIT_AUTHOR_EMAIL") or config.get("user.email") or "",
        ),
    )


def _named_branch(beginning: Beginning, options: RunOptions) -> str | None:
    """The outcome's branch, unless we are to make a name up."""
    captured, branch = beginning.captured, options.branch
    checkout, snapshot = captured.checkout, captured.snapshot
    if branch is None and options.reuse_branch:
        if not snapshot.branch:
            hint = "name one with --branch"
            raise Failure("no_branch", "there is no current branch to reuse", hint=hint)
        branch = short_name(snapshot.branch)
    if branch is not None and not is_valid_branch(f"refs/heads/{branch}"):
        raise Failure("bad_branch", f"'{branch}' cannot name a branch", hint="choose another")
    if branch and len(beginning.variants) > 1:
        hint = "let each have its own"
        raise Failure("bad_branch", "several jobs cannot land on one branch", hint=hint)
    existing, head = captured.refs.get(f"refs/heads/{branch}"), snapshot.head
    is_chosen = options.branch and not beginning.earlier_turns
    if existing and is_chosen and not (head and checkout.is_ancestor(existing.oid, head)):
        message = f"'{branch}' has commits that the job would not start from"
        raise Refusal("diverged", message, hint="name a new branch")
    if options.push and not forge.source_remote(checkout, snapshot.branch):
        raise Failure("no_remote", "there is no remote to push to", hint="leave out --push")
    is_ours = not branch or branch.startswith(JOB_BRANCHES)
    if options.push and not (is_ours or options.reuse_branch):
        raise Refusal(
            "push_restricted",
            f"a job may push only under '{JOB_BRANCHES}', not to '{branch}'",
            hint=f"name it '{JOB_BRANCHES}{branch}', or use --reuse-branch",
        )
    return branch


def _refuse_recorded_secrets(task: str, beginning: Beginning, options: RunOptions) -> None:
    plain = [options.variables, *beginning.variants]
    texts = {
        "the prompt" if options.agent else "the command": task,
        "the setup command": shlex.join(setup.command)
        if (setup := beginning.context.setup)
        else "",
        "a variable": "\n".join(map(matrix.label, plain)),
    }
    for what, text in texts.items():
        if secret := next(find_secrets(os.fsencode(text)), None):
            raise Refusal(
                "secret_found",
                f"{what} would be recorded with {secret.kind}",
                hint="make it a write-only variable, as in 'git teleport run -e NAME'",
            )


def _conversation(
    captured: Capture, options: RunOptions, store: Store, scratch: Path
) -> tuple[Transcript, Path] | None:
    from git_teleport.agents import conversation
    from git_teleport.agents.choose import configured_agent

    checkout = captured.checkout
    agent = configured_agent(checkout.config, options.agent or "")
    which = (
        agent.name if options.transcript == "auto" and not agent.template else options.transcript
    )
    if not (found := conversation.wanted(checkout.config, which, checkout.top)):
        return None
    if agent.template or found.agent.name != agent.name:
        if not which:
            return None
        raise Failure(
            "wrong_agent",
            f"{agent.name} cannot continue a conversation of {found.agent.title}",
            hint=f"use 'git teleport run --agent {found.agent.name}'; or leave out --transcript",
        )
    path = scratch / "conversation"
    packed = conversation.pack(found, path, encrypted=store.encrypted, redact=options.redact)
    return packed.section(""), path
