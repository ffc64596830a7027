"""Waking the requests that wait for something to change.

A change made by this process rings at once. One made by another hub process is noticed because
every round also ends by itself, after which the waiters look at the database again.
"""

import asyncio
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from starlette.concurrency import run_in_threadpool

T = TypeVar("T")
LONGEST_ROUND = 0.5  # seconds


class Round:
    """The time between two rings for a topic."""

    def __init__(self) -> None:
        self.over = asyncio.Event()
        self._reads: dict[Hashable, asyncio.Future[Any]] = {}

    async def read(self, key: Hashable, query: Callable[[], T]) -> T:
        """Everyone who asks with the same key shares one query."""
        if key not in self._reads:
            self._reads[key] = asyncio.ensure_future(run_in_threadpool(query))
        result: T = await asyncio.shield(self._reads[key])
        return result


class Bell:
    def __init__(self) -> None:
        self.is_closing = False  # the hub is shutting down, so nobody should wait any longer
        self._rounds: dict[Hashable, Round] = {}
        self._loop: asyncio.AbstractEventLoop | None = None

    def round(self, topic: Hashable) -> Round:
        """Join before looking, so that a change in between is not slept through."""
        if topic not in self._rounds:
            self._loop = asyncio.get_running_loop()
            self._rounds[topic] = Round()
            self._loop.call_later(LONGEST_ROUND, self._end, topic, self._rounds[topic])
        return self._rounds[topic]

    def ring(self, topic: Hashable) -> None:
        """Call it from any thread, after committing."""
        if self._loop and (current := self._rounds.get(topic)):
            self._loop.call_soon_threadsafe(self._end, topic, current)

    def _end(self, topic: Hashable, ended: Round) -> None:
        if self._rounds.get(topic) is ended:
            del self._rounds[topic]
        ended.over.set()
