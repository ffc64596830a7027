"""Handing planned jobs to their environment, and then to a supervisor.

A launch imports this while it waits for the environment, and with it all that the rest needs.
"""

import contextlib
from collections.abc import Iterator
from typing import BinaryIO

from git_teleport import disk
from git_teleport.environments.base import Environment, Unconfirmed
from git_teleport.environments.batch import Batch, Cargo
from git_teleport.environments.definition import Definition
from git_teleport.errors import Failure
from git_teleport.jobs import reconcile
from git_teleport.jobs.forge import source_remote
from git_teleport.jobs.options import RunOptions
from git_teleport.jobs.outcome import reservation
from git_teleport.jobs.plan import Beginning
from git_teleport.jobs.state import JobState, Launch
from git_teleport.jobs.supervisor import Charge, start
from git_teleport.model.status import Status
from git_teleport.seed.assemble import Thinness
from git_teleport.seed.capture.commit_leaks import refuse_committed_secrets
from git_teleport.seed.create import Ladder
from git_teleport.session.shipment import Shipment


class Dispatch:
    """The jobs count as watched until `watching` closes."""

    def __init__(
        self, batch: Batch, environment: Environment, watching: contextlib.ExitStack | None
    ) -> None:
        self._batch, self._environment, self._watching = batch, environment, watching
        self.jobs = [JobState(spec.id) for spec in batch.specs]

    def start(self, cargo: Cargo, resumable: Shipment | None, launch: Launch) -> tuple[Batch, int]:
        """Returns the batch as it was sent, and how many bytes that took."""
        batch, environment, jobs = self._batch, self._environment, self.jobs
        is_ours_to_record = not environment.abilities.queues_in_store
        with contextlib.ExitStack() as held:
            with _deleted_on_failure(jobs):
                specs = [
                    reservation.reserve(job, spec, batch.captured)
                    for job, spec in zip(jobs, batch.specs, strict=True)
                ]
                batch = batch._replace(specs=specs)
                if is_ours_to_record:
                    specs = reconcile.prepare_sessions(
                        jobs, batch, resumable or _bare(batch, cargo)
                    )
                uploaded = environment.submit(batch, cargo)
                locks = [held.enter_context(disk.locked(job.supervisor_lock)) for job in jobs]
                # All is known here before they start, so that none runs unknown if we are killed.
                launch = launch._replace(first=jobs[0].id)
                for rank, (job, spec) in enumerate(zip(jobs, specs, strict=True)):
                    held.enter_context(reconcile.exclusively(job))
                    if self._watching:
                        self._watching.enter_context(job.watched())
                    if spec.session.status == Status.QUEUED:
                        job.queued.touch()
                    job.prepare(spec)
                    job.mark_unread()
                    url = batch.store.session_url(job.id)
                    job.begin(launch._replace(session_url=url, rank=rank))
            with _then_supervised(jobs, locks, environment):
                self._release()
            if is_ours_to_record:
                reconcile.publish_sessions(jobs, batch, batch.warn)
        return batch, uploaded

    @contextlib.contextmanager
    def accounted_for(self) -> Iterator[None]:
        """Names those that outlive a broken launch. Ctrl-C cancels them, as it would later."""
        try:
            yield
        except BaseException as error:
            for job in (job for job in self.jobs if job.exists):
                if isinstance(error, KeyboardInterrupt):
                    job.cancel()
                fate = "is being cancelled" if job.is_cancelled else "goes on"
                self._batch.warn(
                    f"job {job.id} may have started, and {fate}; 'inbox' tells how it ends"
                )
            raise

    def _release(self) -> None:
        try:
            self._environment.release()
        except Unconfirmed as failure:
            self._batch.warn(
                f"the launch was not confirmed, and may have failed: {failure.message}"
            )
        except Failure:
            for job in self.jobs:
                job.delete()
            raise


def resumable_work(batch: Batch) -> Shipment | None:
    """The work as other clones can complete it from a remote, for the store."""
    captured, default = batch.captured, batch.captured.default_branch()
    if captured.snapshot.commits and default and default.oid:
        try:
            if not batch.store.encrypted:
                refuse_committed_secrets(captured)
            return batch.work(Thinness(remote=True), Ladder(("head",)))
        except Failure as error:  # the job can run without them
            if error.code != "too_large":
                batch.warn(f"the store is given none of your commits, since {error.message}")
    return None


def _bare(batch: Batch, cargo: Cargo) -> Shipment:
    """The work without its commits. History is never stored for a record alone."""
    commits, sent = tuple(batch.captured.snapshot.commits), cargo.work
    if cargo.leans_on_host or (commits and not sent.seed.header.prerequisites):
        return batch.work(Thinness(since=commits), Ladder(("head",), None))
    return sent


def launch_of(
    batch: Batch, definition: Definition, options: RunOptions, beginning: Beginning
) -> Launch:
    checkout = batch.captured.checkout
    remote = source_remote(checkout, batch.captured.snapshot.branch) if options.push else None
    return Launch(
        definition,
        batch.store.location,
        batch.store.encrypted,
        str(checkout.top),
        str(checkout.git_dir),
        push_to=remote.name if remote else None,
        notify_command=checkout.config.get("teleport.notifyCommand"),
        follows=next(iter(beginning.earlier_turns), None),
        is_scheduled=bool(beginning.described),
    )


@contextlib.contextmanager
def _deleted_on_failure(jobs: list[JobState]) -> Iterator[None]:
    try:
        for job in jobs:
            disk.private_directory(job.path)
        yield
    except BaseException:
        for job in jobs:
            job.delete()
        raise


@contextlib.contextmanager
def _then_supervised(
    jobs: list[JobState], locks: list[BinaryIO], environment: Environment
) -> Iterator[None]:
    """Also if the block is interrupted, since they may have started all the same."""
    charges = list(map(Charge, jobs, locks))
    try:
        yield
        with contextlib.ExitStack() as connected:
            start(
                [
                    each._replace(descriptors=_descriptors(environment, each.job, connected))
                    for each in charges
                ]
            )
    except BaseException:
        if jobs[0].exists and not locks[0].closed:
            start(charges)
        raise


def _descriptors(
    environment: Environment, job: JobState, connected: contextlib.ExitStack
) -> tuple[int, ...]:
    """Made here, where a password can be asked for. Should that fail, the supervisor tries."""
    with contextlib.suppress(Failure):
        channel = environment.connect(job.id, interactive=True)
        return connected.enter_context(contextlib.closing(channel)).descriptors
    return ()
