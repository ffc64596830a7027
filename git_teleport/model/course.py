"""Where and when a job runs."""

import re
from typing import NamedTuple

FILE_QUEUE = re.compile(r"files\.[0-9a-f]{24}")


class Course(NamedTuple):
    """As far as it has got. Times are seconds since the epoch, by the host's clock."""

    host: str = ""
    checkout: str = ""
    slurm_id: str | None = None
    slot: int | None = None
    started_at: float | None = None  # so time in a queue does not count
    ended_at: float | None = None
    file_queue: str | None = None  # on a hub, where its worker takes requests for its files

    def duration(self, now: float | None) -> float | None:
        """`now` is None for a job that has ended, whether or not it could note when."""
        end = self.ended_at or now
        return max(0.0, end - self.started_at) if end and self.started_at else None
