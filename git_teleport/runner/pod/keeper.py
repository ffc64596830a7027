"""The container that holds a Pod open for clients: beside a job, or alone as a desk."""

import contextlib
import os
import signal
import threading
import time
from collections.abc import Callable
from pathlib import Path

from git_teleport import disk, shapes
from git_teleport.errors import Failure
from git_teleport.model.result import Result
from git_teleport.runner import tenancy
from git_teleport.runner.folder import Folder
from git_teleport.runner.pod import layout
from git_teleport.runner.pod.folders import PodFolder

_LONGEST_START = 300  # of the job's container
_LONGEST_FAREWELL = 3600  # a client may be taking a large result, or be gone without a word
_FIRST_CLIENT = 60
_BESIDE_A_CLAIM = 10  # for a client that is about to connect, and would otherwise need a desk


def keep(folder: PodFolder, seconds: float | None = None) -> int:
    """Until the result is collected, or has waited for that long. On a claim, it need not wait."""
    stopping = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())
    _await(lambda: layout.BEGAN.exists() or stopping.is_set(), _LONGEST_START)
    with disk.locked(layout.ALIVE):
        if layout.ASIDE.exists():
            return 0
        if not folder.result():
            folder.finish(_salvaged(folder, folder.loss()))
    if not layout.BEGAN.exists():  # so the Pod's status tells all there is
        return 1
    is_collected = (folder.path / "collected").exists
    _await(is_collected, _BESIDE_A_CLAIM if seconds is None else seconds)
    with contextlib.ExitStack() as stack:
        _await(lambda: _shut_out_clients(stack), _LONGEST_FAREWELL)
        return 0 if seconds is None or is_collected() else layout.EXPIRED


def attend(seconds: float) -> None:
    """Until no client has come for that long."""
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    _await(layout.CLIENTS.exists, _FIRST_CLIENT)
    while True:
        time.sleep(min(seconds, 1))
        with contextlib.ExitStack() as stack:
            if not _shut_out_clients(stack):
                layout.CLIENTS.touch()
            elif time.time() - layout.CLIENTS.stat().st_mtime > seconds:
                os._exit(0)  # with the lock


def _shut_out_clients(held: contextlib.ExitStack) -> bool:
    try:
        held.enter_context(disk.locked(layout.CLIENTS, wait=False))
    except BlockingIOError:
        return False
    return True


def _await(condition: Callable[[], bool], seconds: float) -> None:
    began = time.monotonic()
    while not condition() and (waited := time.monotonic() - began) < seconds:
        time.sleep(min(0.05 + waited / 100, 1))


def _salvaged(folder: Folder, ending: Result) -> Result:
    """With the job's changes. Running out of memory may kill every process in a container."""
    from git_teleport.runner.changes import Changes, Outset

    if not (layout.OUTSET.exists() and (held := tenancy.tenancy_of(folder))):
        return ending
    try:
        with disk.locked(Path(held.root, "lock"), wait=False):
            if Path(held.root, "busy").read_text() != folder.id:
                raise FileNotFoundError("another job has had its checkout")
            outset = shapes.loads(Outset, layout.OUTSET.read_bytes())
            changes = Changes.since(outset, folder.spec(), layout.variables())
            result = changes.result(ending, folder, from_source=False)
            return changes.holdback.masked(result)
    except (Failure, OSError, ValueError) as error:
        note = f"its changes could not be gathered: {Failure.of(error).message}"
        return ending._replace(notes=(note,))
