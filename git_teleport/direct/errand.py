"""What the two ends tell each other. Neither reads it unchecked."""

from typing import Literal, NamedTuple, TypeVar

from git_teleport import shapes
from git_teleport.errors import Failure
from git_teleport.session.receipts import ConversationReceipt
from git_teleport.shapes import Json

T = TypeVar("T")


class GiveOptions(NamedTuple):
    message: str | None = None
    untracked: bool | None = None
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    scope: str | None = None
    max_size: int | None = None
    transcript: str | None = None  # None: as configured
    redact: bool = False
    force: bool = False
    dry_run: bool = False
    memory: bool | None = None


class TakeOptions(NamedTuple):
    way: Literal["merge", "stash", "worktree"] | None = None
    allow_conflicts: bool = False
    force: bool = False  # even if the work there continues it
    dry_run: bool = False


class Holdings(NamedTuple):
    """What the taker has. Its submodules are named by their paths, and itself by the empty one."""

    commits: dict[bytes, tuple[str, ...]] = {}  # noqa: RUF012 (never mutated) HEAD is the first
    shallow: tuple[bytes, ...] = ()
    trees: tuple[str, ...] = ()  # of the uncommitted work that it last shared
    identity: str = ""


class Errand(NamedTuple):
    """What the host is to do."""

    verb: Literal["give", "take", "undo", "list", "drop"]  # the last three are of undo's records
    directory: str
    give: GiveOptions = GiveOptions()
    holdings: Holdings = Holdings()
    take: TakeOptions = TakeOptions()
    number: int = 1  # of the record


class Reply(NamedTuple):
    """The taker's answer."""

    directory: str
    position: str
    state: str | None  # of its line, if the work was no news
    changed: bool
    undoable: bool
    merged: bool
    conflicts: tuple[str, ...]
    notes: tuple[str, ...]
    transcript: ConversationReceipt | None


class Remarks(NamedTuple):
    """The last word of a host that has given."""

    warnings: list[str]
    notes: list[str]


def content_of(frame: Json, kind: str, shape: type[T]) -> T:
    try:
        if frame["kind"] != kind:
            raise ValueError(f"'{kind}' was expected")
        return shapes.from_json(shape, frame.get("content"))
    except ValueError as error:
        raise unintelligible(error) from None


def unintelligible(reason: object) -> Failure:
    message = f"the other end's answer cannot be read: {reason}"
    return Failure("bad_answer", message, hint="check that ssh reaches the right machine")
