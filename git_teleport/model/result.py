"""How a job ended."""

from typing import NamedTuple

from git_teleport import shapes
from git_teleport.errors import Failure
from git_teleport.model.course import Course
from git_teleport.model.status import ENDINGS, Status
from git_teleport.repo.refnames import is_object_id

LOST = "runner_lost"
DELETED = "deleted"
SETUP_FAILED = "setup_failed"
LEASE_EXPIRED = "lease_expired"
LATE_DELIVERY = 30 * 86400  # for so long a lost worker may still add what its job left
_EXIT_STATUSES: dict[str, int] = {Status.COMPLETED: 0, Status.CANCELLED: 130, Status.TIMED_OUT: 124}


class Result(NamedTuple):
    """The "result" section of a session."""

    status: str = Status.FAILED
    exit_code: int | None = None
    summary: str = ""
    reason: str | None = None  # a failure's code, if the fault was not the command's
    # Commits in the result's seed, which exists only if `start` does.
    start: str | None = None  # what the job began on
    tip: str | None = None  # the outcome; None if nothing changed
    artifacts: str | None = None
    # The submodules that it changed, each with the tree of files that it began with.
    submodules: dict[bytes, str] = {}  # noqa: RUF012 (never mutated)
    notes: tuple[str, ...] = ()
    agent: str | None = None  # that ran, which a worker may have chosen
    conversation_id: str | None = None
    file_id: str | None = None  # of the seed, in a store
    course: Course | None = None
    preview_file_id: str | None = None
    source_commit: str | None = None  # what its source's revision was, if it had no seed

    @classmethod
    def of_failure(cls, failure: Failure) -> "Result":
        details = f": {'; '.join(failure.details[:5])}" if failure.details else ""
        notes = (failure.hint,) if failure.hint else ()
        return cls(summary=failure.message + details, reason=failure.code, notes=notes)

    @classmethod
    def of_early_cancellation(cls) -> "Result":
        return cls(Status.CANCELLED, summary="cancelled before it started")

    def without_files(self, why: str) -> "Result":
        return Result(
            self.status, self.exit_code, self.summary, self.reason, notes=(why,)
        )._replace(course=self.course)

    @property
    def has_changes(self) -> bool:
        return bool(self.tip or self.artifacts or self.submodules)

    @property
    def fits_on_branch(self) -> bool:
        return not (self.artifacts or self.submodules)

    @property
    def may_be_completed(self) -> bool:
        """Its worker was lost, and may yet return with what the job left."""
        return self.reason == LEASE_EXPIRED and self.exit_code is None

    @property
    def exit_status(self) -> int:
        """For a command that stands in for the job."""
        return _EXIT_STATUSES.get(self.status, self.exit_code or 128)


def parse_result(document: object) -> Result:
    try:
        result = shapes.from_json(Result, document)
    except ValueError as error:
        raise _unreadable(error) from None
    named = (result.start, result.tip, result.artifacts, result.source_commit)
    commits = filter(None, (*named, *result.submodules.values()))
    if (
        result.status not in ENDINGS
        or not all(map(is_object_id, commits))
        or not 0 <= (result.exit_code or 0) <= 255
    ):
        raise _unreadable("it has an unexpected value")
    return result


def _unreadable(reason: object) -> Failure:
    return Failure(
        "bad_record",
        f"the job's result cannot be read: {reason}",
        hint="use the same release of git-teleport on both machines",
    )
