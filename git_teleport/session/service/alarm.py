"""When something is next to be done. Times are seconds on any one clock."""

import math

NEVER = math.inf
_PATIENCE = 12  # settling times to wait for work that never stops changing


class Alarm:
    """It is due at once to begin with."""

    def __init__(self, first_retry: float = 15.0, longest_retry: float = 300.0) -> None:
        self.first_retry, self._longest_retry = first_retry, longest_retry
        self._due, self._deadline, self.failures = -NEVER, NEVER, 0

    @property
    def due(self) -> float:
        return min(self._due, self._deadline)

    @property
    def is_failing(self) -> bool:
        return self.failures > 0

    def unsettle(self, now: float, settle: float) -> None:
        """The work has changed, so wait for it to rest."""
        self._due, self._deadline = now + settle, min(self._deadline, now + _PATIENCE * settle)

    def hurry(self, when: float) -> None:
        """But not while the work is settling."""
        if self._deadline == NEVER:
            self._due = min(self._due, when)

    def postpone(self, when: float) -> None:
        self._due, self._deadline = when, NEVER

    def succeeded(self, again: float = NEVER) -> None:
        self.failures = 0
        self.postpone(again)

    def failed(self, now: float) -> None:
        pause = self.first_retry * 2 ** min(self.failures, 16)
        self.postpone(now + min(pause, self._longest_retry))
        self.failures += 1
