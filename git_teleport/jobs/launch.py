"""Starting jobs: any number of them from one capture, in one environment. All start, or none."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

from git_teleport import disk
from git_teleport.environments import choose
from git_teleport.environments.base import Environment, Unconfirmed, require_ready
from git_teleport.environments.definition import Definition
from git_teleport.environments.kinds import open_environment
from git_teleport.errors import Failure
from git_teleport.jobs.options import RunOptions
from git_teleport.jobs.state import JobState, Launch
from git_teleport.model.status import Status
from git_teleport.progress import Progress, Warn
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.config import Config
from git_teleport.runner.folder import jobs_home
from git_teleport.session.snapshot import CaptureOptions, take_snapshot
from git_teleport.stores.base import Store
from git_teleport.stores.choose import chosen_location, open_store

if TYPE_CHECKING:
    from git_teleport.environments.batch import Batch, Cargo
    from git_teleport.jobs.forwarding import Forwarding
    from git_teleport.jobs.plan import Beginning
    from git_teleport.session.shipment import Shipment


class Launched(NamedTuple):
    batch: "Batch"  # as it was planned
    jobs: list[JobState]  # none after a dry run
    uploaded_bytes: int = 0


class Launcher(NamedTuple):
    progress: Progress
    warn: Warn
    # The jobs count as watched until this closes, so that they notify nobody else.
    watching: contextlib.ExitStack | None = None

    def run(
        self, options: RunOptions, store_option: str | None, *, encrypt: bool | None = None
    ) -> Launched:
        """On the caller's checkout."""
        options.check()
        try:
            checkout = Checkout.current()
        except Failure as failure:
            if failure.code == "not_a_repository":
                definition = _definition(options, Config.read(), store_option)
                with contextlib.closing(open_environment(definition)) as environment:
                    require_ready(environment.name, [failure, *environment.check()])
            raise

        def prepare(scratch: Path) -> tuple[Store, "Beginning"]:
            store = open_store(store_option, checkout.config, encrypt=encrypt)
            wanted = options.untracked, options.include, options.exclude, options.revision
            captured = take_snapshot(checkout, CaptureOptions(*wanted), store, warn=self.warn)
            from git_teleport.jobs.plan import beginning_at

            return store, beginning_at(captured, options, store, scratch, self.warn)

        definition = _definition(options, checkout.config, store_option)
        return self.launch(checkout, definition, options, prepare)

    def launch(
        self,
        checkout: Checkout,
        definition: Definition,
        options: RunOptions,
        prepare: Callable[[Path], tuple[Store, "Beginning"]],
    ) -> Launched:
        """`prepare` is called with a scratch directory, while the environment is being reached."""
        with (
            disk.scratch_directory(jobs_home()) as scratch,
            contextlib.closing(open_environment(definition)) as environment,
        ):
            forwarding = self._forwarding(options, definition)
            environment.begin(checkout, dry_run=options.dry_run)
            try:
                store, beginning = prepare(scratch)
                from git_teleport.jobs.plan import plan

                batch = plan(
                    beginning, options, environment, store, scratch, self.progress, self.warn
                )._replace(is_watched=bool(self.watching))
            except Failure as failure:
                require_ready(environment.name, [failure, *environment.check()])
                raise
            jobs = [JobState(spec.id) for spec in batch.specs]
            with self._accounting_for(jobs):
                with batch.captured.on_trial(keep=not options.dry_run):
                    is_recorded = not (options.dry_run or environment.abilities.queues_in_store)
                    resumable = _resumable(batch) if is_recorded else None
                    require_ready(environment.name, environment.check())  # which waits for it
                    environment.accept(batch, self.warn)
                    cargo = environment.pack(batch)
                    if options.dry_run:
                        return Launched(batch, [])
                    launch = _launch_of(batch, environment.definition, options, beginning)
                    launched = self._start(jobs, batch, cargo, resumable, environment, launch)
                if options.revision is None and beginning.is_work_tree:
                    _leave_marks(batch)
                if forwarding:
                    forwarding.start(jobs[0].id, is_queued=jobs[0].queued.exists())
                return launched

    def _forwarding(self, options: RunOptions, definition: Definition) -> "Forwarding | None":
        if not options.ports:
            return None
        if not self.watching:
            hint = "start the job without it, and then use 'git teleport attach -L PORT ID'"
            raise Failure("usage", "-L lasts only while a job is in the foreground", hint=hint)
        from git_teleport.jobs.forwarding import Forwarding

        forwarding = Forwarding(options.ports, open_environment(definition), self.warn)
        return self.watching.enter_context(contextlib.closing(forwarding))

    def _start(
        self,
        jobs: list[JobState],
        batch: "Batch",
        cargo: "Cargo",
        resumable: "Shipment | None",
        environment: Environment,
        launch: Launch,
    ) -> Launched:
        from git_teleport.jobs import reconcile
        from git_teleport.jobs.outcome import reservation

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
                    if self.watching:
                        self.watching.enter_context(job.watched())
                    if spec.session.status == Status.QUEUED:
                        job.queued.touch()
                    job.prepare(spec)
                    job.mark_unread()
                    url = batch.store.session_url(job.id)
                    job.begin(launch._replace(session_url=url, rank=rank))
            with _then_supervised(jobs, locks, environment):
                self._release(environment, jobs)
            if is_ours_to_record:
                reconcile.publish_sessions(jobs, batch, self.warn)
        return Launched(batch, jobs, uploaded)

    @contextlib.contextmanager
    def _accounting_for(self, jobs: list[JobState]) -> Iterator[None]:
        """Names those that outlive a broken launch. Ctrl-C cancels them, as it would later."""
        try:
            yield
        except BaseException as error:
            for job in (job for job in jobs if job.exists):
                if isinstance(error, KeyboardInterrupt):
                    job.cancel()
                fate = "is being cancelled" if job.is_cancelled else "goes on"
                self.warn(f"job {job.id} may have started, and {fate}; 'inbox' tells how it ends")
            raise

    def _release(self, environment: Environment, jobs: list[JobState]) -> None:
        try:
            environment.release()
        except Unconfirmed as failure:
            self.warn(f"the launch was not confirmed, and may have failed: {failure.message}")
        except Failure:
            for job in jobs:
                job.delete()
            raise


