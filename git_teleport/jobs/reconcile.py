"""Keeping a job's session in the store and its state on this machine the same.

Whatever is missed, because a store is away or a process is killed, is made up the next time: a job
stays unsettled until both sides have its ending. Call these while its `Launch` is `acting`.
"""

import contextlib
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from git_teleport import disk
from git_teleport.errors import Failure, NotFound
from git_teleport.jobs import stored_result
from git_teleport.jobs.state import JobState
from git_teleport.model.job import JobSpec
from git_teleport.model.result import DELETED, LATE_DELIVERY, LOST, Result
from git_teleport.model.sections import History, metadata_of
from git_teleport.model.session import Session
from git_teleport.model.status import ENDINGS, Status
from git_teleport.progress import Progress, Warn, silent
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.config import Config
from git_teleport.runner.folder import jobs_home, share
from git_teleport.stores.base import Store
from git_teleport.stores.choose import is_hub, open_store

if TYPE_CHECKING:
    from git_teleport.environments.batch import Batch
    from git_teleport.session.shipment import Shipment


def exclusively(job: JobState) -> contextlib.AbstractContextManager[None]:
    return job.holding("record.lock")


def store_of(job: JobState, *, patient: bool = True) -> Store:
    """What a supervisor will try again anyway is not worth keeping a user waiting for."""
    launch, config = job.launch(), Config.read()
    if not patient and config.size("teleport.retries", 1):
        config = config.with_value("teleport.retries", "1")
    return open_store(launch.store, config, encrypt=launch.is_encrypted)


def prepare_sessions(
    jobs: Sequence[JobState], batch: "Batch", shipment: "Shipment"
) -> list[JobSpec]:
    """Put their files in their folders, from which any process can then publish them."""
    for job in jobs:
        share(shipment.path, job.work_seed)
        if batch.conversation:
            share(batch.conversation, job.work_conversation)
    return batch.described(shipment)


def publish_sessions(jobs: Sequence[JobState], batch: "Batch", warn: Warn) -> None:
    """Hold the jobs `exclusively`. They are running already, so a failure is only a warning."""
    try:
        store = store_of(jobs[0], patient=False) if is_hub(batch.store.location) else batch.store
        if store.has_pages:
            _leave_previews(jobs, batch)
        for job in jobs:
            _publish(job, store, batch.progress)
    except (Failure, OSError) as error:
        warn(f"the job runs, and is recorded once '{batch.store.location}' takes it: {error}")


def reconcile(job: JobState) -> bool:
    """Whether the store is known to have all of its result."""
    with exclusively(job):
        result = job.result()
        status, is_stored = result.status if result else job.status, False
        if job.spec().session.is_for_workers:  # so the hub knows best
            job.note_told(status)
            if result and result.may_be_completed and job.has_ended:
                _await_worker(job)
                return False
        elif job.told() != status:
            is_stored = _tell(job, store_of(job, patient=False), status, result)
    if job.has_ended:
        settle_with_log(job)
    return is_stored


def settle_with_log(job: JobState, *, wait: bool = False) -> None:
    """The store has its ending. Unless we `wait`, a log on its way is left to its sender."""
    with contextlib.suppress(BlockingIOError):
        if job.owes_log:
            from git_teleport.jobs.stored_log import send_log

            send_log(job, store_of(job, patient=False), wait=wait)
        job.settle()


def take_result(job: JobState, result: Result) -> None:
    """One that came without its files has been put in the store already."""
    if not stored_result.missing_files(job, result):
        if not job.result():
            job.finish(result)
    elif session := _session_in(store := store_of(job), job):
        _take_from(store, session, job, result)
    else:
        note = "its changes went to the store, where its session has since been deleted"
        job.finish(result.without_files(note))


def take_stored_result(job: JobState, otherwise: Failure) -> None:
    """For a job that its environment does not have."""
    session = _session_in(store := store_of(job), job)
    if session and (result := session.result):
        _take_from(store, session, job, result)
    elif session and job.launch().adopted:  # it may be our way to the host that is wrong
        raise otherwise
    elif job.spec().session.is_for_workers:
        summary = "it was deleted from the hub before this machine heard how it ended"
        job.finish(Result(Status.CANCELLED, summary=summary, reason=DELETED))
    else:
        job.finish(Result(summary=otherwise.message, reason=LOST))


def send_history(job: JobState) -> None:
    """For a worker that cannot fetch it. HEAD's, whatever the worker asks for."""
    from git_teleport.seed.capture.capture import capture_commit
    from git_teleport.seed.create import Ladder, build_seed, write_seed

    store, head = store_of(job), job.spec().session.work.head
    if job.launch().adopted or not head or store.session(job.id).section(History):
        return
    checkout = Checkout.current()
    ladder = Ladder.chosen(checkout.config, "head", None)
    with disk.scratch_directory(jobs_home()) as scratch, store.draft(job.id) as draft:
        with build_seed(capture_commit(checkout, head, submodules=False), ladder) as seed:
            write_seed(seed, scratch / "seed")
        draft.amend(metadata=metadata_of(History(draft.put_file(scratch / "seed").id)))


def _session_in(store: Store, job: JobState) -> Session | None:
    with contextlib.suppress(NotFound):
        return store.session(job.id)
    return None


def _take_from(store: Store, session: Session, job: JobState, result: Result) -> None:
    stored_result.download_files(store, session, job, result)
    job.note_told(session.status)
    job.finish(result)


def _tell(job: JobState, store: Store, status: str, result: Result | None) -> bool:
    is_stored = False
    if job.told() is None:
        _publish(job, store)
    try:
        if result:
            here = f"'{job.path}' on {os.uname().nodename}"
            is_stored = stored_result.store_result(store, job.id, job, result, here)
        elif job.told() not in (status, *ENDINGS):
            with store.draft(job.id) as draft:
                draft.amend(status=status)
    except Failure as failure:
        # It was deleted meanwhile, or another machine has seen it end.
        if failure.code not in ("not_found", "job_finished"):
            raise
    job.note_told(status)
    return is_stored


def _publish(job: JobState, store: Store, progress: Progress = silent) -> None:
    spec, files = job.spec(), (job.work_seed, job.work_conversation)
    with store.draft(job.id) as draft:
        seed, talk = (draft.put_file(f, progress).id if f.exists() else None for f in files)
        spec = spec.with_files(seed, (), talk)
        if job.work_preview.exists():
            from git_teleport.session.preview import with_preview

            (spec,) = with_preview([spec], job.work_preview, draft)
        draft.publish(*spec)
    job.note_told(spec.session.status)
    for path in (*files, job.work_preview):
        path.unlink(missing_ok=True)


def _leave_previews(jobs: Sequence[JobState], batch: "Batch") -> None:
    """Of no more than the store is given, which may be none of the commits."""
    from git_teleport.seed.bundle import Bundle
    from git_teleport.session.preview import write_preview

    work, path = jobs[0].spec().session.work, batch.scratch / "preview"
    with open(jobs[0].work_seed, "rb") as file:
        is_bare = work.head in Bundle(disk.read_chunks(file)).header.prerequisites
    write_preview(batch.captured, work, work.head if is_bare else work.fork_point, path)
    for job in jobs if path.exists() else ():
        share(path, job.work_preview)


def _await_worker(job: JobState) -> None:
    session = _session_in(store_of(job), job)
    if session and session.result and not session.result.may_be_completed:
        job.reopen()
        job.mark_unread()
    elif not session or job.ended_ago > LATE_DELIVERY:
        job.settle()
