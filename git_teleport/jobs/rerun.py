"""Repeating a job: a new one, with the same input and the same description."""

import contextlib
from pathlib import Path

from git_teleport import disk
from git_teleport.environments import choose
from git_teleport.environments.definition import Assignment, Definition
from git_teleport.environments.kinds import KINDS, kind_named
from git_teleport.errors import Failure, Refusal
from git_teleport.jobs import matrix
from git_teleport.jobs.job_input import input_of
from git_teleport.jobs.launch import Launched, Launcher
from git_teleport.jobs.options import RunOptions
from git_teleport.jobs.plan import Beginning
from git_teleport.jobs.state import JobState, known_job
from git_teleport.model.job import JobSpec, opening_events
from git_teleport.model.sections import Placement, Transcript
from git_teleport.model.session import Session
from git_teleport.repo.checkout import Checkout
from git_teleport.session import titles
from git_teleport.stores.base import Store
from git_teleport.stores.choose import chosen_location, open_store


def rerun(name: str, given: RunOptions, launcher: Launcher, store_option: str | None) -> Launched:
    """What is `given` overrides what the job had."""
    checkout = Checkout.current()
    launch = job.launch() if (job := known_job(name)) else None
    if launch and not store_option:
        store = open_store(launch.store, checkout.config, encrypt=launch.is_encrypted)
    else:
        store = open_store(store_option, checkout.config)
    spec = _spec_of(name, job, store)
    spec.session.check_not_a_notice()
    options = _options(spec, given)
    location = chosen_location(store.location, checkout.config)
    definition = _definition(spec.session, given.env, checkout, location)
    options = options._replace(settings=[*_settings(spec, job, definition), *given.settings])
    if options.image is None:
        options = options._replace(image=_image_there(spec, job, definition, checkout))
    options.check()
    with contextlib.ExitStack() as stack:

        def prepare(scratch: Path) -> tuple[Store, Beginning]:
            captured = input_of(spec.session, store, checkout, stack)
            context = spec.context._replace(
                seed_bundle_file_id=None, base_file_ids=(), push_outcome=False, starts_on=None
            )
            variant = {k: v for k, v in context.matrix.items() if k not in _names_set(given)}
            talk = _conversation(spec, store, scratch) if spec.is_for_agent else None
            return store, Beginning(captured, context, [variant], True, talk, repeats=spec.session)

        definition = choose.with_assignments(definition, options.settings)
        return launcher.launch(checkout, definition, options, prepare)


def _spec_of(name: str, job: JobState | None, store: Store) -> JobSpec:
    if job and (job.work_seed.exists() or job.spec().session.is_notice):  # the store may lack it
        return job.spec()
    session = store.session(job.id if job else name)
    session.check_supported()
    if session.kind != "job":
        hint = f"continue it with 'git teleport resume {session.id}'"
        raise Failure("not_a_job", f"session {session.id} is not a job", hint=hint)
    if session.is_shared:
        hint = f"read it with 'git teleport show {session.id}', then resume it and run it yourself"
        raise Refusal("not_yours", f"job {session.id} is another user's", hint=hint)
    said = () if session.session_context.command else store.events(session.id)
    return JobSpec.of(session, opening_events(said))


def _options(spec: JobSpec, given: RunOptions) -> RunOptions:
    session, context = spec.session, spec.context
    spec.require_variables(_names_set(given), f"git teleport rerun {spec.id}")
    label = f" ({titles.shortened(matrix.label(context.matrix))})"
    agent = context.agent or (session.result and session.result.agent)
    return given._replace(
        command=context.command,
        message=session.title.removesuffix(label) or None,
        timeout=given.timeout or context.timeout,
        grace=context.grace if given.grace is None else given.grace,
        fresh=given.fresh or context.fresh,
        after=given.after or context.after,
        input=context.takes_input,
        terminal=context.terminal,
        variables={k: v for k, v in context.variables.items() if k not in _names_set(given)}
        | dict(given.variables),
        agent=agent if spec.is_for_agent else None,
        prompt=spec.prompt if spec.is_for_agent else None,
        model=context.model,
        permission_mode=spec.permission_mode,
        allowed_tools=context.allowed_tools,
        scope=given.scope or ("squashed" if session.work.scope == "squashed" else None),
        no_branch=not spec.branch,
    )


def _names_set(given: RunOptions) -> set[str]:
    return {*given.secrets, *given.variables}


def _definition(session: Session, env: str | None, checkout: Checkout, store: str) -> Definition:
    """A record never chooses a host: it can only name one of this machine's environments."""
    name, placement = session.environment_id or "", session.section(Placement)
    if not env and placement and placement.kind != choose.LOCAL.kind:
        if way := choose.reaching(name, placement, checkout.config):
            return way
        raise Failure(
            "unknown_environment",
            f"job {session.id} ran in '{name}', which this machine does not have",
            hint="add it with 'git teleport env add'; or name another with --env",
        )
    return choose.named(env or name, checkout.config, store)


def _settings(spec: JobSpec, job: JobState | None, definition: Definition) -> list[Assignment]:
    """Those that the job was given, where they still mean something."""
    settings = kind_named(definition.kind).settings if definition.kind in KINDS else ()
    own = [*map(Assignment.parse, (spec.session.section(Placement) or Placement()).options)]
    if job and not own and (ending := job.result()) and not ending.course:  # as 0.2.0 kept them
        own = list(job.launch().environment.assignments)
    return [each for each in own if any(each.name == s.name and s.is_per_job for s in settings)]


def _image_there(
    spec: JobSpec, job: JobState | None, definition: Definition, checkout: Checkout
) -> str | None:
    """One environment's image gives way to another's. It never gives way to none."""
    name = spec.session.environment_id
    known = [job.launch().environment] if job else choose.configured(checkout.config)
    images = [each.get("image") for each in known if each.name == name]
    is_moved = definition.name != name and spec.context.image in images
    return definition.get("image") if is_moved else None


def _conversation(spec: JobSpec, store: Store, scratch: Path) -> tuple[Transcript, Path] | None:
    """The one that it began with."""
    from git_teleport.agents import archive

    path = scratch / "conversation"
    if (unpublished := JobState(spec.id).work_conversation).exists():
        chunks = disk.chunks_of(unpublished)
    elif file_id := spec.opening_conversation:
        chunks = store.read_file(file_id)
    else:
        return None
    with disk.replacing(path, durable=False) as file:
        file.writelines(chunks)
    with archive.reading(disk.chunks_of(path)) as contents:
        return Transcript(contents.agent.name, contents.conversation_id, ""), path
