"""Launching a firing's jobs from this machine, as `run` would, on input that is no work tree's."""

import contextlib
from collections.abc import Mapping, Sequence
from pathlib import Path

from git_teleport.environments import choose
from git_teleport.environments.base import Environment
from git_teleport.environments.definition import Assignment, Definition
from git_teleport.environments.kinds import open_environment
from git_teleport.errors import Failure
from git_teleport.jobs.job_input import input_of
from git_teleport.jobs.launch import Launcher
from git_teleport.jobs.options import RunOptions
from git_teleport.jobs.plan import Beginning
from git_teleport.jobs.schedules import fired_jobs
from git_teleport.jobs.source_commit import fetch_commit, fetch_submodules
from git_teleport.jobs.view import view_of
from git_teleport.model.descent import Descent
from git_teleport.model.job import JobSpec
from git_teleport.model.schedule import Schedule
from git_teleport.model.sections import Placement
from git_teleport.model.status import Status
from git_teleport.progress import unheard
from git_teleport.repo.checkout import Checkout
from git_teleport.runner import withheld
from git_teleport.seed.capture.capture import Capture, capture_commit
from git_teleport.seed.positions import line_of
from git_teleport.session.lines.survey import survey
from git_teleport.stores.base import Store
from git_teleport.stores.choose import open_store


def launch_fired(
    checkout: Checkout,
    schedule: Schedule,
    specs: Sequence[JobSpec],
    secrets: Mapping[str, str],
    launcher: Launcher,
) -> Sequence[str]:
    """Returns what there is to say of their input."""
    placement = specs[0].session.section(Placement) or Placement()
    definition = _definition(schedule.environment, placement, checkout)
    store, remarks = open_store(None, checkout.config), list[str]()
    with contextlib.ExitStack() as stack:
        if schedule.line is None:
            captured, specs = _on_source(checkout, specs)
        else:
            sighting = survey(store, checkout)
            tip, remarks = fired_jobs.newest_work(schedule.line, sighting.tips, sighting.closed)
            remarks += [f"there may be newer work in {name}" for name in sighting.unreadable][:5]
            sent = store.session(tip.id)
            captured = input_of(sent, store, checkout, stack)
            specs = [fired_jobs.on_work(spec, sent, remarks) for spec in specs]
        options = RunOptions(secrets=secrets, push=specs[0].context.push_outcome)
        with contextlib.closing(open_environment(definition)) as environment:
            ready = [_completed(spec, captured, environment, placement) for spec in specs]

        def prepare(_: Path) -> tuple[Store, Beginning]:
            return store, Beginning(captured, ready[0].context, (), True, described=ready)

        launcher.launch(checkout, definition, options, prepare)
    return remarks


def _definition(name: str, placement: Placement, checkout: Checkout) -> Definition:
    """As it is configured now."""
    for each in choose.configured(checkout.config):
        if each.name == name:
            return choose.with_assignments(each, [*map(Assignment.parse, placement.options)])
    hint = "add it again with 'git teleport env add'"
    raise Failure("unknown_environment", f"there is no environment '{name}' any more", hint=hint)


def _on_source(checkout: Checkout, specs: Sequence[JobSpec]) -> tuple[Capture, list[JobSpec]]:
    [source] = specs[0].context.sources
    commit, ref = fetch_commit(checkout, source)
    fetch_submodules(checkout, commit)
    branch = ref if ref and ref.startswith("refs/heads/") else None
    descent, sources = Descent(line_of(branch), {}), (source._replace(revision=commit),)
    return capture_commit(checkout, commit, branch), [
        JobSpec(spec.session.with_sections(descent), spec.events).with_context(
            spec.context._replace(sources=sources)
        )
        for spec in specs
    ]


def _completed(
    spec: JobSpec, captured: Capture, environment: Environment, placement: Placement
) -> JobSpec:
    """With what only its input and its place can say. It is this machine that pushes."""
    snapshot, context = captured.snapshot, spec.context
    tree = withheld.without(captured.objects, snapshot.files_tree, context.withheld)
    view = context.view._replace(symbolic_refs=view_of(captured, unheard).symbolic_refs)
    session = spec.session.with_sections(
        spec.session.work._replace(head=snapshot.head, tree=tree),
        environment.placement._replace(options=placement.options),
    )._replace(
        status=Status.QUEUED if environment.abilities.has_queue else Status.RUNNING,
        session_context=context._replace(view=view, push_outcome=False),
    )
    session.check_supported()
    return spec._replace(session=session)
