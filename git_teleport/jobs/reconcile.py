"""Jobs as sessions in a store, so that they can be listed, shown and resumed like sent work."""

import contextlib
from collections.abc import Mapping
from pathlib import Path

from git_teleport import disk, shapes
from git_teleport.environments.batch import Batch, Departure, Submitted
from git_teleport.errors import Failure, NotFound
from git_teleport.jobs.order import AgentTask
from git_teleport.jobs.state import Job
from git_teleport.model.result import Result
from git_teleport.repo.config import Config
from git_teleport.repo.git import Git
from git_teleport.runner.folder import Folder, open_own
from git_teleport.seed.assemble import Thinness
from git_teleport.seed.create import Ladder
from git_teleport.seed.marks import Marks
from git_teleport.session import record
from git_teleport.session.send import leave_marks
from git_teleport.session.shipment import Shipment, upload_shipment
from git_teleport.shapes import Json
from git_teleport.stores.base import Draft, Store
from git_teleport.stores.choose import open_store


def publish(
    batch: Batch,
    departure: Departure,
    shipment: Shipment,
    draft: Draft,
    status: str,
    variables: Mapping[str, str] | None = None,
) -> int:
    """Returns how many bytes were uploaded."""
    job, order, ticket, context = departure
    captured, marks = batch.captured, Marks(batch.captured.checkout)
    turns = (
        [ticket.follows, *(j.id for j in Job(ticket.follows).earlier_turns())]
        if ticket.follows
        else []
    )
    parent = next(iter(marks.among(turns)), None) if turns else marks.latest()
    shipped = upload_shipment(shipment, draft, batch.progress)
    work = record.describe_work(captured, shipment, parent)
    work = work._replace(
        ancestors=tuple(dict.fromkeys([*turns, *work.ancestors])),
        fork_point=work.fork_point or work.head,  # so that `diff` shows the job's commits too
    )
    sent = record.new_session(
        job.id, order.title, work, shipment, shipped, record.keys_of(captured), parent
    )
    files, sections = [*sent.file_ids], {"job": shapes.to_json(order)}
    if batch.conversation:
        files.append(draft.put_file(batch.conversation.path, batch.progress).id)
        sections["transcript"] = batch.conversation.section(files[-1])._asdict()
    session = sent._replace(
        kind="job",
        status=status,
        environment_id=ticket.place.name,
        session_context=context._replace(
            seed_bundle_file_id=shipped.seed_file_id, base_file_ids=shipped.base_file_ids
        ),
        file_ids=tuple(files),
        metadata=sent.metadata | sections,
    )
    events = _instructions(order.agent) if order.agent else []
    if batch.store.session_url(job.id) and not batch.store.encrypted:
        events.append(record.preview_event(captured, work))
    draft.publish(session, events, variables)
    batch.sessions.append(session)
    return shipped.uploaded_bytes


def record_start(batch: Batch, submitted: Submitted, *, marks: bool) -> list[str]:
    """The jobs are running already, so a store that fails is only worth a warning."""
    try:
        if not submitted.is_published:
            shipment = _resumable(batch, submitted)
            for departure in batch.departures:
                # A hub would offer a job that is published as queued to its own workers.
                with batch.store.draft(departure.job.id) as draft:
                    publish(batch, departure, shipment, draft, "running")
                departure.job.recorded.touch()
                if departure.job.status == "queued":
                    with batch.store.draft(departure.job.id) as draft:
                        draft.amend(status="queued")
        for session in batch.sessions if marks else ():
            leave_marks(batch.captured, session, session.work)
    except (Failure, OSError) as error:
        return [f"the job runs, but could not be recorded in '{batch.store.location}': {error}"]
    return []


def record_running(job: Job) -> None:
    """Should the store be away, it still learns of the ending."""
    with job.recording(), contextlib.suppress(Failure, OSError):
        if job.recorded.exists():
            with _store_of(job).draft(job.id) as draft:
                draft.amend(status="running")


def record_ending(job: Job) -> None:
    with job.recording():
        if job.recorded.exists():
            with contextlib.suppress(NotFound):  # deleted meanwhile
                amend(_store_of(job), job, job.ending())


def _store_of(job: Job) -> Store:
    top = Path(job.ticket().checkout)
    return open_store(job.ticket().store, Config.read(Git(top if top.is_dir() else Path("/"))))


def amend(store: Store, folder: Folder, result: Result) -> None:
    """Give a job's session its result, and the conversation that it ended with."""
    order, sections = folder.order(), {}
    with store.draft(order.id) as draft, disk.scratch_directory(folder.path.parent) as scratch:
        if result.start:
            file_id = draft.put_file(_taken_out(folder.result_seed, scratch)).id
            result = result._replace(file_id=file_id)
        if result.conversation_id and order.agent:
            from git_teleport.model.sections import Transcript

            file_id = draft.put_file(_taken_out(folder.result_conversation, scratch)).id
            transcript = Transcript(order.agent.name, result.conversation_id, file_id)
            sections["transcript"] = transcript._asdict()
        draft.amend(status=result.status, metadata=sections | {"result": shapes.to_json(result)})


def _taken_out(path: Path, scratch: Path) -> Path:
    """A copy that a confined job cannot have turned into a link."""
    with open_own(path) as source, open(scratch / path.name, "xb") as copy:
        copy.writelines(disk.read_chunks(source))
    return scratch / path.name


def _resumable(batch: Batch, submitted: Submitted) -> Shipment:
    """The work as other clones can complete it. History is never stored for a record alone."""
    own = submitted.shipment
    default, prerequisites = own.seed.manifest.default_branch, own.seed.header.prerequisites
    if default and default.oid and prerequisites:
        try:
            return batch.work(Thinness(remote=True), Ladder(("head",)))
        except Failure as error:
            if error.code != "too_large":
                raise
    if submitted.leans_on_host:
        return batch.work(Thinness(since=prerequisites), Ladder(("head",), None))
    return own


def _instructions(task: AgentTask) -> list[Json]:
    mode = {
        "type": "control_request",
        "request": {"subtype": "set_permission_mode", "mode": task.mode},
    }
    prompt = {"type": "user", "message": {"role": "user", "content": task.prompt}}
    return [{"type": "event", "data": data} for data in ([mode, prompt] if task.mode else [prompt])]
