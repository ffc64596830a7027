"""Keeping a process small that runs for weeks, and is busy only now and then."""

import ctypes
import gc
import time

_MMAP_THRESHOLD, _ARENA_MAX = -3, -8  # see mallopt(3)
_BUSY = 0.02  # seconds of computing between two calls


class Footprint:
    """Left alone, glibc keeps for each thread all that it has ever needed."""

    def __init__(self) -> None:
        libc = ctypes.CDLL(None)
        self._trim = getattr(libc, "malloc_trim", None)
        if self._trim:
            libc.mallopt(_ARENA_MAX, 1)
            libc.mallopt(_MMAP_THRESHOLD, 1 << 17)
        gc.set_threshold(5000)
        self._used, self._was_busy = time.process_time(), False

    def shrink(self) -> None:
        """Call it regularly. It acts once after each spell of work."""
        is_busy = time.process_time() - self._used > _BUSY
        if self._was_busy and not is_busy:
            gc.collect()
            if self._trim:
                self._trim(0)
        self._used, self._was_busy = time.process_time(), is_busy
