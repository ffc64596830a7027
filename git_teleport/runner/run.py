"""Restore the seed, run the command, commit what changed, and write a thin result seed."""

import functools
import os
import signal
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack

from git_teleport import disk
from git_teleport.errors import Failure
from git_teleport.model.job import JobSpec
from git_teleport.model.result import Result
from git_teleport.model.status import Status
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.git import unlocated_environment
from git_teleport.runner import admission, live_paths, process, source
from git_teleport.runner.changes import Changes, Outset
from git_teleport.runner.container.anonymity import as_provided
from git_teleport.runner.container.wariness import wary
from git_teleport.runner.folder import Folder
from git_teleport.runner.history_gate import HistoryGate
from git_teleport.runner.holdback import Holdback
from git_teleport.runner.mirror import HOME_VARIABLE, Mirror
from git_teleport.runner.output import Stderr
from git_teleport.runner.project_setup import set_up
from git_teleport.runner.stay import Stay, free_checkout
from git_teleport.runner.task import Task
from git_teleport.runner.warm_checkout import Started, WarmCheckout
from git_teleport.seed.bundle import Bundle

# Ours, and no job's business.
PRIVATE_VARIABLES = ("GIT_TELEPORT_TOKEN", "GIT_TELEPORT_KEY", "GIT_TELEPORT_KEY_FILE")
ClaimCheckout = Callable[[Folder, JobSpec], AbstractContextManager[WarmCheckout]]


def run(
    folder: Folder,
    variables: Mapping[str, str],
    lender: Checkout | None = None,
    claim_checkout: ClaimCheckout = free_checkout,
    before_command: Callable[[Outset], None] = lambda _: None,
) -> None:
    """Hold `folder.runner_lock`, in a process that does nothing else. SIGTERM cancels the job.

    `lender` has the history that the seed leaves out; by default, this host's mirror does.
    """
    signal.signal(signal.SIGTERM, lambda *_: folder.cancel())
    try:
        with ExitStack() as slot, as_provided(folder):
            refused = admission.await_turn(folder, slot)
            result = refused or _run(folder, variables, lender, claim_checkout, before_command)
    except (Failure, OSError) as error:
        result = _failed(error)
    folder.finish(Holdback(variables).masked(result))


def _run(
    folder: Folder,
    variables: Mapping[str, str],
    lender: Checkout | None,
    claim_checkout: ClaimCheckout,
    before_command: Callable[[Outset], None],
) -> Result:
    spec = folder.spec()
    spec.check(has_seed=(has_seed := folder.seed.exists()))
    if cancelled := _if_cancelled(folder):
        return cancelled
    image = None
    if name := spec.context.image:
        from git_teleport.runner.container import container, occupation

        if not (image := container.pulled(name, folder, folder.streams.write)):
            return Result(Status.CANCELLED, summary="cancelled while its image was pulled")
    if kept := [*spec.context.view.file_ids, *folder.submodule_bases().values()]:
        Mirror(spec.checkout_key).kept.use(kept, folder.arrivals)
    with claim_checkout(folder, spec) as warm, ExitStack() as precautions:
        context = spec.context
        launch: process.Launch = process.execute
        if image:
            precautions.enter_context(wary(warm.root, lender))
            occupation.end_abandoned(warm.root)
            links = folder.provisions().links.values()
            launch = container.Container(image, spec, warm.root, warm.top, links, variables).execute
            context = context._replace(image=image.id)  # a new one under that name is set up anew
        stay = Stay(folder, spec, warm)
        gate, lender = HistoryGate(folder, warm.root), lender or _mirror_for(folder, spec)
        started = warm.receive(folder, lender, gate)
        launch = gate.around(launch)
        head = started.sent.snapshot.head
        environment = functools.partial(job_environment, folder, spec, head, warm, variables)
        with stay.furnished(started.checkout):
            merged, unready = stay.with_earlier_changes(started)
            unready = unready or _if_cancelled(folder)
            unready = unready or set_up(
                folder, context, merged, warm.stamp, variables, environment, launch
            )
            changes = Changes(started, spec, variables, warm.rescue)
            before_command(changes.outset)
            unready = unready or stay.inherit(started.checkout) or _if_cancelled(folder)
            ending = unready or _execute(folder, spec, started, variables, environment(), launch)
        ending = gate.explained(ending)
        ending = ending._replace(notes=(*ending.notes, *stay.notes))
        try:
            result = changes.result(ending, folder, from_source=not has_seed)
        except (Failure, OSError) as error:
            # The next job would wipe what may be the only copy.
            warm.rescue.whole(warm.top)
            failed = _failed(error)
            return failed._replace(
                summary=f"its changes could not be gathered: {failed.summary}",
                notes=(f"they are in {warm.rescue.where}",),
            )
        result = result._replace(source_commit=None if has_seed else head)
        result = source.with_outcome_pushed(result, spec, started.checkout, head)
        warm.vacate(started.checkout, changes.stripped, result.tip)
        stay.leave()
    for spent in (folder.seed, folder.conversation, folder.history):
        disk.remove(spent)
    return result


