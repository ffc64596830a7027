"""The signal that Slurm sends before a time limit. The runner gets it, and passes it on."""

import contextlib
import os
import re
import signal
from pathlib import Path

from git_teleport.model.events import Signal
from git_teleport.processes import ProcessTable
from git_teleport.runner.mailbox import Mailbox

# SIGTERM itself tells the runner that the job is over, so a warning by that name comes as this.
FOR_SIGTERM = signal.SIGVTALRM.value
PASSED_ON = ("HUP", "INT", "QUIT", "ABRT", "USR1", "USR2", "ALRM", "URG", "XCPU", "VTALRM")


def pass_on(controls: Mailbox) -> None:
    def handle(number: int, _: object) -> None:
        meant = signal.SIGTERM if number == FOR_SIGTERM else signal.Signals(number)
        with contextlib.suppress(OSError):
            if not (listeners := _listeners(meant)):
                controls.put(Signal(meant.name))
            for pid in listeners:
                os.kill(pid, meant)

    for name in PASSED_ON:
        signal.signal(signal.Signals[f"SIG{name}"], handle)


def _listeners(number: int) -> list[int]:
    """The outermost processes that handle it. It would kill a shell that only waits for them."""
    table = ProcessTable()
    found, pending = [], table.children(os.getpid())
    while pending:
        with contextlib.suppress(OSError):
            status = Path(f"/proc/{(pid := pending.pop())}/status").read_bytes()
            caught = re.search(rb"SigCgt:\s*(\w+)", status)
            if caught and int(caught[1], 16) >> number - 1 & 1:
                found.append(pid)
            else:
                pending += table.children(pid)
    return found
