"""An agent's next turn: in its own job while that runs, or else in a new one where it left off."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from git_teleport import disk
from git_teleport.agents.base import check_prompt
from git_teleport.environments import choose
from git_teleport.environments.kinds import kind_named
from git_teleport.errors import BadSeed, Refusal
from git_teleport.jobs.launch import Launched, Launcher
from git_teleport.jobs.options import RunOptions
from git_teleport.jobs.outcome.land import land, origin_of
from git_teleport.jobs.plan import Beginning
from git_teleport.jobs.state import JobState
from git_teleport.model.events import Say
from git_teleport.model.sections import Transcript
from git_teleport.model.session import SessionContext
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.refnames import JOB_BRANCHES
from git_teleport.runner.steering import acknowledgement, check_recordable, not_an_agent
from git_teleport.seed.bundle import Bundle
from git_teleport.seed.capture.capture import capture_commit
from git_teleport.seed.capture.stash import WorkingState
from git_teleport.stores.base import Store
from git_teleport.stores.choose import open_store


def steer(job: JobState, given: RunOptions, output: Callable[[int], Iterator[bytes]]) -> bool:
    """Whether the job has taken the prompt on. If not, it has ended. `output` follows its log."""
    if not job.spec().is_for_agent:
        raise not_an_agent(job.id)
    if job.has_ended:
        return False
    _check_message(job, given)
    if given.dry_run:
        return True
    message = Say(given.prompt or "", given.interrupt, os.urandom(4).hex())
    chunks, wanted, seen = output(job.streams.size), acknowledgement(message), b""
    job.outbox.put(message)
    for chunk in chunks:
        if wanted in (seen := seen[-len(wanted) :] + chunk):
            return True
        if job.queued.exists() and job.caught_up.exists() and not job.outbox.names():
            job.promised.put(message)  # it should find the message when it starts
            return True
    disk.remove(job.outbox.path)
    return False


def _check_message(job: JobState, given: RunOptions) -> None:
    check_prompt(prompt := given.prompt or "")
    fixed = {
        "--model": given.model,
        "--permission-mode": given.permission_mode,
        "--allowed-tool": given.allowed_tools,
        "--var": given.variables,
        "--timeout": given.timeout,
        "--grace": given.grace,
    }
    if option := next((name for name, value in fixed.items() if value), None):
        raise Refusal(
            "job_running",
            f"job {job.id} is still {job.status}, so {option} cannot change",
            hint=f"leave it out, or first run 'git teleport wait {job.id}'",
        )
    if job.spec().session.is_for_workers:
        check_recordable(prompt)


def next_turn(
    job: JobState, given: RunOptions, launcher: Launcher, store_option: str | None
) -> Launched:
    """`job` has ended. What is not `given` is as it was for that."""
    spec, launch, result = job.spec(), job.launch(), job.ending()
    context, agent = spec.context, spec.context.agent or result.agent
    if not (spec.is_for_agent and agent and result.start):
        raise not_an_agent(job.id)
    spec.require_variables([*given.secrets, *given.variables], f"git teleport say {job.id} MESSAGE")
    checkout = origin_of(job)
    land(job, checkout)
    branch = job.taken().branch or (spec.branch if context.reuse_outcome_branches else None)
    # Another machine's record chooses neither the program nor what it may do.
    own = SessionContext() if launch.adopted else context
    options = given._replace(
        agent=agent,
        model=given.model or context.model,
        permission_mode=given.permission_mode or (None if launch.adopted else spec.permission_mode),
        allowed_tools=given.allowed_tools or own.allowed_tools,
        grace=own.grace if given.grace is None else given.grace,
        variables={**own.variables, **given.variables},
        branch=branch,
        no_branch=not spec.branch,
        reuse_branch=bool(launch.push_to and branch and not branch.startswith(JOB_BRANCHES)),
        push=bool(launch.push_to),
    )
    options.check()
    encrypt = None if store_option else launch.is_encrypted
    store = open_store(store_option or launch.store, checkout.config, encrypt=encrypt)
    definition = choose.named(launch.environment.name, checkout.config, store.location)
    if definition.kind == launch.environment.kind:  # with the options that the last turn was given
        per_job = {each.name for each in kind_named(definition.kind).settings if each.is_per_job}
        earlier = [each for each in launch.environment.assignments if each.name in per_job]
        definition = choose.with_assignments(definition, earlier)

    def prepare(_: Path) -> tuple[Store, Beginning]:
        return store, _beginning(job, checkout, agent, own)

    launched = launcher.launch(checkout, definition, options, prepare)
    job.mark_read()
    return launched


def _beginning(job: JobState, checkout: Checkout, agent: str, own: SessionContext) -> Beginning:
    """On the outcome, so as to extend it, but with the index and withheld files to give back."""
    spec, result = job.spec(), job.ending()
    with open(job.result_seed, "rb") as file:
        if not (manifest := Bundle(disk.read_chunks(file)).leading_manifest()):
            raise BadSeed(f"the result of job {job.id} has no manifest", hint="run it again")
    previous = manifest.snapshot
    captured = capture_commit(checkout, result.tip or result.start or "", previous.branch)
    snapshot = captured.snapshot._replace(
        index_tree=previous.index_tree,
        files_tree=previous.files_tree,
        intent_to_add=previous.intent_to_add,
    )
    context = SessionContext(
        github_pr=spec.context.github_pr,
        directory=spec.context.directory,
        artifacts=spec.context.artifacts,
        withheld=spec.context.withheld,
        setup=own.setup,
        image=spec.context.image,  # even another machine's, or the turn would be uncontained
        no_network=spec.context.no_network,
        began_on=previous.head,
    )
    talk = result.conversation_id
    return Beginning(
        captured._replace(state=WorkingState(snapshot, snapshot.files_tree)),
        context,
        [own.matrix],
        holds_wip=not (spec.source and spec.source.allow_unrestricted_git_push),
        conversation=(Transcript(agent, talk, ""), job.result_conversation) if talk else None,
        earlier_turns=tuple(each.id for each in (job, *job.earlier_turns())),
    )
