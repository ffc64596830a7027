"""Starting jobs: any number of them from one capture, in one environment. All start, or none.

This imports little until the environment is being reached.
"""

import contextlib
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from git_teleport import disk
from git_teleport.environments import choose
from git_teleport.environments.base import require_ready
from git_teleport.environments.definition import Definition
from git_teleport.environments.kinds import open_environment
from git_teleport.errors import Failure
from git_teleport.jobs.options import RunOptions
from git_teleport.progress import Progress, Warn
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.config import Config
from git_teleport.runner.folder import jobs_home
from git_teleport.stores.choose import chosen_location, open_store

if TYPE_CHECKING:
    from git_teleport.environments.batch import Batch
    from git_teleport.jobs.forwarding import Forwarding
    from git_teleport.jobs.plan import Beginning
    from git_teleport.jobs.state import JobState
    from git_teleport.stores.base import Store


class Launched(NamedTuple):
    batch: "Batch"  # as it was planned
    jobs: list["JobState"]  # none after a dry run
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

        def prepare(scratch: Path) -> tuple["Store", "Beginning"]:
            from git_teleport.session.snapshot import CaptureOptions, take_snapshot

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
        prepare: Callable[[Path], tuple["Store", "Beginning"]],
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
            from git_teleport.jobs.dispatch import Dispatch, launch_of, resumable_work

            dispatch = Dispatch(batch, environment, self.watching)
            with dispatch.accounted_for():
                with batch.captured.on_trial(keep=not options.dry_run):
                    is_recorded = not (options.dry_run or environment.abilities.queues_in_store)
                    resumable = resumable_work(batch) if is_recorded else None
                    require_ready(environment.name, environment.check())  # which waits for it
                    environment.accept(batch, self.warn)
                    cargo = environment.pack(batch)
                    if options.dry_run:
                        return Launched(batch, [])
                    launch = launch_of(batch, environment.definition, options, beginning)
                    batch, uploaded = dispatch.start(cargo, resumable, launch)
                if options.revision is None and beginning.is_work_tree:
                    _leave_marks(batch)
                if forwarding:
                    first = dispatch.jobs[0]
                    forwarding.start(first.id, is_queued=first.queued.exists())
                return Launched(batch, dispatch.jobs, uploaded)

    def _forwarding(self, options: RunOptions, definition: Definition) -> "Forwarding | None":
        if not options.ports:
            return None
        if not self.watching:
            hint = "start the job without it, and then use 'git teleport attach -L PORT ID'"
            raise Failure("usage", "-L lasts only while a job is in the foreground", hint=hint)
        from git_teleport.jobs.forwarding import Forwarding

        forwarding = Forwarding(options.ports, open_environment(definition), self.warn)
        return self.watching.enter_context(contextlib.closing(forwarding))


def _definition(options: RunOptions, config: Config, store_option: str | None) -> Definition:
    definition = choose.named(options.env, config, chosen_location(store_option, config))
    return choose.with_assignments(definition, options.settings)


def _leave_marks(batch: "Batch") -> None:
    from git_teleport.session.send import leave_marks

    with contextlib.suppress(OSError):  # without them, resuming a job needs a flag
        for spec in batch.specs:
            leave_marks(batch.captured, spec.session, spec.session.work)
