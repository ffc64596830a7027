"""Jobs that follow from an earlier one: the same again, or an agent's next turn.

They need only what the hub has. A job that needs more is refused, with the command that has it.
"""

from collections.abc import Mapping
from typing import Any

from sqlalchemy import Row

from git_teleport.errors import Failure
from git_teleport.hub import catalog, events, sessions
from git_teleport.hub.accounts import Caller
from git_teleport.hub.state import Hub
from git_teleport.model.course import Course
from git_teleport.model.job import JobSpec, instructions, opening_events
from git_teleport.model.result import Result
from git_teleport.model.sections import FileRequest, History, Scheduled, Transcript, name_of
from git_teleport.model.session import Session
from git_teleport.model.status import Status
from git_teleport.model.work import Work
from git_teleport.repo.config import Config
from git_teleport.repo.refnames import JOB_BRANCHES
from git_teleport.session import titles

_NEAREST_TURNS = 5


def rerun(
    hub: Hub, caller: Caller, prefix: str, variables: Mapping[str, str], request: str | None
) -> Row[Any]:
    row = catalog.look_up_own(hub, caller, prefix)
    job = catalog.record_of(row)
    command = f"git teleport rerun {job.id}"
    require_workers(job, command)
    if job.session_context.takes_input or job.session_context.terminal:
        message = f"job {job.id} read its input from you, and no record holds that"
        raise Failure("bad_status", message, hint=f"run '{command}'")
    JobSpec(job).require_variables(variables, command)
    first = opening_events(events.each_after(hub, row.pk, 0))
    talk, file_id = job.transcript, JobSpec(job).opening_conversation
    again = _unstarted(job, talk._replace(file_id=file_id) if talk and file_id else None)
    if commit := job.result and job.result.source_commit:  # its branch may have moved since
        sources = tuple(each._replace(revision=commit) for each in job.session_context.sources)
        again = again._replace(session_context=again.session_context._replace(sources=sources))
    again = _on_its_own_branch(again, job)
    return sessions.create_like(hub, caller, again, first, variables, request)


def next_turn(
    hub: Hub,
    caller: Caller,
    row: Row[Any],
    prompt: str,
    variables: Mapping[str, str],
    request: str | None,
    new_id: str | None = None,
) -> Row[Any]:
    """The job has ended. Its result is the new one's seed, so a worker goes on where it stopped."""
    job = catalog.record_of(row)
    spec = JobSpec.of(job, opening_events(events.each_after(hub, row.pk, 0)))
    context, result = spec.context, job.result or Result()
    if not (result.start and result.file_id and (agent := context.agent or result.agent)):
        message = f"job {job.id} left nothing here for its agent to go on from"
        raise Failure("bad_status", message, hint=f"start over with 'git teleport rerun {job.id}'")
    spec.require_variables(variables, f"git teleport say {job.id} MESSAGE")
    seed, start = context.seed_bundle_file_id, result.tip or result.start
    # Work in progress is under the outcome, and must still reach a remote only under teleport/.
    holds_wip = bool(seed) and result.start != job.work.head
    # The worker could not fetch what the old seed builds on, and that seed is now a base.
    history = [each.file_id for each in (job.section(History),) if each]
    context = context.landing_on(spec.branch or "")._replace(
        sources=tuple(
            each._replace(allow_unrestricted_git_push=False) if holds_wip else each
            for each in context.sources
        ),
        seed_bundle_file_id=result.file_id,
        base_file_ids=(*history, *context.base_file_ids, *filter(None, [seed])),
        starts_on=start,
        agent=agent,
        fresh=False,
        checkout_key=spec.checkout_key,
        reuse_outcome_branches=context.reuse_outcome_branches
        or (spec.branch or "").startswith(JOB_BRANCHES),
    )
    turn = job._replace(
        title=titles.describe(Config(b""), prompt_or_command=prompt).title,
        parent_id=job.id,
        session_context=context,
        metadata={name: each for name, each in job.metadata.items() if name != name_of(History)},
        requires=tuple(dict.fromkeys([*job.requires, "starts_on"])),
    )
    turn = _unstarted(turn, job.transcript if result.conversation_id else None)
    turn = turn.with_sections(_work_after(job, start, len(history)))
    first = instructions(prompt, spec.permission_mode)
    return sessions.create_like(hub, caller, turn, first, variables, request, new_id)


def require_workers(job: Session, command: str) -> None:
    """The hub has no way to any other machine. `command` is for one that has."""
    job.check_supported()
    if job.kind != "job" or name_of(FileRequest) in job.metadata:
        hint = f"continue it with 'git teleport resume {job.id}'"
        raise Failure("bad_status", f"session {job.id} is not a job", hint=hint)
    job.check_not_a_notice()
    if not (job.is_for_workers and job.environment_id):
        message = f"job {job.id} is not run by a worker of this hub"
        raise Failure("bad_status", message, hint=f"run '{command}'")


def _unstarted(job: Session, conversation: Transcript | None) -> Session:
    """Less all that running it added. Its other files are named by its context."""
    spent = {name_of(each) for each in (Result, Course, Transcript, Scheduled)}
    metadata = {name: section for name, section in job.metadata.items() if name not in spent}
    context, history = job.session_context, job.section(History)
    inputs = (*context.base_file_ids, context.seed_bundle_file_id, *context.view.file_ids)
    files = (*inputs, conversation and conversation.file_id, history and history.file_id)
    files += (job.work.preview_file_id,)
    return job._replace(
        status=Status.QUEUED, metadata=metadata, file_ids=tuple(dict.fromkeys(filter(None, files)))
    ).with_sections(conversation)


def _on_its_own_branch(again: Session, first: Session) -> Session:
    """A name that a user chose is kept for as long as nothing has landed on it."""
    context, is_used = again.session_context, first.result and first.result.tip
    is_made_up = (JobSpec(first).branch or "").startswith(JOB_BRANCHES)
    if context.reuse_outcome_branches or not (is_used or is_made_up):
        return again
    return again._replace(session_context=context.landing_on())


def _work_after(job: Session, start: str, new_bases: int) -> Work:
    work = job.work
    return Work(
        branch=work.branch,
        head=start,
        repository_name=work.repository_name,
        scope=work.scope,
        ancestors=(job.id, *work.ancestors)[:_NEAREST_TURNS],
        base_tips=("",) * new_bases + work.base_tips,
        base_is_cut=work.base_is_cut,
        anchors=work.anchors,
        fork_point=work.fork_point,
    )
