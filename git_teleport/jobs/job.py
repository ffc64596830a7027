"""One job, as the API gives it and the verbs use it."""

import contextlib
import functools
import os
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from git_teleport import shapes
from git_teleport.errors import Failure, Refusal
from git_teleport.jobs.follow import Follower, catch_up
from git_teleport.jobs.receipts import ApplyReceipt, JobReceipt, Log
from git_teleport.jobs.state import JobState, Notification, known_job
from git_teleport.model.counts import Counts
from git_teleport.model.events import LARGEST_SCREEN, Input, Resize, Signal
from git_teleport.model.session import Screen, SessionContext
from git_teleport.model.status import Status
from git_teleport.model.work import StayedBehind
from git_teleport.progress import Warn
from git_teleport.repo.checkout import Checkout
from git_teleport.session.surroundings import checkout_if_any, surroundings
from git_teleport.units import KIB

if TYPE_CHECKING:
    from git_teleport.environments.base import Environment
    from git_teleport.jobs.job_shell import JobShell
    from git_teleport.jobs.launch import Launched

Acting = Callable[[], contextlib.AbstractContextManager[None]]
_CANCELLING = 60  # seconds
_INPUT_PIECE, _INPUT_PIECES = 256 * KIB, 16


class Job:
    """It outlives this object and this process. `Teleport.job` finds it again."""

    def __init__(self, state: JobState, acting: Acting, warn: Warn) -> None:
        self.state, self._acting, self._warn = state, acting, warn
        self.id, self.output_file = state.id, str(state.output)

    def __repr__(self) -> str:
        return f"<Job {self.id}>"

    @property
    def title(self) -> str:
        return self.state.spec().session.title

    @property
    def environment(self) -> str:
        return self.state.launch().environment.name

    @property
    def session_url(self) -> str | None:
        return self.state.launch().session_url

    @property
    def matrix(self) -> dict[str, str]:
        return self.state.spec().context.matrix

    @property
    def status(self) -> str:
        return str(self.state.status)

    def wait(self, timeout: float | None = None) -> JobReceipt:
        """Wait for the end, and make its branch. A job that fails raises nothing."""
        with self._acting(), self.state.watched():
            self.await_end(timeout)
            launch = self.state.launch()
            has_origin = not launch.adopted and os.path.isdir(launch.checkout)
            return self._land(None if has_origin else checkout_if_any())

    def await_end(self, timeout: float | None = None) -> None:
        """Only wait. Raises Refusal if it takes longer than `timeout` seconds."""
        with self._acting():
            self._look_for_late_result()
            if not Follower(self.state).wait(timeout):
                raise Refusal(
                    "job_running",
                    f"job {self.id} is still {self.status}",
                    hint=f"wait again, or stop it with 'git teleport cancel {self.id}'",
                )

    def pull(self, *, apply: bool = False, allow_conflicts: bool = False) -> JobReceipt:
        """Make the branch of a job that has ended. `apply` also merges it into the work tree."""
        if allow_conflicts and not apply:
            raise Failure("usage", "--allow-conflicts needs --apply")
        with self._acting():
            checkout = Checkout.current() if apply else checkout_if_any()
            self.require_ended()
            receipt = self._land(checkout)
            if not (apply and checkout):
                return receipt
            from git_teleport.jobs.outcome.apply import apply_changes

            applied = apply_changes(self.state, checkout, with_conflicts=allow_conflicts)
            return ApplyReceipt(*vars(receipt).values(), *shapes.to_json(applied).values())

    def cancel(self) -> Notification:
        """Stop it and every process that it started. What it has changed still comes back."""
        with self._acting():
            self.state.cancel()
            grace = self.state.spec().context.grace or 0
            try:
                has_ended = Follower(self.state).wait(_CANCELLING + grace)
            except Failure as failure:
                failure.message = f"job {self.id} is not cancelled yet: {failure.message}"
                catch_up([self.state], patient=False)  # so that one keeps trying
                raise
            if not has_ended:
                self._warn(f"job {self.id} was asked to stop, but has not yet")
            return self.state.notification()

    def logs(self, *, follow: bool = False) -> Log:
        """With `follow`, all of it, once the job has ended."""
        text = b"".join(self.stream(follow=follow)).decode(errors="replace")
        log = Log(text)
        log.id, log.status, log.output_file, log.output = (
            self.id,
            self.status,
            self.output_file,
            text,
        )
        return log

    def stream(
        self, *, follow: bool = True, offset: int = 0, pauses: bool = True, may_prompt: bool = True
    ) -> Iterator[bytes]:
        """The output as it comes, with an empty chunk whenever there is no more for now.

        Without `may_prompt`, a connection that is lost is made again only if it needs no password.
        """
        follower = Follower(self.state, may_prompt=may_prompt)

        def goes_on() -> bool:
            with self._acting():
                return follow and follower.goes_on()

        with self._acting():
            self._fetch_log()
            for _, failure in catch_up([] if follow else [self.state]):
                self._warn(f"there may be more: {failure.message}")
        return self.state.streams.tail(goes_on, offset, pauses=pauses)

    def output_size(self) -> int:
        """In bytes, so far."""
        with self._acting():
            catch_up([self.state])
        return self.state.streams.size

    def write(self, data: bytes) -> None:
        """To its standard input, if it was started with `input`. No bytes end the input."""
        with self._acting():
            if not self._context.takes_input:
                hint = "start it with 'git teleport run --input'"
                raise Failure("no_input", f"job {self.id} takes no input", hint=hint)
            follower, outbox = Follower(self.state), self.state.outbox
            for start in range(0, len(data) or 1, _INPUT_PIECE):
                while (
                    not self._context.terminal  # keys are few, and must never block the keyboard
                    and follower.goes_on()
                    and (len(outbox.names()) >= _INPUT_PIECES or self.state.controls.is_full)
                ):
                    time.sleep(0.01)
                piece = data[start : start + _INPUT_PIECE].decode(errors="surrogateescape")
                self.state.deliver(outbox, Input(piece))

    def resize(self, rows: int, columns: int) -> None:
        """Its terminal, if it was started with one."""
        if not self._context.terminal:
            hint = "start it with 'git teleport run --tty'"
            raise Failure("no_terminal", f"job {self.id} has no terminal", hint=hint)
        if not all(0 < each <= LARGEST_SCREEN for each in (rows, columns)):
            raise Failure("usage", f"no terminal has {rows} rows and {columns} columns")
        with self._acting():
            if not self.state.has_ended:
                self.state.outbox.put(Resize(rows, columns))

    @contextlib.contextmanager
    def forward(self, *ports: str | int) -> Iterator[None]:
        """Meanwhile each PORT or "LOCAL_PORT:PORT" on 127.0.0.1 leads to the job's machine."""
        from git_teleport.jobs.forwarding import Forwarding

        with contextlib.ExitStack() as stack:
            with self._acting():
                forwarding = Forwarding(ports, self._environment(), self._warn)
                stack.callback(forwarding.close)
                if not self.state.has_ended:
                    forwarding.start(self.id, is_queued=self.status == Status.QUEUED)
            yield

    def shell(
        self, command: Sequence[str] = (), *, terminal: Screen | None = None
    ) -> "contextlib.closing[JobShell]":
        """Start `command`, or else the account's shell, in the job's checkout. Use it in `with`."""
        from git_teleport.jobs.job_shell import JobShell

        with self._acting():
            (environment := self._environment()).require_entrance("open a shell")
            catch_up([] if self.state.has_ended else [self.state])
            if self.status == Status.QUEUED:
                message = f"job {self.id} is still queued, and has no checkout yet"
                raise Failure("job_queued", message, hint="try again once it runs")
            link = environment.enter(self.id, interactive=True)
            return contextlib.closing(JobShell(link, command, terminal))

    def send_signal(self, number: int) -> None:
        """To its command, as soon as that runs."""
        with self._acting():
            if Follower(self.state).goes_on():
                self.state.outbox.put(Signal(signal.Signals(number).name))

    def require_ended(self) -> None:
        with self._acting():
            self._look_for_late_result()
            for _, failure in catch_up([] if self.state.has_ended else [self.state]):
                raise failure
            if not self.state.has_ended:
                hint = f"wait for it with 'git teleport wait {self.id}'"
                raise Failure("job_running", f"job {self.id} is still {self.status}", hint=hint)

    @functools.cached_property
    def _context(self) -> SessionContext:
        return self.state.spec().context

    def _environment(self) -> "Environment":
        from git_teleport.environments.kinds import open_environment

        if not (definition := self.state.launch().environment).kind:
            hint = "ask on the machine that started it, or add its host with 'git teleport env add'"
            raise Failure("unreachable", f"no environment here reaches job {self.id}", hint=hint)
        return open_environment(definition)

    def _fetch_log(self) -> None:
        if self.state.log_elsewhere.exists():
            from git_teleport.jobs.adopt import fetch_log

            try:
                fetch_log(self.state)
            except Failure as failure:
                self._warn(": ".join(filter(None, (failure.message, failure.hint))))

    def _look_for_late_result(self) -> None:
        if self.state.has_ended and self.state.ending().may_be_completed:
            from git_teleport.jobs.reconcile import reconcile

            with contextlib.suppress(Failure), self.state.launch().acting():
                reconcile(self.state)
            if not self.state.has_ended:
                Follower(self.state).wait()

    def _land(self, checkout: Checkout | None) -> JobReceipt:
        state, result = self.state, self.state.ending()
        artifacts: list[str] = []
        warnings: list[str] = []
        if result.has_changes:
            from git_teleport.jobs.outcome.land import land

            artifacts, warnings = land(state, checkout)
        if result.may_be_completed:
            warnings.append("if its worker returns, what the job left will be in 'inbox'")
        elif state.told() != result.status and not state.is_settled:
            catch_up([state], patient=False)
            if not state.is_settled:
                warnings.append(
                    "the store does not show yet how it ended, but will once it is back"
                )
        state.mark_read()
        told, pushed = vars(state.notification()), bool(state.taken().pushed_as)
        return JobReceipt(**told, pushed=pushed, artifacts=artifacts, warnings=warnings)


