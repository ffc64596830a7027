"""What every environment does. To add a kind, subclass `Environment` and name it in kinds.py.

A launch calls `begin`, `check`, `accept` and `pack`, which is all of a dry run, and then `submit`
and `release`. Any machine may then `connect` to a job.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from git_teleport.environments.channel import Channel
from git_teleport.environments.definition import Assignment, Definition, EnvironmentSetting
from git_teleport.errors import Failure
from git_teleport.model.sections import Placement
from git_teleport.progress import Warn
from git_teleport.repo.checkout import Checkout

if TYPE_CHECKING:
    from git_teleport.environments.batch import Batch, Cargo
    from git_teleport.environments.link import HostLink
    from git_teleport.runner.job_files import Piece


class Abilities(NamedTuple):
    is_configured: bool = True  # by `env add`
    is_remote: bool = True  # so the user's other machines may reach it too
    has_queue: bool = False
    queues_in_store: bool = False  # the session itself is what starts the job


class Unconfirmed(Failure):
    """The answer to `release` was lost, so the jobs may be running."""


class Environment(ABC):
    summary: ClassVar[str] = ""  # the help of `env add --KIND`
    settings: ClassVar[tuple[EnvironmentSetting, ...]] = ()
    abilities = Abilities()

    def __init__(self, definition: Definition) -> None:
        """Raises Failure if a setting is unusable. Reaches nothing."""
        self.definition, self.name = definition, definition.name

    @property
    def placement(self) -> Placement:
        return Placement(self.definition.kind, self.address(self.definition))

    @staticmethod
    def address(definition: Definition) -> str:
        """What is the same on each of the user's machines, whatever the environment's name."""
        return definition.get("host") or ""

    def pinned(self) -> list[Assignment]:
        """Settings to save as they stand now, since their meaning could change."""
        return []

    def begin(self, checkout: Checkout, *, dry_run: bool) -> None:  # noqa: B027 (optional)
        """Start connecting, and return at once, so that the snapshot is taken meanwhile."""

    @abstractmethod
    def check(self) -> list[Failure]:
        """Everything that would stop a job here, each with its fix."""

    def accept(self, batch: "Batch", warn: Warn) -> None:  # noqa: B027 (optional)
        """Raise Failure if these jobs ask for what it cannot give."""

    @abstractmethod
    def pack(self, batch: "Batch") -> "Cargo":
        """Write what has to be sent, and send nothing."""

    @abstractmethod
    def submit(self, batch: "Batch", cargo: "Cargo") -> int:
        """Hand the jobs over, without letting any start. Returns how many bytes were sent.

        It need not wait for an answer, so a refusal may be left for `release` to raise.
        """

    @abstractmethod
    def release(self) -> None:
        """Let them all start. After any Failure but `Unconfirmed`, none does."""

    @abstractmethod
    def connect(self, job_id: str, *, interactive: bool, inherited: Sequence[int] = ()) -> Channel:
        """Raises NotFound if the job is not there. `inherited` are another's `descriptors`."""

    @abstractmethod
    def files(self, job_id: str, path: bytes, *, earlier: bool) -> Iterator["Piece"]:
        """What is at `path` in a job's checkout. Nothing in it is to be trusted."""

    def enter(self, job_id: str, *, interactive: bool) -> "HostLink":
        """A new connection, to a guest beside the job. It answers once the job has started."""
        raise NotImplementedError

    def require_entrance(self, purpose: str) -> None:
        if type(self).enter is Environment.enter:
            raise Failure(
                "unsupported",
                f"'{self.name}' takes no connections, so it cannot {purpose}",
                hint="use an ssh host; or run a shell as a job: 'git teleport run -t -- bash'",
            )

    def dismiss(self, job_id: str) -> None:  # noqa: B027 (optional)
        """This machine has the job's result, and there is no channel left to `acknowledge` it."""

    def install(self) -> None:
        """Put the runner there."""
        raise Failure("usage", f"there is nothing to install for '{self.name}'")

    def close(self) -> None:  # noqa: B027 (optional)
        """Take back jobs that were not released, and drop a connection that no channel has."""


def require_ready(name: str, problems: Sequence[Failure]) -> None:
    """Report every unmet precondition at once."""
    if len(problems) == 1:
        raise problems[0]
    if problems:
        raise Failure(
            problems[0].code,
            f"a job cannot run in '{name}'",
            hint=f"mend these, then see 'git teleport env check {name}'",
            details=map(with_fix, problems),
        )


def with_fix(problem: Failure) -> str:
    cause = f" ({'; '.join(problem.details)})" if problem.details else ""
    return problem.message + cause + (f": {problem.hint}" if problem.hint else "")
