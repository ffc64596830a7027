"""Work that outlives the command and the terminal that started it."""

import contextlib
import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path


def detach(work: Callable[[], object], log: Path) -> None:
    """Call `work` in a fork, which unlike a new interpreter has everything imported.

    The fork inherits the locks that are held now, and keeps them until it ends.
    """
    sys.stdout.flush()
    sys.stderr.flush()
    if child := os.fork():
        os.waitpid(child, 0)
        return
    try:
        os.setsid()
        if not os.fork():
            _let_go(log)
            work()
    except Exception:
        import traceback

        traceback.print_exc()
    finally:
        os._exit(0)  # the caller's `with` blocks are not ours to unwind


def _let_go(log: Path) -> None:
    """Whoever reads the caller's pipes would otherwise wait for us."""
    nothing = os.open(os.devnull, os.O_RDWR)
    for descriptor in map(int, os.listdir("/dev/fd")):
        with contextlib.suppress(OSError):
            if descriptor < 3 or os.get_inheritable(descriptor):
                os.dup2(nothing, descriptor, inheritable=descriptor < 3)
    os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), 2)
    # An ignored signal would stay ignored in the job.
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGTSTP):
        signal.signal(number, signal.SIG_DFL)
