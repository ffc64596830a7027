"""`cp` from a hub's worker, which nothing can connect to.

Each worker also serves a queue of its machine's own. A request there is a session, whose result is
one file of frames. It takes no slot, and is deleted once it has been read.
"""

import contextlib
import time
from collections.abc import Iterator

from git_teleport import disk
from git_teleport.errors import Failure
from git_teleport.model.course import FILE_QUEUE, Course
from git_teleport.model.job import JobSpec
from git_teleport.model.sections import FileRequest, metadata_of
from git_teleport.model.session import Session, SessionContext, Source, new_session_id, timestamp
from git_teleport.model.status import Status
from git_teleport.runner import frames, job_files
from git_teleport.runner.folder import jobs_home
from git_teleport.stores.hub.queue import JobQueue

_STARTING = 3.0  # seconds for a worker to say where a job runs
_UNCLAIMED = 90.0  # by when a worker that has died no longer counts as online


def requested(queue: JobQueue, request: FileRequest) -> Iterator[job_files.Piece]:
    store, name = queue.store, _queue_of(queue, request.job)
    session = Session(
        new_session_id(),
        f"Fetch files of job {request.job}",
        timestamp(),
        "job",
        Status.QUEUED,
        environment_id=name,
        # The least that a hub takes for a job. No runner is ever given it.
        session_context=SessionContext(sources=(Source("/dev/null"),), command=("false",)),
        metadata=metadata_of(request),
    )
    with disk.scratch_directory(jobs_home()) as scratch:
        queue.submit([JobSpec(session)], {})
        try:
            deadline = time.monotonic() + _UNCLAIMED
            for page in queue.follow_pages(session.id):
                if page.status == Status.QUEUED and time.monotonic() > deadline:
                    raise _away(request.job)
            if not ((result := store.session(session.id).result) and result.file_id):
                message = f"its worker could not send them: {result.summary if result else ''}"
                raise Failure("no_checkout", message, hint="ask for less, or try again")
            with open(scratch / "frames", "xb") as file:
                file.writelines(store.read_file(result.file_id))
        finally:
            with contextlib.suppress(Failure):
                store.delete_session(session.id)
        with open(scratch / "frames", "rb") as file:
            (line := frames.Frames(file, file)).await_greeting()
            yield from job_files.received(line)


def _queue_of(queue: JobQueue, job_id: str) -> str:
    deadline = time.monotonic() + _STARTING
    while True:
        job = queue.store.session(job_id)
        course = (job.result and job.result.course) or job.section(Course)
        if course or job.status != Status.RUNNING or time.monotonic() > deadline:
            break
        time.sleep(0.2)
    if not (course and FILE_QUEUE.fullmatch(course.file_queue or "")):
        why = "its worker has not said where it is" if job.result else "it has not started"
        message = f"job {job_id} has no checkout to reach, as {why}"
        raise Failure("no_checkout", message, hint=f"see 'git teleport show {job_id}'")
    owner, slash, _ = (job.environment_id or "").rpartition("/")
    name = f"{owner}{slash}{course.file_queue}"
    if not any(each.id == name and each.online for each in queue.environments(for_files=True)):
        raise _away(job_id)
    return name


def _away(job_id: str) -> Failure:
    message = f"the worker that has the checkout of job {job_id} is offline"
    return Failure("offline", message, hint="start it again on that machine")
