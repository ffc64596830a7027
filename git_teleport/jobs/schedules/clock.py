"""The service's part: noticing that one of this machine's schedules needs attention."""

import contextlib
import contextvars
import queue
import threading
import time
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Self

from git_teleport.errors import Failure, NotFound
from git_teleport.jobs.schedules import local
from git_teleport.jobs.schedules.local import LocalSchedule
from git_teleport.model.schedule import Schedule
from git_teleport.model.status import Status
from git_teleport.progress import Warn, silent
from git_teleport.session.service.errands import WatchEvent

_SLEEP = 10.0  # a step of the wall clock that means the machine has been asleep
_WAKING = 30.0  # seconds that its network then gets to come back
_LAST_WORDS = 10.0
_RETRY = 60.0  # after trouble that could not even be recorded


class ScheduleClock:
    """While nothing is due, a `tick` lists one folder. `hear` is called on the caller's thread."""

    def __init__(self, hear: Callable[[WatchEvent], None], warn: Warn) -> None:
        self._hear, self._warn = hear, warn
        self._stamps: dict[str, tuple[int, int]] = {}
        self._entries: list[LocalSchedule] = []
        self._threads: dict[str, threading.Thread] = {}  # a host that hangs holds up no other
        self._not_before: dict[str, float] = {}
        self._events: queue.SimpleQueue[WatchEvent] = queue.SimpleQueue()
        self._skew, self._awake_at = time.time() - time.monotonic(), 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.finish(_LAST_WORDS)

    def tick(self) -> None:
        now = time.monotonic()
        earlier, self._skew = self._skew, time.time() - now
        if self._skew - earlier > _SLEEP:
            self._awake_at = now + _WAKING
        self._threads = {name: each for name, each in self._threads.items() if each.is_alive()}
        with contextlib.suppress(OSError):
            if (stamps := local.stamps()) != self._stamps:
                self._entries, self._stamps = local.entries(), stamps
        for entry in self._entries:
            name = entry.schedule.name
            is_free = now >= max(self._awake_at, self._not_before.get(name, 0))
            if is_free and name not in self._threads and _needs_attention(entry.schedule):
                arguments = (self._attend, name, entry.checkout)
                run = contextvars.copy_context().run
                self._threads[name] = threading.Thread(target=run, args=arguments, daemon=True)
                self._threads[name].start()
        self._pass_on()

    def finish(self, seconds: float | None) -> None:
        """Wait for the firings that are being started."""
        deadline = None if seconds is None else time.monotonic() + seconds
        for thread in self._threads.values():
            thread.join(deadline and max(deadline - time.monotonic(), 0))
        self._pass_on()

    def _pass_on(self) -> None:
        while not self._events.empty():
            self._hear(self._events.get())

    def _attend(self, name: str, top: str) -> None:
        from git_teleport.jobs.launch import Launcher
        from git_teleport.jobs.schedules import rules
        from git_teleport.jobs.schedules.local_steward import steward_of

        try:
            with steward_of(name, Launcher(silent, self._warn), is_attended=False) as steward:
                before = steward.entry.schedule
                after = rules.attend(before, steward, datetime.now(UTC))
            last = after.under_way
            if last and last.job_ids not in (each.job_ids for each in before.history):
                for job_id in last.job_ids:
                    self._events.put(WatchEvent("fired", top, job_id, name))
            for told in (job.notification() for job in steward.told):
                if told.status == Status.FAILED:
                    self._report(top, Failure(told.reason or "", f"{told.title}: {told.summary}"))
        except NotFound:  # it has just been removed
            pass
        except Exception as error:
            self._not_before[name] = time.monotonic() + _RETRY
            self._report(top, Failure.of(error))

    def _report(self, top: str, failure: Failure) -> None:
        self._events.put(WatchEvent("problem", top, None, failure.message, failure=failure))


def _needs_attention(schedule: Schedule) -> bool:
    if schedule.next_time and schedule.next_time <= datetime.now(UTC):
        return True
    if not (last := schedule.under_way):
        return False
    from git_teleport.jobs.state import JobState

    return all(job.has_ended or not job.exists for job in map(JobState, last.job_ids))
