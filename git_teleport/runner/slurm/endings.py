"""How a job ended, from what its runner and Slurm each know of it."""

import re
from typing import NamedTuple

from git_teleport.model.result import LOST, Result
from git_teleport.model.status import Status


class Cause(NamedTuple):
    status: str
    reason: str
    summary: str
    logged: str = "(?!)"  # what slurmstepd writes to the job's log, which outlasts Slurm's memory


_DUE_TO = r"\*\*\* JOB \d+ ON .* DUE TO "
# In the order that a log is searched: a job over its memory is also "cancelled".
_CAUSES = {
    "OUT_OF_MEMORY": Cause(
        Status.FAILED,
        "out_of_memory",
        "it ran out of memory",
        r"Detected \d+ oom.kill event|Exceeded job memory limit",
    ),
    "TIMEOUT": Cause(
        Status.TIMED_OUT, "time_limit", "it reached Slurm's time limit", _DUE_TO + "TIME LIMIT"
    ),
    "PREEMPTED": Cause(Status.FAILED, "preempted", "Slurm preempted it", _DUE_TO + "PREEMPTION"),
    "NODE_FAIL": Cause(Status.FAILED, "node_failure", "its node failed", _DUE_TO + "NODE FAILURE"),
    "REQUEUED": Cause(
        Status.FAILED,
        "requeued",
        "Slurm requeued it, and it was not run again",
        _DUE_TO + "JOB REQUEUE",
    ),
    "CANCELLED": Cause(
        Status.CANCELLED,
        "scancel",
        "it was cancelled in Slurm",
        r"\*\*\* JOB \d+ ON .* CANCELLED AT",
    ),
    "BOOT_FAIL": Cause(Status.FAILED, "node_failure", "its node did not boot"),
    "DEADLINE": Cause(Status.TIMED_OUT, "deadline", "it could not end by its deadline"),
}
FINAL_STATES = {"COMPLETED", "FAILED", *_CAUSES}


def state_in(log: str) -> str:
    return next((state for state, cause in _CAUSES.items() if re.search(cause.logged, log)), "")


def verdict(own: Result | None, state: str, log: str, *, started: bool, withdrawn: bool) -> Result:
    """`own` is the runner's, to which every signal is a cancellation. `state` may be unknown."""
    if state not in _CAUSES or state == "CANCELLED":
        state = state_in(log) or state
    if withdrawn and state in ("", "COMPLETED", "FAILED", "CANCELLED"):
        return own or Result(
            Status.CANCELLED, summary="" if started else "cancelled before it started"
        )
    if cause := _CAUSES.get(state):
        summary = cause.summary + ("" if started else " before it started")
        return (own or Result())._replace(status=cause.status, reason=cause.reason, summary=summary)
    if own and own.status == Status.CANCELLED:
        summary = "a signal stopped it, and Slurm does not say why"
        return own._replace(status=Status.FAILED, reason="signalled", summary=summary)
    if own:
        return own
    if started:
        summary = "its runner or its node died before the job ended"
    elif state or log:
        summary = "its runner did not start; the node must see the job's directory and its Python"
    else:
        summary = "it left the queue without starting, and Slurm no longer says why"
    return Result(summary=summary, reason=LOST, notes=tuple(log.splitlines()[-1:]))
