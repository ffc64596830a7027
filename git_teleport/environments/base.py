"""What every environment does.

A launch calls `begin`, `check`, `submit` once, and then `follower` for each job. Later verbs call
only `reconnect`. To add a kind, subclass `Environment` and name it in choose.py.
"""

import contextlib
import hashlib
import os
import re
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from git_teleport.errors import Failure
from git_teleport.jobs.state import Job, Place
from git_teleport.repo.checkout import Checkout

if TYPE_CHECKING:
    from git_teleport.environments.batch import Batch, Submitted

OLDEST_GIT = (2, 39)


class Follower:
    """Made in the foreground, where a failure can be shown, and then run by a job's keeper."""

    def follow(self) -> None:
        """Fill the job's local folder until it has a result, and pass on its `cancel`.

        Raises Failure if the job is out of reach for now.
        """

    def close(self) -> None:
        """Let go of this process's hold on any connection."""

    @staticmethod
    @contextlib.contextmanager
    def passing_on_cancel(job: Job, cancel: Callable[[], object]) -> Iterator[None]:
        """Call `cancel`, in a thread, if the job is cancelled while the block waits for it."""
        done = threading.Event()

        def watch() -> None:
            while not done.wait(0.1):
                with contextlib.suppress(Failure):
                    if job.is_cancelled:
                        cancel()
                        return

        threading.Thread(target=watch, daemon=True).start()
        try:
            yield
        finally:
            done.set()


class Postponed(Follower):
    """For a job that is out of reach at its launch. Its keeper will try again."""

    def __init__(self, failure: Failure) -> None:
        self._failure = failure

    def follow(self) -> None:
        raise self._failure


class Environment(ABC):
    def __init__(self, place: Place) -> None:
        self.place = place

    def begin(self, checkout: Checkout | None) -> None:  # noqa: B027 (optional)
        """Start connecting, and return at once, so that the snapshot is taken meanwhile."""

    @abstractmethod
    def check(self) -> list[Failure]:
        """Everything that would stop a job here, each with its fix."""

    @abstractmethod
    def submit(self, batch: "Batch") -> "Submitted":
        """Hand the jobs over. One that has to wait its turn gets its `queued` file."""

    def follower(self, job: Job, batch: "Batch") -> Follower:
        return self.reconnect(job, interactive=True)

    @abstractmethod
    def reconnect(self, job: Job, *, interactive: bool) -> Follower: ...

    def close(self) -> None:  # noqa: B027 (optional)
        """Drop a connection that no follower has taken."""


def require_ready(name: str, problems: Sequence[Failure]) -> None:
    """Report every unmet precondition at once."""
    if len(problems) == 1:
        raise problems[0]
    if problems:
        raise Failure(
            problems[0].code,
            f"a job cannot run in '{name}'",
            hint=f"mend these, then see 'git teleport env check {name}'",
            details=map(with_fix, problems),
        )


def with_fix(problem: Failure) -> str:
    cause = f" ({'; '.join(problem.details)})" if problem.details else ""
    return problem.message + cause + (f": {problem.hint}" if problem.hint else "")


def git_problems(version: str, where: str) -> list[Failure]:
    """`version` is what `git version` printed."""
    if tuple(map(int, re.findall(r"\d+", version)[:2])) >= OLDEST_GIT:
        return []
    found = f"has {version}" if version else "has no git"
    return [Failure("old_git", f"{where} {found}", hint="install git 2.39 or later there")]


def repository_label(checkout: Checkout) -> str:
    """One for each clone, so that unrelated work never shares a checkout or its caches."""
    folder = checkout.common_dir
    name = re.sub(r"[^A-Za-z0-9_]+", "-", folder.parent.name).strip("-")[:40] or "repository"
    place = f"{os.uname().nodename}\0{folder}\0{folder.stat().st_ino}\0{checkout.object_format}"
    return f"{name}-{hashlib.sha256(os.fsencode(place)).hexdigest()[:12]}"
