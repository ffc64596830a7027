"""What the verbs of a job return."""

from dataclasses import dataclass

from git_teleport.jobs.state import Notification
from git_teleport.shapes import Json


@dataclass
class JobReceipt(Notification):
    """A result that has been taken."""

    pushed: bool
    artifacts: list[str]
    warnings: list[str]


@dataclass
class ApplyReceipt(JobReceipt):
    applied: list[str]
    conflicts: list[str]
    applied_notes: list[str]


class Log(str):
    """A job's output so far, which also has the keys of `logs --json`."""

    id: str
    status: str
    output_file: str
    output: str

    def _asdict(self) -> Json:
        return dict(vars(self))
