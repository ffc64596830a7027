"""Trying again after a failure that may pass."""

import math
import random
import time
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from git_teleport import notices
from git_teleport.errors import Failure

T = TypeVar("T")
LONGEST_RETRY_AFTER = 300  # a hub that asks for more gets a failure, not a silent terminal


class Transient(Failure):
    """The hub could not be reached, or could not answer for now."""

    retry_after: float | None = None


class RetryPolicy(NamedTuple):
    retries: int = 4
    first_delay: float = 2  # seconds; each later one is twice the last
    longest_delay: float = math.inf
    # Asked before each delay beyond `retries`, and given its length.
    persists: Callable[[float], bool] = lambda delay: False


class Backoff:
    """The waits of one operation."""

    def __init__(self, policy: RetryPolicy) -> None:
        self._policy = policy
        self._failures = 0

    def wait(self, failure: Transient) -> None:
        """Sleep until the next attempt, or raise `failure` if there is to be none."""
        policy = self._policy
        delay = min(policy.first_delay * 2 ** min(self._failures, 32), policy.longest_delay)
        delay *= random.uniform(0.85, 1.15)
        if failure.retry_after is not None:
            if failure.retry_after > LONGEST_RETRY_AFTER:
                failure.hint = f"it asks to be left alone for {failure.retry_after:.0f} s"
                raise failure
            delay = failure.retry_after + delay / 10
        if self._failures >= policy.retries and not policy.persists(delay):
            raise failure
        self._failures += 1
        notices.tell(f"{failure.message}; trying again in {delay:.0f} s")
        time.sleep(delay)

    def made_progress(self) -> None:
        """A long transfer may break any number of times, so long as it advances."""
        self._failures = 0


def retried(policy: RetryPolicy, attempt: Callable[[], T]) -> T:
    backoff = Backoff(policy)
    while True:
        try:
            return attempt()
        except Transient as failure:
            backoff.wait(failure)
