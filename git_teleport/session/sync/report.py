"""What a sync says of each line."""

import contextlib
from collections.abc import Iterator
from typing import Literal, NamedTuple

from git_teleport.errors import Failure
from git_teleport.model.descent import STASHES
from git_teleport.model.work import StayedBehind
from git_teleport.repo.refnames import short_name
from git_teleport.session.lines.tips import Tip
from git_teleport.session.receipts import ConversationReceipt

Deed = Literal["took", "merged", "deleted", "sent", "sent_deletion"]


class Trouble(NamedTuple):
    code: str
    message: str
    hint: str | None
    details: list[str]

    @classmethod
    def of(cls, error: Failure | OSError) -> "Trouble":
        failure = Failure.of(error)
        return cls(failure.code, failure.message, failure.hint, failure.details)


class SyncedLine(NamedTuple):
    branch: str | None  # "HEAD" for work on no branch, and None for a stash
    stash: str | None  # its commit
    done: list[Deed]
    id: str | None  # these three are of the session that it now stands on
    title: str | None
    holds: str | None
    host: str | None  # that the news came from
    parked: bool
    work_tree: str | None  # the other one that has it out
    notes: list[str]
    left_behind: list[StayedBehind]
    transcript: ConversationReceipt | None
    error: Trouble | None  # why it needs a person
    next: str | None  # a command


class SyncReceipt(NamedTuple):
    directory: str
    store: str | None
    lines: list[SyncedLine]  # those of which there is something to say
    unreadable: dict[str, str]  # sessions that may be newer than any tip
    undoable: bool = False
    this_machine_only: bool = False
    error: Trouble | None = None  # that stopped a whole repository, when there are several

    @property
    def needs_a_person(self) -> bool:
        return bool(self.error or self.unreadable or any(each.error for each in self.lines))


class LineReport:
    """A `SyncedLine` in the making."""

    def __init__(self, line: str, work_tree: str | None = None) -> None:
        self.line, self.work_tree = line, work_tree
        self.done: list[Deed] = []
        self.tip: Tip | None = None
        self.title: str | None = None  # if it is not the tip's
        self.host: str | None = None
        self.is_parked = False
        self.notes: list[str] = []
        self.left_behind: list[StayedBehind] = []
        self.transcript: ConversationReceipt | None = None
        self.error: Trouble | None = None
        self.next: str | None = None

    def did(self, deed: Deed, tip: Tip | None) -> None:
        if deed == "merged" and "took" in self.done:
            self.done.remove("took")
        if deed not in self.done and not (deed == "took" and "merged" in self.done):
            self.done.append(deed)
        if tip and not deed.startswith("sent"):
            self.host = tip.host
        self.tip = tip if tip and not tip.ends_line else None

    def fail(self, error: Failure | OSError) -> None:
        self.error = self.error or Trouble.of(error)

    @contextlib.contextmanager
    def failing_alone(self) -> Iterator[None]:
        """What goes wrong with this line holds up no other."""
        try:
            yield
        except BrokenPipeError:
            raise
        except (Failure, OSError) as error:
            self.fail(error)

    @property
    def has_something_to_say(self) -> bool:
        return bool(self.done or self.error or self.notes)

    def finished(self) -> SyncedLine:
        tip, is_stash = self.tip, self.line.startswith(STASHES)
        return SyncedLine(
            None if is_stash else short_name(self.line),
            self.line.removeprefix(STASHES) if is_stash else None,
            self.done,
            tip.id if tip else None,
            self.title or (tip.title if tip else None),
            tip.holds if tip else None,
            self.host,
            self.is_parked,
            self.work_tree,
            self.notes,
            self.left_behind,
            self.transcript,
            self.error,
            self.next,
        )
