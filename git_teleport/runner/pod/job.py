"""The first process of a job's container."""

import contextlib
import functools
import os
import signal
import time
import traceback

from git_teleport import disk, shapes
from git_teleport.errors import Failure
from git_teleport.model.result import Result
from git_teleport.model.status import Status
from git_teleport.repo.git import Git
from git_teleport.runner import admission
from git_teleport.runner.changes import Outset
from git_teleport.runner.folder import is_locked
from git_teleport.runner.git_version import git_problems
from git_teleport.runner.pod import layout, parcel
from git_teleport.runner.pod.folders import PodFolder, RunnersFolder
from git_teleport.runner.run import run
from git_teleport.runner.stay import free_checkout


def main(folder: RunnersFolder, image: str, patience: float) -> int:
    """For that many seconds it may wait with a node's resources in hand."""
    signal.signal(signal.SIGTERM, lambda *_: folder.signalled())
    with disk.locked(layout.ALIVE):
        layout.BEGAN.touch()
        deadline = time.monotonic() + patience
        while not folder.is_cancelled and (reason := _awaited(folder)):
            if reason != folder.waiting():
                folder.note_waiting(reason)
            if time.monotonic() > deadline:  # what it waits for may need this very node
                layout.ASIDE.touch()
                return layout.STEPPED_ASIDE
            time.sleep(0.1)
        with disk.locked(folder.runner_lock):
            if folder.claim_start():
                _in_child(folder, image)
    result = folder.result()
    return 0 if result and result.status == Status.COMPLETED else 1


def _awaited(folder: PodFolder) -> str | None:
    if not (folder.path / "spec").exists() and not parcel.unpack(folder):
        return "its work has yet to come from the machine that started it"
    if not (after := folder.spec().context.after):
        return None
    earlier = PodFolder(folder.path.parent / after)
    is_over = not earlier.has_runner() or (
        earlier.has_started and not is_locked(earlier.runner_lock)
    )
    return None if is_over else admission.for_job(after)


def _in_child(folder: PodFolder, image: str) -> None:
    """This process stays to reap orphans, and to tell the cluster's SIGTERM from a `cancel`."""
    if not (child := os.fork()):
        try:
            _run(folder, image)
        except Exception:
            traceback.print_exc()
        finally:
            os._exit(0)
    while os.wait()[0] != child:
        pass


def _run(folder: PodFolder, image: str) -> None:
    version = ""
    with contextlib.suppress(Failure):
        version = Git().text("version")
    if problems := git_problems(version, "the image"):
        folder.finish(Result.of_failure(problems[0]))
    elif not (folder.path / "spec").exists():
        folder.finish(Result.of_early_cancellation())
    else:
        claim = functools.partial(free_checkout, image=image)
        run(folder, layout.variables(), claim_checkout=claim, before_command=_leave_for_keeper)


def _leave_for_keeper(outset: Outset) -> None:
    disk.write_file(layout.OUTSET, shapes.dumps(outset), durable=False)