def _definition(options: RunOptions, config: Config, store_option: str | None) -> Definition:
    definition = choose.named(options.env, config, chosen_location(store_option, config))
    return choose.with_assignments(definition, options.settings)


def _resumable(batch: "Batch") -> "Shipment | None":
    """The work as other clones can complete it from a remote, for the store."""
    from git_teleport.seed.assemble import Thinness
    from git_teleport.seed.capture.commit_leaks import refuse_committed_secrets
    from git_teleport.seed.create import Ladder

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


def _bare(batch: "Batch", cargo: "Cargo") -> "Shipment":
    """The work without its commits. History is never stored for a record alone."""
    from git_teleport.seed.assemble import Thinness
    from git_teleport.seed.create import Ladder

    commits, sent = tuple(batch.captured.snapshot.commits), cargo.work
    if cargo.leans_on_host or (commits and not sent.seed.header.prerequisites):
        return batch.work(Thinness(since=commits), Ladder(("head",), None))
    return sent


def _launch_of(
    batch: "Batch", definition: Definition, options: RunOptions, beginning: "Beginning"
) -> Launch:
    from git_teleport.jobs.forge import source_remote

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
    from git_teleport.jobs.supervisor import Charge, start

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


def _leave_marks(batch: "Batch") -> None:
    from git_teleport.session.send import leave_marks

    with contextlib.suppress(OSError):  # without them, resuming a job needs a flag
        for spec in batch.specs:
            leave_marks(batch.captured, spec.session, spec.session.work)
