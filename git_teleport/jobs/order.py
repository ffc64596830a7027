"""What a runner is asked to do, and what it answers. Both cross machines, and are stored."""

import re
from typing import NamedTuple

from git_teleport import shapes
from git_teleport.errors import Failure

VERSION = 1
REPOSITORY = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,99}")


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


def _unreadable(what: str, reason: object) -> Failure:
    return Failure(
        "bad_record",
        f"the job's {what} cannot be read: {reason}",
        hint="use the same release of git-teleport on both machines",
    )