def _if_cancelled(folder: Folder) -> Result | None:
    return Result.of_early_cancellation() if folder.is_cancelled else None


def _mirror_for(folder: Folder, spec: JobSpec) -> Checkout | None:
    mirror = Mirror(spec.checkout_key)
    for seed in sorted(folder.history.glob("*")):
        mirror.take(seed)
    if spec.source and not folder.seed.exists():
        source.write_seed_of(spec.source, mirror, folder.seed)
    with open(folder.seed, "rb") as file:
        bundle = Bundle(disk.read_chunks(file))
        needed, manifest = bundle.header.prerequisites, bundle.leading_manifest()
    if not needed:
        return None
    if folder.outline.exists():
        return mirror.checkout() or mirror.created(bundle.header.object_format)
    unsure = set(needed).difference(mirror.tips())
    if not (lender := mirror.checkout()) or len(lender.lookup(unsure)) < len(unsure):
        if spec.source and not (manifest and manifest.fetchable):
            mirror.fetch(spec.source._replace(revision=None))
        mirror.take(folder.seed)  # which fetches them, if the seed says from where
        return mirror.checkout()
    return lender


def _execute(
    folder: Folder,
    spec: JobSpec,
    started: Started,
    variables: Mapping[str, str],
    environment: Mapping[str, str],
    launch: process.Launch,
) -> Result:
    context = spec.context
    directory = (started.checkout.top / context.directory).resolve()
    if not directory.is_relative_to(started.checkout.top):
        raise Failure("bad_path", f"'{context.directory}' is outside the checkout")
    directory.mkdir(parents=True, exist_ok=True)
    task = Task(context, variables, folder.streams)
    if spec.is_for_agent:
        from git_teleport.runner.agent_turn import AgentTurn

        left = [os.fsdecode(each.path) for each in started.sent.left_behind]
        task = AgentTurn(spec, variables, folder, directory, left)
    deadline = time.monotonic() + (context.timeout or float("inf"))

    def should_stop() -> str | None:
        if folder.is_cancelled:
            return Status.CANCELLED
        return Status.TIMED_OUT if time.monotonic() > deadline else None

    environment = {**environment, "PWD": str(directory)}

    def execute(command: Sequence[str], is_due: Callable[[], str | None]) -> process.Exit:
        invocation = process.Invocation(
            command, directory, environment, context.takes_input, context.terminal, context.grace
        )
        return launch(invocation, task.write, folder.controls, lambda: should_stop() or is_due())

    try:
        ended = task.carry_out(execute)
    except OSError as error:
        if error.filename != task.command[0]:
            return task.conclude(_failed(error))
        end = "\r\n" if context.terminal else "\n"
        task.write(Stderr(os.fsencode(f"cannot run '{task.command[0]}': {error.strerror}{end}")))
        ended = process.Exit(127 if isinstance(error, FileNotFoundError) else 126)
    if failed := ended.as_failed:
        return task.conclude(failed)
    code, stopped_as, _ = ended
    summary = f"timed out after {context.timeout:g} s" if stopped_as == Status.TIMED_OUT else ""
    status = stopped_as or (Status.FAILED if code else Status.COMPLETED)
    return task.conclude(Result(status, code, summary))


def job_environment(
    folder: Folder, spec: JobSpec, head: str | None, warm: WarmCheckout, secrets: Mapping[str, str]
) -> dict[str, str]:
    context, pull = spec.context, spec.context.github_pr
    told = {
        "GIT_TELEPORT_SESSION": spec.id,
        "GIT_TELEPORT_BRANCH": spec.branch,
        "GIT_TELEPORT_BASE": head,
        "GIT_TELEPORT_SLOT": None if (slot := folder.course().slot) is None else str(slot),
        "GIT_TELEPORT_MODEL": context.model,
        "GIT_TELEPORT_PR": pull and f"{pull.owner}/{pull.repo}#{pull.number}",
    }
    hidden = {*told, *PRIVATE_VARIABLES, HOME_VARIABLE}
    inherited = {k: v for k, v in unlocated_environment().items() if k not in hidden}
    given = {name: value.replace("\0", "") for name, value in told.items() if value}
    whole = {"PYTHONUNBUFFERED": "1"} | ({} if context.image else inherited) | given
    whole |= context.variables | context.matrix
    if context.image:
        return whole | dict(secrets)
    asked = {*context.variables, *context.matrix, *secrets}
    places = (context.view.live_paths, warm.top, warm.python)
    return live_paths.kept_from(whole | dict(secrets), asked, *places, installs=bool(context.setup))


def _failed(error: Failure | OSError) -> Result:
    return Result.of_failure(Failure.of(error))
