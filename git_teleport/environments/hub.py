"""A hub's workers. The job is a queued session, and its output comes back as events."""

from pathlib import Path
from typing import TYPE_CHECKING

from git_teleport import disk
from git_teleport.environments.base import Environment, Follower
from git_teleport.errors import Failure, NotFound
from git_teleport.jobs.adopt import download_result
from git_teleport.jobs.state import Job, jobs_home
from git_teleport.model.result import LOST, Result
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.config import Config
from git_teleport.session.shipment import prepare_shipment
from git_teleport.stores.hub.queue import JobQueue
from git_teleport.stores.hub.store import open_hub_store

if TYPE_CHECKING:
    from git_teleport.environments.batch import Batch, Submitted

# A worker's event when it cannot clone the source, and the section that answers it.
NEEDS_HISTORY, HISTORY = "needs_history", "history"


def queue_at(url: str) -> JobQueue:
    return JobQueue(open_hub_store(url, Config.read()))


class HubEnvironment(Environment):
    def check(self) -> list[Failure]:
        problems, name = [], self.place.name
        if Config.read().boolean("teleport.encrypt"):
            hint = "run it with 'git -c teleport.encrypt=false', or on an ssh host"
            problems.append(Failure("encrypted", "workers cannot read encrypted jobs", hint=hint))
        try:
            known = queue_at(self.place.settings["url"]).environments()
        except Failure as failure:
            return [*problems, failure]
        hint = f"start one with 'git teleport worker --env {name}'"
        if not (found := next((each for each in known if each.id == name), None)):
            problems.append(Failure("unknown_environment", f"no worker serves '{name}'", hint=hint))
        elif not found.online:
            problems.append(Failure("offline", f"no worker of '{name}' is online", hint=hint))
        return problems

    def submit(self, batch: "Batch") -> "Submitted":
        from git_teleport.environments.batch import Submitted
        from git_teleport.jobs import reconcile as recording
        from git_teleport.session import record

        shipment, uploaded = None, 0
        for departure in batch.departures:
            with batch.store.draft(departure.job.id) as draft:
                shipment = shipment or prepare_shipment(
                    batch.captured,
                    batch.ladder,
                    batch.scratch,
                    self_contained=not batch.from_source,
                    earlier=lambda: batch.store.sessions(record.keys_of(batch.captured)),
                    reuse=draft.reuse_file,
                    progress=batch.progress,
                )
                uploaded += recording.publish(
                    batch, departure, shipment, draft, "queued", batch.variables
                )
            departure.job.queued.touch()
        assert shipment
        return Submitted(shipment, uploaded, is_published=True)

    def follower(self, job: Job, batch: "Batch") -> Follower:
        return _Events(job, self.place.settings["url"])

    def reconnect(self, job: Job, *, interactive: bool) -> Follower:
        queue_at(self.place.settings["url"]).store.identity()
        return _Events(job, self.place.settings["url"])


class _Events(Follower):
    def __init__(self, job: Job, url: str) -> None:
        self._job, self._url = job, url

    def follow(self) -> None:
        job, queue = self._job, queue_at(self._url)  # its connections are the keeper's own
        try:
            with self.passing_on_cancel(job, lambda: queue.cancel(job.id)):
                self._copy_output(queue)
            session = queue.store.session(job.id)
        except NotFound:
            job.finish(Result(summary="it was deleted from the hub", reason=LOST))
        else:
            download_result(queue.store, session, job)

    def _copy_output(self, queue: JobQueue) -> None:
        with open(self._job.output, "ab") as output:
            have = output.tell()  # from an earlier keeper
            for page in queue.follow_pages(self._job.id):
                if page.status != "queued":
                    self._job.queued.unlink(missing_ok=True)
                for data in (e["data"] for e in page.data if isinstance(e.get("data"), dict)):
                    if data.get("type") == "output":
                        chunk = _bytes_of(str(data.get("text")))
                        output.write(chunk[have:])
                        have = max(0, have - len(chunk))
                    elif data.get("type") == NEEDS_HISTORY and page.status == "running":
                        self._send_history(queue)
                output.flush()

    def _send_history(self, queue: JobQueue) -> None:
        """HEAD's, whatever the worker asks for."""
        from git_teleport.seed.capture.capture import capture_commit
        from git_teleport.seed.create import Ladder, build_seed, write_seed

        job = self._job
        if not (head := job.ticket().head) or HISTORY in queue.store.session(job.id).metadata:
            return
        checkout = Checkout.at(Path(job.ticket().checkout))
        ladder = Ladder.chosen(checkout.config, "head", None)
        with disk.scratch_directory(jobs_home()) as scratch, queue.store.draft(job.id) as draft:
            with build_seed(capture_commit(checkout, head, submodules=False), ladder) as seed:
                write_seed(seed, scratch / "seed")
            draft.amend(metadata={HISTORY: {"file_id": draft.put_file(scratch / "seed").id}})


def _bytes_of(text: str) -> bytes:
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        return text.encode(errors="replace")
