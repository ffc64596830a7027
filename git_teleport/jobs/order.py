"""What a runner is asked to do, and what it answers. Both cross machines, and are stored."""

import re
from typing import NamedTuple

from git_teleport import shapes
from git_teleport.errors import Failure

VERSION = 1
ENDINGS = ("completed", "failed", "cancelled", "timed_out")
REPOSITORY = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,99}")
LOST = "runner_lost"
_OID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")


class AgentTask(NamedTuple):
    name: str
    prompt: str
    template: str | None = None
    mode: str | None = None


class Withheld(NamedTuple):
    """A file that the job was given on request, but that no commit may hold."""

    path: bytes
    committed_mode: int = 0  # of the version that HEAD has, if any
    committed_oid: str = ""


class Order(NamedTuple):
    """The "job" section of a session. It never holds a write-only variable."""

    id: str
    title: str
    repository: str  # names the history and the warm checkouts that a host keeps
    branch: str  # where the outcome should land
    tree: str  # of the work that was sent, less what is withheld
    command: tuple[str, ...] = ()
    agent: AgentTask | None = None
    model: str | None = None
    pull_request: str | None = None  # OWNER/REPO#N
    directory: str = "."  # to run in, from the top of the checkout
    timeout: float | None = None
    artifacts: tuple[str, ...] = ()  # pathspecs, from the top
    withheld: tuple[Withheld, ...] = ()
    settings: dict[str, str] = {}  # noqa: RUF012 (never mutated) variables that are no secret
    filters: tuple[str, ...] = ()  # those that change files as the sender checks them out
    # For a later turn, which starts on a commit of the last: the commit under the unfinished work.
    began_on: str | None = None
    for_worker: bool = True  # else only the machine that started it can follow it
    author_name: str = ""
    author_email: str = ""
    version: int = VERSION


class Result(NamedTuple):
    """The "result" section of a session."""

    status: str = "failed"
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
    conversation_id: str | None = None
    file_id: str | None = None  # of the seed, in a store

    @classmethod
    def of_failure(cls, failure: Failure) -> "Result":
        details = f": {'; '.join(failure.details[:5])}" if failure.details else ""
        notes = (failure.hint,) if failure.hint else ()
        return cls(summary=failure.message + details, reason=failure.code, notes=notes)

    @property
    def exit_status(self) -> int:
        """For a command that stands in for the job."""
        usual = {"completed": 0, "cancelled": 130, "timed_out": 124}
        return usual.get(self.status, self.exit_code or 128)


def parse_order(document: object) -> Order:
    try:
        order = shapes.from_json(Order, document)
    except ValueError as error:
        raise _unreadable("order", error) from None
    if order.version != VERSION:
        raise _unreadable("order", f"it has format {order.version}")
    if not (REPOSITORY.fullmatch(order.repository) and re.fullmatch(r"[a-z0-9]{8}", order.id)):
        raise _unreadable("order", "it has a malformed name")
    if not (order.command or order.agent):
        raise _unreadable("order", "it has nothing to run")
    return order


def parse_result(document: object) -> Result:
    try:
        result = shapes.from_json(Result, document)
    except ValueError as error:
        raise _unreadable("result", error) from None
    commits = filter(
        None, (result.start, result.tip, result.artifacts, *result.submodules.values())
    )
    if (
        result.status not in ENDINGS
        or not all(map(_OID.fullmatch, commits))
        or not 0 <= (result.exit_code or 0) <= 255
    ):
        raise _unreadable("result", "it has an unexpected value")
    return result


def _unreadable(what: str, reason: object) -> Failure:
    return Failure(
        "bad_record",
        f"the job's {what} cannot be read: {reason}",
        hint="use the same release of git-teleport on both machines",
    )
