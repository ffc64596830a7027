"""Where a session stands."""

from enum import StrEnum


class Status(StrEnum):
    """Work that waits to be resumed is SENT. A job goes from QUEUED or RUNNING to an ending."""

    SENT = "sent"
    CLOSED = "closed"  # no work, but the end of a line: what it descends from was deleted
    QUEUED = "queued"
    RUNNING = "running"
    COMPLETED = "completed"
    FAILED = "failed"
    CANCELLED = "cancelled"
    TIMED_OUT = "timed_out"


UNFINISHED = (Status.QUEUED, Status.RUNNING)
ENDINGS = (Status.COMPLETED, Status.FAILED, Status.CANCELLED, Status.TIMED_OUT)
