"""A runner that outlives the connection which started it."""

import os
import signal
from collections.abc import Callable

from git_teleport import disk
from git_teleport.runner import admission
from git_teleport.runner.folder import Folder


def detach(folder: Folder, work: Callable[[], object]) -> None:
    """Queue the job, and call `work` in a fork that holds its `runner_lock`, with all imported.

    Only a host may: it has one thread, and unlike a client it has loaded no system framework
    (macOS's Keychain, for one) that dies in a fork.
    """
    with disk.locked(folder.runner_lock) as lock:
        admission.enqueue(folder)
        if child := os.fork():
            os.waitpid(child, 0)
            return
        try:
            os.setsid()
            if not os.fork():
                _let_go(folder, lock.fileno())
                work()
        except Exception:
            import traceback

            traceback.print_exc()
        finally:
            os._exit(0)  # the caller's `with` blocks are not ours to unwind


def _let_go(folder: Folder, kept: int) -> None:
    """Whoever reads the host's pipes would otherwise wait for us."""
    nothing = os.open(os.devnull, os.O_RDWR)
    for descriptor in set(map(int, os.listdir("/dev/fd"))) - {kept, nothing}:
        os.dup2(nothing, descriptor, inheritable=descriptor < 3)
    os.dup2(os.open(folder.log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), 2)
    # A signal that is ignored or blocked would stay so in the job.
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGTSTP):
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
