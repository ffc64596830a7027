"""A progress bar on standard error."""

import sys
import time

from git_teleport.units import format_size

_DELAY = 1.0
_INTERVAL = 0.1
_WIDTH = 64


class Bar:
    def __init__(self) -> None:
        self._started = self._drawn = time.monotonic()
        self._visible = False

    @property
    def is_due(self) -> bool:
        """Someone is watching, and has waited long enough to wonder."""
        return sys.stderr.isatty() and time.monotonic() - self._started >= _DELAY

    def draw(self, activity: str, done: int, total: int | None) -> None:
        now = time.monotonic()
        if self._visible and now - self._drawn < _INTERVAL and done != total:
            return
        line = format_size(done)
        if total:
            share = min(done / total, 1)
            line = f"[{'#' * int(20 * share):-<20}] {share:4.0%} of {format_size(total)}"
        sys.stderr.write(f"\r{f'{activity}: {line}':<{_WIDTH}}")
        sys.stderr.flush()
        self._drawn, self._visible = now, True

    def clear(self) -> None:
        if self._visible:
            sys.stderr.write(f"\r{'':{_WIDTH}}\r" if sys.stderr.isatty() else "\n")
            sys.stderr.flush()
            self._visible = False
