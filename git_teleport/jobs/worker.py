"""Serving a hub's queue. A result stays on the worker's disk until the hub has it."""

import contextlib
import os
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from git_teleport import disk, shapes
from git_teleport.errors import Failure, NotFound
from git_teleport.jobs.confinement import NO_CONFINEMENT, Confinement
from git_teleport.jobs.file_service import FileService
from git_teleport.jobs.leased_job import LeasedJob, left_by_lost_worker, send_output
from git_teleport.jobs.stored_log import size_in_store
from git_teleport.jobs.stored_result import store_result
from git_teleport.model.course import Course
from git_teleport.model.result import LEASE_EXPIRED, LOST, Result
from git_teleport.model.status import Status
from git_teleport.repo.config import Config
from git_teleport.runner.folder import Folder
from git_teleport.runner.provisions import Provisions
from git_teleport.stores.hub.queue import Claim, JobQueue
from git_teleport.stores.hub.retry import Transient
from git_teleport.stores.hub.store import HubStore

_CLAIM_WAIT = 20
_REDELIVERY = 5  # seconds between looks for results that are still here


class Lease(NamedTuple):
    """Kept beside a job's folder, out of a confined job's reach. Useless without the token."""

    hub: str
    environment: str
    job_id: str
    secret: str


class Worker(NamedTuple):
    queue: JobQueue
    name: str
    users: Sequence[str]
    slots: int
    wrapper: str | None  # a shell command, which is given the runner's as its arguments
    agent: str | None
    config: Config
    report: Callable[[str], None]
    provisions: Provisions = Provisions()
    confinement: Confinement = NO_CONFINEMENT  # of the jobs of `users`

    def serve(self) -> None:
        """Until its environment is removed, when it lets its jobs end, or it is interrupted.

        An interruption cancels them, and their changes are sent back.
        """
        self.queue.register(self.name, self.users, self.agent)
        self.report(f"Serving {self.name} for {self.queue.store.location}")
        threading.Thread(target=self._keep_delivering, daemon=True).start()
        threading.Thread(target=self._files.serve, daemon=True).start()
        running: dict[threading.Thread, threading.Event] = {}
        try:
            try:
                self._take_jobs(running)
            except NotFound:
                self.report(f"{self.name} was removed; stopping once its jobs have ended")
            except Failure:
                _join(running)
                raise
            _join(running)
        finally:
            for stop in running.values():
                stop.set()
            with contextlib.suppress(KeyboardInterrupt):  # git repeats the terminal's signal
                _join(running)
            _join(running)
            self._files.withdraw()

    @property
    def _files(self) -> FileService:
        return FileService(self.queue, self.name, self.users, self.wrapper)

    def _take_jobs(self, running: dict[threading.Thread, threading.Event]) -> None:
        slots: dict[threading.Thread, int] = {}
        while True:
            for thread in [each for each in running if not each.is_alive()]:
                del running[thread], slots[thread]
            if len(running) >= self.slots:
                time.sleep(0.05)
            elif claim := self._claim():
                stop, slot = threading.Event(), min(set(range(self.slots)) - {*slots.values()})
                (thread := threading.Thread(target=self._run, args=(claim, stop, slot))).start()
                running[thread], slots[thread] = stop, slot

    def _claim(self) -> Claim | None:
        try:
            return self.queue.claim(self.name, self.users, _CLAIM_WAIT)
        except Transient as failure:
            self.report(f"{failure.message}; still trying")
            time.sleep(5)
            return None

    def _run(self, claim: Claim, stop: threading.Event, slot: int) -> None:
        session, store = claim.session, self.queue.leased_store(claim.lease)
        self.report(f"Job {session.id} from {claim.owner}: {session.title}")
        root = _home() / f"{session.id}-{os.urandom(4).hex()}"
        lease = Lease(store.location, self.name, session.id, claim.lease)
        try:
            with disk.locked(root / "lock"):
                disk.write_file(root / "lease", shapes.dumps(lease))
                folder = Folder(disk.private_directory(root / "job"))
                confinement = self.confinement if claim.owner in self.users else NO_CONFINEMENT
                folder.provide(confinement.narrowed(self.provisions))
                folder.note_course(
                    Course(os.uname().nodename, slot=slot, file_queue=self._files.name)
                )
                with (job := LeasedJob(claim, store, folder, stop, confinement)).leased():
                    result = job.carry_out(self.agent, self.wrapper, self.config)
                    self._deliver(store, session.id, folder, result)
        except (Failure, OSError) as error:
            self.report(f"Job {session.id} is kept in {root} until the hub takes it: {error}")

    def _keep_delivering(self) -> None:
        """What a worker that was killed, or cut off from the hub, has left."""
        while True:
            for path in _home().glob("*/lease"):
                with contextlib.suppress(Failure, OSError, ValueError):
                    self._deliver_kept(path.parent)
            time.sleep(_REDELIVERY)

    def _deliver_kept(self, root: Path) -> None:
        lease, folder = shapes.loads(Lease, (root / "lease").read_bytes()), Folder(root / "job")
        if (lease.hub, lease.environment) != (self.queue.store.location, self.name):
            return
        with disk.locked(root / "lock", wait=False):
            if (root / "lease").exists() and not folder.has_runner():
                store = self.queue.leased_store(lease.secret)
                with contextlib.suppress(Failure, OSError):
                    sent = size_in_store(store, lease.job_id)
                    send_output(store, lease.job_id, folder.streams.tail(lambda: False, sent))
                self._deliver(store, lease.job_id, folder, left_by_lost_worker(folder))

    def _deliver(self, store: HubStore, job_id: str, folder: Folder, result: Result) -> None:
        """Raises Failure if it is worth trying again."""
        kept = _home() / f"{job_id}.seed"
        where = f"'{kept}' on {os.uname().nodename}"
        try:
            is_late = bool((stored := store.session(job_id).result) and stored.may_be_completed)
            is_stored = store_result(
                store, job_id, folder, _late(result) if is_late else result, where
            )
            told = "had been given up; the hub now has what it left" if is_late else result.status
            self.report(f"Job {job_id} {told}")
        except (Failure, OSError) as error:
            is_just_late = Failure.of(error).code == "job_finished" and not stored
            if isinstance(error, Transient) or is_just_late:
                raise
            is_stored = False
            self.report(f"Job {job_id} was given up: {error}")
        if not is_stored and folder.result_seed.exists():
            self.report(f"Job {job_id} left its result in {folder.result_seed.rename(kept)}")
        disk.remove(folder.path.parent)


def _late(result: Result) -> Result:
    """A job that the hub has failed stays failed, but its changes and its exit code count."""
    summary, notes = "its worker was lost, and came back", result.notes
    if result.reason != LOST:
        summary += f"; by then the job was {result.status}"
        notes = (*filter(None, [result.summary]), *notes)
    reason = LOST if result.exit_code is None else LEASE_EXPIRED
    return result._replace(status=Status.FAILED, reason=reason, summary=summary, notes=notes)


def _join(threads: dict[threading.Thread, threading.Event]) -> None:
    # An interrupted `join` would leave its thread marked as ended.
    while any(each.is_alive() for each in threads):
        time.sleep(0.05)


def _home() -> Path:
    return disk.data_home() / "claimed"
