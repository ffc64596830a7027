"""Running a job's command, and making sure that nothing it started outlives it."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from graphlib import TopologicalSorter
from pathlib import Path
from typing import NamedTuple

from git_teleport.errors import Failure
from git_teleport.model.events import Signal
from git_teleport.model.result import Result
from git_teleport.model.session import Screen
from git_teleport.processes import ProcessTable
from git_teleport.runner.mailbox import Mailbox
from git_teleport.runner.wiring import Wiring

GRACE = 5.0  # seconds between SIGTERM and SIGKILL, unless a job has its own
_POLL = 0.05
_RELAY_PATIENCE = 30.0
_PR_SET_CHILD_SUBREAPER = 36
# Leads the job's process group, and kills it when its input ends, as it does if the runner dies.
# A command with a terminal has a group of its own, which is named on the first line.
_DEAD_MANS_SWITCH = "trap '' HUP INT QUIT TERM; read own && read _; kill -s KILL -- $own 0"


class StandIn:
    """For a command that is a container engine's client. Its descendants are none of our business.

    A subclass reaches the processes that the client stands for.
    """

    def has_started(self) -> bool:
        return False

    def has_ended(self) -> bool:
        return False

    def send_signal(self, name: str) -> None:
        raise NotImplementedError

    def stop(self, client: subprocess.Popen[bytes], *, at_once: bool) -> None:
        """It is called again and again, until the client has ended."""
        client.send_signal(signal.SIGKILL if at_once else signal.SIGTERM)


class Invocation(NamedTuple):
    command: Sequence[str]
    directory: Path
    environment: Mapping[str, str]
    takes_input: bool
    terminal: Screen | None = None
    grace: float | None = None
    relay: StandIn | None = None

    @property
    def time_to_stop(self) -> float:
        return GRACE if self.grace is None else self.grace


class Exit(NamedTuple):
    code: int
    stopped_as: str | None = None  # the status that `should_stop` gave
    failure: Failure | None = None  # of its container. `code` is then 0, unless it has one

    @property
    def as_failed(self) -> Result | None:
        if not self.failure:
            return None
        return Result.of_failure(self.failure)._replace(exit_code=self.code or None)


Launch = Callable[[Invocation, Callable[[bytes], None], Mailbox, Callable[[], str | None]], Exit]


def execute(
    invocation: Invocation,
    write: Callable[[bytes], None],
    controls: Mailbox,
    should_stop: Callable[[], str | None],
) -> Exit:
    """Raises OSError if the command cannot be started."""
    if not (relay := invocation.relay):
        _adopt_orphans()
    screen, environment = invocation.terminal, invocation.environment
    guard = ["/bin/sh", "-c", _DEAD_MANS_SWITCH]
    quiet = subprocess.DEVNULL
    with (
        subprocess.Popen(
            guard, bufsize=0, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, process_group=0
        ) as switch,
        Wiring(write, invocation.takes_input, screen, switch.pid, is_relayed=bool(relay)) as output,
    ):
        environment = {**environment, "TERM": screen.term} if screen else environment
        job = subprocess.Popen(
            invocation.command, cwd=invocation.directory, env=environment, **output.options
        )
        if screen and switch.stdin:
            switch.stdin.write(b"-%d\n" % job.pid)
        output.connect(controls)
        stopped_as = None
        try:
            while job.poll() is None and not (stopped_as := should_stop()):
                if relay and relay.has_ended():
                    break
                if not relay or relay.has_started():
                    _pass_on_signals(job, relay, controls)
                output.copy(_POLL)
        finally:
            if relay:
                _stop_relayed(job, relay, output, invocation.time_to_stop)
            else:
                _stop_everything(job, switch.pid, output, invocation.time_to_stop)
        deadline = time.monotonic() + 1
        while output.copy(0) and time.monotonic() < deadline:
            pass
    code = job.wait()
    return Exit(128 - code if code < 0 else code, stopped_as)


def _pass_on_signals(
    job: subprocess.Popen[bytes], relay: StandIn | None, controls: Mailbox
) -> None:
    for control in controls.take(Signal):
        if isinstance(control, Signal) and control.name in signal.Signals.__members__:
            if relay:
                relay.send_signal(control.name)
            else:
                job.send_signal(signal.Signals[control.name])


def _stop_relayed(
    client: subprocess.Popen[bytes], relay: StandIn, output: Wiring, grace: float
) -> None:
    deadline = time.monotonic() + grace
    while client.poll() is None and time.monotonic() < deadline + _RELAY_PATIENCE:
        relay.stop(client, at_once=time.monotonic() > deadline)
        with contextlib.suppress(OSError):
            output.copy(_POLL / 5)
    client.kill()


def _stop_everything(
    job: subprocess.Popen[bytes], group: int, output: Wiring, grace: float
) -> None:
    asked: set[int] = set()
    deadline = (began := time.monotonic()) + grace
    while (alive := _members(group)) and time.monotonic() < deadline + GRACE:
        is_late = time.monotonic() > deadline
        # What those that were asked start meanwhile may be how they save their work.
        unasked = alive if asked.isdisjoint(alive) else []
        for pid in alive if is_late else unasked:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.kill(pid, signal.SIGKILL if is_late else signal.SIGTERM)
                os.kill(pid, signal.SIGCONT)
        asked.update(unasked)
        with contextlib.suppress(OSError):  # a full disk must not save the job from being stopped
            output.copy(_POLL / 5 if time.monotonic() < began + 1 else 4 * _POLL)
        job.poll()


def _adopt_orphans() -> None:
    """So that a daemon which left the process group can still be found."""
    if sys.platform == "linux":
        with contextlib.suppress(ImportError):
            import ctypes

            ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def _members(group: int) -> list[int]:
    """A job's processes, parents first: a script that saw its child end would carry on, or exit."""
    table = ProcessTable()
    found = {pid for pid, its_group in table.group_of.items() if its_group == group}
    found |= table.descendants([os.getpid(), *found])
    family = TopologicalSorter({pid: [table.parent_of[pid]] for pid in found})
    return [pid for pid in family.static_order() if pid in found and pid != group]
