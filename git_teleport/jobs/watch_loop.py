"""Running a job again whenever the work changes. Only the latest run is kept."""

import contextlib
import contextvars
import threading
import time
from collections.abc import Generator, Iterator

from git_teleport.errors import Failure
from git_teleport.jobs import gc
from git_teleport.jobs.follow import Follower
from git_teleport.jobs.launch import Launched, Launcher
from git_teleport.jobs.options import RunOptions
from git_teleport.jobs.own_output import own_output
from git_teleport.jobs.state import JobState
from git_teleport.progress import Progress, Warn
from git_teleport.repo.checkout import Checkout
from git_teleport.seed.capture.capture import Capture
from git_teleport.session.service.file_events import open_file_events
from git_teleport.session.service.lookout import Lookout
from git_teleport.session.snapshot import CaptureOptions, take_snapshot
from git_teleport.session.surroundings import surroundings

_SETTLE = 0.2  # seconds, in which an editor saves all of its files
_LONGEST_SLEEP = 3600.0
_NOT_WATCHABLE = ("input", "terminal", "agent", "revision", "branch", "reuse_branch", "push")


class WatchLoop:
    """Iterate over `runs`. A thread cancels each as soon as it is stale."""

    def __init__(
        self, options: RunOptions, store_option: str | None, progress: Progress, warn: Warn
    ) -> None:
        if stray := next((name for name in _NOT_WATCHABLE if getattr(options, name)), None):
            option = "tty" if stray == "terminal" else stray.replace("_", "-")
            raise Failure("usage", f"--watch cannot go with --{option}", hint="leave one out")
        exclude = (*options.exclude, *own_output(Checkout.current()))  # or each run starts another
        self._options = options._replace(no_branch=True, exclude=exclude)
        self._store_option = store_option
        self._progress, self._warn = progress, warn
        self._here = surroundings(store_option)
        self._context = contextvars.copy_context()  # the caller's, which outlasts this call
        self._stirred, self._is_closed = threading.Event(), False
        self._jobs: list[JobState] = []
        self._state: object = None  # of the work that they were given

    def runs(self) -> Generator[Launched, None, None]:
        act = self._context.run
        with contextlib.closing(open_file_events()) as events:
            lookout = Lookout(events, self._stirred.set, _SETTLE)
            act(lambda: lookout.look(Checkout.current()))  # before the first snapshot is taken
            while True:
                with contextlib.ExitStack() as watching:
                    if launched := act(self._launch, watching):
                        watching.enter_context(self._until_stale(lookout))
                        yield launched
                        if self._options.dry_run:
                            return
                    else:
                        act(self._await_change, lookout)

    def _launch(self, watching: contextlib.ExitStack) -> Launched | None:
        """Only the first may fail for good: an edit can mend whatever an edit has broken."""
        try:
            launcher = Launcher(self._progress, self._warn, watching)
            launched = launcher.run(self._options, self._store_option)
        except Failure as failure:
            if not self._jobs:
                raise
            self._warn(f"this change cannot be run: {failure.message}")
            self._state = None
            return None
        stale, self._jobs = self._jobs, launched.jobs
        self._state = _state_of(launched.batch.captured)
        for job in self._jobs:
            job.mark_read()
        try:
            if ids := [job.id for job in stale if job.exists]:
                gc.remove(self._here, ids, self._warn, force=True, dry_run=False)
        except Failure as failure:
            self._warn(f"the run before this one is not deleted: {failure.message}")
        return launched

    @contextlib.contextmanager
    def _until_stale(self, lookout: Lookout) -> Iterator[None]:
        """Leaving waits for a change, and then for the run to have freed its checkout."""

        def look_out() -> None:
            self._await_change(lookout)
            self._cancel()

        thread = threading.Thread(target=self._context.copy().run, args=(look_out,), daemon=True)
        thread.start()
        try:
            yield
            if self._jobs:
                thread.join()
            for job in self._jobs:
                with contextlib.suppress(Failure):
                    self._context.run(Follower(job).wait)
        except BaseException:
            self._cancel()
            raise
        finally:
            self._is_closed = thread.is_alive()
            self._stirred.set()

    def _cancel(self) -> None:
        for job in (job for job in self._jobs if not job.has_ended):
            job.cancel()

    def _await_change(self, lookout: Lookout) -> None:
        while not self._is_closed:
            if (pause := lookout.due - time.monotonic()) > 0:
                self._stirred.wait(min(pause, _LONGEST_SLEEP))
                self._stirred.clear()
                continue
            try:
                if lookout.look(checkout := Checkout.current()) and self._differs(checkout):
                    return
            except (Failure, OSError):  # as in the middle of a rebase; a launch says what it is
                time.sleep(1)
                return

    def _differs(self, checkout: Checkout) -> bool:
        """A file that was saved as it was, or that does not travel, is no change."""
        options = self._options
        wanted = CaptureOptions(options.untracked, options.include, options.exclude)
        captured = take_snapshot(checkout, wanted, self._here.store)
        with captured.on_trial(keep=False):
            return _state_of(captured) != self._state


def _state_of(captured: Capture) -> object:
    inner = [_state_of(each.capture) for each in captured.submodules]
    return captured.snapshot.head, captured.snapshot.files_tree, inner
