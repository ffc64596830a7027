"""The two-way channel to one job: output and its result come out, input and signals go in."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import NamedTuple

from git_teleport.model.course import Course
from git_teleport.model.events import Control, NeedsHistory
from git_teleport.model.result import Result


class Waiting(NamedTuple):
    """All the output so far has been given."""

    reason: str | None  # why it has yet to start, which may be unknown; None once it has
    course: Course | None = None


class Attachment(NamedTuple):
    """One of the result's files. Read it before the next report."""

    name: str
    chunks: Iterator[bytes]


# Standard error comes as `Stderr`, which is a kind of bytes.
Report = bytes | Waiting | NeedsHistory | Attachment | Result


class Channel(ABC):
    """Raises Failure when the job is out of reach. One thread may send while another receives."""

    # A connection may have needed a password, so a supervisor inherits it.
    descriptors: tuple[int, ...] = ()

    @abstractmethod
    def receive(self, offset: int) -> Iterator[Report]:
        """From that byte of the output on. The result comes last; a store may have its files."""

    @abstractmethod
    def send(self, control: Control, name: str, delivered: Callable[[str], None]) -> None:
        """`name` is as in a `Mailbox`. `delivered` gets it once the far end has the control.

        That may be later, so that no keystroke waits for the last one's round trip.
        """

    @abstractmethod
    def cancel(self) -> None: ...

    def acknowledge(self, *, is_stored: bool) -> None:  # noqa: B027 (optional)
        """The result is on this machine's disk, and perhaps in the store."""

    def close(self) -> None:  # noqa: B027 (optional)
        """Let go of this process's hold on any connection."""