class LaunchReceipt(NamedTuple):
    jobs: list[Job]  # none after a dry run
    environment: str
    matrix: list[dict[str, str]]  # one for each job, which is empty outside a matrix
    directory: str  # the top of the work tree
    counts: Counts
    left_behind: list[StayedBehind]
    uploaded_bytes: int

    @classmethod
    def of_running(cls, job: Job) -> "LaunchReceipt":
        """For a turn that needed no new job."""
        return cls(
            [job], job.environment, [job.matrix], job.state.launch().checkout, Counts(), [], 0
        )

    @classmethod
    def of(cls, launched: "Launched", jobs: list[Job]) -> "LaunchReceipt":
        from git_teleport.session.receipts import stayed_behind

        captured, specs = launched.batch.captured, launched.batch.specs
        return cls(
            jobs,
            specs[0].session.environment_id or "",
            [spec.context.matrix for spec in specs],
            str(captured.checkout.top),
            launched.batch.counts,
            stayed_behind(captured.all_left_behind()),
            launched.uploaded_bytes,
        )


def find_job(name: str, store_option: str | None) -> JobState:
    """One that this machine knows, or else one that the store does. A prefix of its id will do."""
    if job := known_job(name):
        return job
    from git_teleport.jobs.adopt import adopt

    here = surroundings(store_option)
    return adopt(here, here.store.session(name))
