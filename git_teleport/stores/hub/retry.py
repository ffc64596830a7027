"""Trying again after a failure that may pass."""

import logging
import random
import time
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from git_teleport.errors import Failure
from git_teleport.text import printable

T = TypeVar("T")
LONGEST_RETRY_AFTER = 300  # a hub that asks for more gets a failure, not a silent terminal
_log = logging.getLogger(__name__)


class Transient(Failure):
    """The hub could not be reached, or could not answer for now."""

    retry_after: float | None = None


class Policy(NamedTuple):
    retries: int = 4
    first_delay: float = 2  # seconds; each later one is twice the last


class Backoff:
    """The waits of one operation."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._failures = 0

    def wait(self, failure: Transient) -> None:
        """Sleep until the next attempt, or raise `failure` if there is to be none."""
        if self._failures >= self._policy.retries:
            raise failure
        delay = self._policy.first_delay * 2**self._failures * random.uniform(0.85, 1.15)
        if failure.retry_after is not None:
            if failure.retry_after > LONGEST_RETRY_AFTER:
                failure.hint = f"it asks to be left alone for {failure.retry_after:.0f} s"
                raise failure
            delay = failure.retry_after + delay / 10
        self._failures += 1
        _log.warning("warning: %s; trying again in %.0f s", printable(failure.message), delay)
        time.sleep(delay)

    def made_progress(self) -> None:
        """A long transfer may break any number of times, so long as it advances."""
        self._failures = 0


def retried(policy: Policy, attempt: Callable[[], T]) -> T:
    backoff = Backoff(policy)
    while True:
        try:
            return attempt()
        except Transient as failure:
            backoff.wait(failure)
