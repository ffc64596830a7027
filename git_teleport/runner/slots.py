"""A host's queue, which has no process of its own.

A ticket counts while its job's runner lives, and a slot is a lock that the runner holds. So one
that is killed gives up either at once.
"""

import contextlib
import os
import sys
from pathlib import Path

from git_teleport import disk
from git_teleport.runner.folder import Folder


class SlotQueue:
    """One for the account, whichever machine, environment or repository a job comes from."""

    def __init__(self, folder: Folder) -> None:
        # Hosts may share a home. A Mac seldom does, and its name follows the network.
        host = "local" if sys.platform == "darwin" else os.uname().nodename
        self._home, self._folder = disk.data_home() / "slots" / host, folder

    def join(self) -> None:
        """Hold the job's `runner_lock`. Joining again changes nothing."""
        with disk.locked(self._home / "queue.lock"):
            tickets = self._tickets()
            if not self._own(tickets):
                number = int(tickets[-1].name.partition("-")[0]) + 1 if tickets else 0
                ticket = self._home / f"{number:012}-{self._folder.path.name}.ticket"
                ticket.symlink_to(self._folder.path)

    def leave(self) -> None:
        if ticket := self._own(self._tickets()):
            ticket.unlink(missing_ok=True)

    def ahead(self) -> int:
        """How many wait that came first."""
        tickets = self._tickets()
        earlier = tickets[: tickets.index(own)] if (own := self._own(tickets)) else []
        if earlier and Folder(earlier[0]).has_runner():
            return len(earlier)
        for dead in (each for each in earlier if not Folder(each).has_runner()):
            dead.unlink(missing_ok=True)
        return sum(each.is_symlink() for each in earlier)

    def take(self, slots: int, held: contextlib.ExitStack) -> int | None:
        """The lowest that is free, until `held` closes."""
        for number in range(slots):
            with contextlib.suppress(BlockingIOError):
                held.enter_context(disk.locked(self._home / f"slot-{number}.lock", wait=False))
                return number
        return None

    def _tickets(self) -> list[Path]:
        return sorted(self._home.glob("*.ticket"))

    def _own(self, tickets: list[Path]) -> Path | None:
        ending = f"-{self._folder.path.name}.ticket"
        return next((each for each in tickets if each.name.endswith(ending)), None)
