"""Waiting on the host for a job's turn: for the job that it follows, and then for a slot."""

import contextlib
import time

from git_teleport.model.result import Result
from git_teleport.model.status import Status
from git_teleport.runner.folder import Folder
from git_teleport.runner.slots import SlotQueue
from git_teleport.units import counted

_POLL = 0.05


def enqueue(folder: Folder) -> None:
    """Before its runner starts, so that jobs get their turns in the order of their launch."""
    if after := folder.spec().context.after:
        folder.note_waiting(for_job(after))
    elif folder.provisions().slots:
        SlotQueue(folder).join()
        folder.note_waiting("")


def await_turn(folder: Folder, held: contextlib.ExitStack) -> Result | None:
    """The result, if it is not to run. Its slot is its own until `held` closes."""
    if (after := folder.spec().context.after) and (ending := _await_job(folder, after)):
        return ending
    if slots := folder.provisions().slots:
        _await_slot(folder, slots, held)
    if not folder.is_cancelled:
        folder.note_waiting(None)
    return None


def for_job(job_id: str) -> str:
    return f"job {job_id} has yet to end"


def without_predecessor(job_id: str, ending: Result | None) -> Result:
    how = f"ended as {ending.status.replace('_', ' ')}" if ending else "did not complete"
    summary = f"it was to follow job {job_id}, which {how}"
    return Result(Status.CANCELLED, summary=summary, reason="dependency_failed")


def _await_job(folder: Folder, job_id: str) -> Result | None:
    earlier = folder.sibling(job_id)
    while earlier.has_runner() and not folder.is_cancelled:
        time.sleep(2 * _POLL)
    ending = earlier.result()
    if folder.is_cancelled or (ending and ending.status == Status.COMPLETED):
        return None
    return without_predecessor(job_id, ending)


def _await_slot(folder: Folder, slots: int, held: contextlib.ExitStack) -> None:
    queue, told = SlotQueue(folder), None
    queue.join()
    try:
        while not folder.is_cancelled:
            if not (ahead := queue.ahead()) and (slot := queue.take(slots, held)) is not None:
                folder.note_course(folder.course()._replace(slot=slot))
                return
            if ahead != told:
                behind = f", behind {counted(ahead, 'job')}" if (told := ahead) else ""
                folder.note_waiting(f"no slot of {slots} is free{behind}")
            time.sleep(min(_POLL * (1 + ahead), 1))
    finally:
        queue.leave()
