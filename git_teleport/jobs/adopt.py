"""Getting a job's result out of a store, and taking on a job that another machine started."""

from git_teleport import disk
from git_teleport.errors import Failure
from git_teleport.jobs.order import parse_order
from git_teleport.jobs.state import Job, Place, Ticket
from git_teleport.model.result import parse_result
from git_teleport.model.session import Session
from git_teleport.model.status import ENDINGS
from git_teleport.repo.checkout import Checkout
from git_teleport.stores.base import Store
from git_teleport.stores.choose import is_hub


def adopt(store: Store, session: Session, checkout: Checkout | None) -> Job:
    """A record never starts a job, pushes, or moves a branch that exists."""
    if session.kind != "job":
        hint = f"continue it with 'git teleport resume {session.id}'"
        raise Failure("not_a_job", f"session {session.id} is not a job", hint=hint)
    order, on_hub = parse_order(session.metadata.get("job")), is_hub(store.location)
    on_hub = on_hub and order.for_worker and not store.encrypted
    if not on_hub and session.status not in ENDINGS:
        hint = "follow it on the machine that started it"
        raise Failure("job_running", f"job {session.id} is still {session.status}", hint=hint)
    job = Job(session.id)
    job.prepare(order._replace(id=session.id))
    if not on_hub:
        download_result(store, session, job)
        job.output.write_text("The output is on the machine that started this job.\n")
        job.end()
    place = Place(
        session.environment_id or "", "hub" if on_hub else "local", {"url": store.location}
    )
    top, url = str(checkout.top) if checkout else "/", store.session_url(job.id)
    job.issue(Ticket(place, top, store.location, session.created_at, url, adopted=True))
    return job


def download_result(store: Store, session: Session, job: Job) -> None:
    section = session.metadata.get("result")
    result = parse_result(
        (section if isinstance(section, dict) else {}) | {"status": session.status}
    )
    wanted = {job.result_seed: result.start and result.file_id}
    if result.conversation_id:
        transcript = session.transcript
        wanted[job.result_conversation] = transcript.file_id if transcript else None
    for path, file_id in wanted.items():
        if file_id:
            with disk.replacing(path) as file:
                file.writelines(store.read_file(file_id))
    job.finish(result)
