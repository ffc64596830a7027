"""This machine. A job's checkout borrows its history from the caller's repository."""

import os
import traceback
from collections.abc import Mapping
from typing import TYPE_CHECKING

from git_teleport import disk
from git_teleport.environments.base import Environment, Follower, git_problems
from git_teleport.errors import Failure
from git_teleport.jobs.state import Job
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.git import Git
from git_teleport.runner.folder import share

if TYPE_CHECKING:
    from git_teleport.environments.batch import Batch, Submitted


class LocalEnvironment(Environment):
    def check(self) -> list[Failure]:
        return git_problems(Git().text("version"), "this machine")

    def submit(self, batch: "Batch") -> "Submitted":
        from git_teleport.environments.batch import Submitted
        from git_teleport.seed.assemble import Thinness
        from git_teleport.seed.create import Ladder

        since = Thinness(since=tuple(batch.captured.snapshot.commits))
        shipment = batch.work(since, Ladder(("head",), None))
        for job, *_ in batch.departures:
            share(shipment.path, job.seed)
            if batch.conversation:
                share(batch.conversation.path, job.conversation)
        return Submitted(shipment)

    def follower(self, job: Job, batch: "Batch") -> Follower:
        return _Parent(job, batch.variables, batch.captured.checkout)

    def reconnect(self, job: Job, *, interactive: bool) -> Follower:
        return _Successor(job)


class _Parent(Follower):
    """The runner is the keeper's child, so that its death is noticed at once."""

    def __init__(self, job: Job, variables: Mapping[str, str], lender: Checkout) -> None:
        self._job, self._variables, self._lender = job, variables, lender

    def follow(self) -> None:
        from git_teleport.runner.run import run

        with disk.locked(self._job.runner_lock):
            if not (child := os.fork()):
                try:
                    run(self._job, self._variables, self._lender)
                except BaseException:
                    traceback.print_exc()
                finally:
                    os._exit(0)
            os.waitpid(child, 0)


class _Successor(Follower):
    """Takes over from a keeper that died, whose runner may not have."""

    def __init__(self, job: Job) -> None:
        self._job = job

    def follow(self) -> None:
        with disk.locked(self._job.runner_lock):
            pass
