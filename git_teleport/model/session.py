"""What a store holds: sessions, their events, and files."""

import json
import os
import re
from datetime import UTC, datetime
from typing import Literal, NamedTuple, Self, TypeVar

from git_teleport import shapes
from git_teleport.errors import Failure
from git_teleport.model.carried import Carried
from git_teleport.model.descent import Descent
from git_teleport.model.migration import upgraded
from git_teleport.model.requirements import SUPPORTED, require_supported
from git_teleport.model.result import Result, parse_result
from git_teleport.model.sections import (
    Handover,
    Placement,
    Scheduled,
    Section,
    Shared,
    Transcript,
    metadata_of,
    name_of,
)
from git_teleport.model.status import ENDINGS, Status
from git_teleport.model.view import View
from git_teleport.model.work import Withheld, Work
from git_teleport.repo import urls
from git_teleport.shapes import Json

MAX_RECORD_SIZE = 1 << 20
SESSION_ID = re.compile(r"[a-z0-9]{8}")
HANDOVER_ID = re.compile(r"u[0-9][a-z0-9]{6}")  # no other id has a u, and few branches look so
FILE_ID = re.compile(r"file_[A-Za-z0-9]{1,128}")
_ID_ALPHABET = "0123456789abcdefghjkmnpqrstvwxyz"  # no i, l, o or u to misread

S = TypeVar("S", bound=Section)


class Source(NamedTuple):
    """A remote that holds the history which a thin seed leaves out."""

    url: str
    revision: str | None = None
    allow_unrestricted_git_push: bool = False
    type: str = "git_repository"


class GitInfo(NamedTuple):
    type: str = "git"  # or "github"
    repo: str = ""
    branches: tuple[str, ...] = ()


class Outcome(NamedTuple):
    """Where a job's result goes."""

    git_info: GitInfo
    type: str = "git_repository"


class PullRequest(NamedTuple):
    owner: str
    repo: str
    number: int


class Author(NamedTuple):
    name: str = ""
    email: str = ""


class Screen(NamedTuple):
    """The terminal that a command starts with."""

    rows: int = 24
    columns: int = 80
    term: str = "xterm"  # its TERM


class Setup(NamedTuple):
    """What prepares a checkout for its jobs."""

    command: tuple[str, ...]
    inputs: tuple[str, ...] = ()  # pathspecs, and $NAME for a recorded variable
    timeout: float | None = None


class SessionContext(NamedTuple):
    """A session's input, and what a job does with it. docs/hub.md describes each field.

    A job's write-only `environment_variables` are never part of a record.
    """

    sources: tuple[Source, ...] = ()
    seed_bundle_file_id: str | None = None
    base_file_ids: tuple[str, ...] = ()  # seeds that the session's own builds on, oldest first

    command: tuple[str, ...] = ()
    agent: str | None = None
    agent_command: str | None = None
    model: str | None = None
    allowed_tools: tuple[str, ...] = ()
    github_pr: PullRequest | None = None
    directory: str = "."
    timeout: float | None = None
    grace: float | None = None
    fresh: bool = False
    after: str | None = None
    write_only_names: tuple[str, ...] = ()
    takes_input: bool = False
    terminal: Screen | None = None
    variables: dict[str, str] = {}  # noqa: RUF012 (never mutated)
    matrix: dict[str, str] = {}  # noqa: RUF012 (never mutated)
    checkout_key: str | None = None
    required_filters: tuple[str, ...] = ()
    setup: Setup | None = None
    image: str | None = None  # of the container that its processes run in
    no_network: bool = False
    view: View = View()

    outcomes: tuple[Outcome, ...] = ()
    reuse_outcome_branches: bool = False
    push_outcome: bool = False
    artifacts: tuple[str, ...] = ()
    author: Author = Author()
    withheld: tuple[Withheld, ...] = ()
    # For a later turn, which starts on a commit of the last: the commit under the unfinished work.
    began_on: str | None = None
    # For a turn whose seed is the last one's result: the commit there that has those files.
    starts_on: str | None = None

    def landing_on(self, *branches: str) -> "SessionContext":
        """With none, the branch is named after the job's id. One with no outcome still has none."""
        named = (Outcome(each.git_info._replace(branches=branches)) for each in self.outcomes)
        return self._replace(outcomes=tuple(named))


class Session(NamedTuple):
    """`status` is a `Status`, unless a script has made one up."""

    id: str
    title: str
    created_at: str  # see `timestamp`
    kind: Literal["send", "job"] = "send"
    status: str = Status.SENT
    parent_id: str | None = None
    environment_id: str | None = None
    session_context: SessionContext = SessionContext()
    # Opaque names of the repository. A listing matches the sessions that share any.
    repository_keys: tuple[str, ...] = ()
    # Every file that the session needs. A store keeps them for as long as the session.
    file_ids: tuple[str, ...] = ()
    metadata: Json = {}  # noqa: RUF012 (never mutated) see sections.py
    requires: tuple[str, ...] = ()  # see requirements.py

    @property
    def created(self) -> datetime:
        return datetime.fromisoformat(self.created_at)

    @property
    def work(self) -> Work:
        return self.section(Work) or Work()

    @property
    def transcript(self) -> Transcript | None:
        return self.section(Transcript)

    @property
    def is_notice(self) -> bool:
        return bool(self.scheduled and self.scheduled.is_notice)

    @property
    def scheduled(self) -> Scheduled | None:
        """A script may have put something else under that name."""
        try:
            return self.section(Scheduled)
        except Failure:
            return None

    @property
    def listing_keys(self) -> tuple[str, ...]:
        """Of its repository. A script's job may have only a source."""
        sources = self.session_context.sources
        return self.repository_keys or tuple(urls.address(each.url).key for each in sources)

    @property
    def is_for_workers(self) -> bool:
        """A job that a hub queues, as opposed to one that it only has the record of."""
        return self.kind == "job" and name_of(Placement) not in self.metadata

    @property
    def has_page(self) -> bool:
        """Of a job."""
        return (placement := self.section(Placement)) is None or placement.has_page

    @property
    def is_shared(self) -> bool:
        """It is between two people, and so in nobody's lines."""
        return name_of(Shared) in self.metadata or self.is_handover

    @property
    def is_handover(self) -> bool:
        return name_of(Handover) in self.metadata

    @property
    def result(self) -> Result | None:
        """None until the job has ended."""
        if self.status not in ENDINGS:
            return None
        section = self.metadata.get(name_of(Result))
        return parse_result(
            (section if isinstance(section, dict) else {}) | {"status": self.status}
        )

    def section(self, kind: type[S]) -> S | None:
        found = self.metadata.get(name := name_of(kind))
        try:
            return None if found is None else shapes.from_json(kind, found)
        except ValueError as error:
            raise bad_record(f"in the '{name}' of {self.id}, {error}") from None

    def with_sections(self, *sections: Section | None) -> Self:
        return self._replace(metadata=self.metadata | metadata_of(*sections))

    def check_readable(self) -> None:
        """Raise now what reading a section would raise later."""
        _ = self.work, self.transcript, self.result, self.section(Descent), self.section(Carried)

    @property
    def is_supported(self) -> bool:
        return SUPPORTED.issuperset(self.requires)

    def check_not_a_notice(self) -> None:
        if self.scheduled and self.is_notice:
            hint = f"fire the schedule with 'git teleport schedule run {self.scheduled.schedule}'"
            raise Failure("not_a_job", f"{self.id} is a schedule's notice, and no job", hint=hint)

    def check_supported(self) -> None:
        """Before its work is taken, its job is run, or its record is written again."""
        require_supported(f"session {self.id}", self.requires)


class StoredFile(NamedTuple):
    id: str
    size: int
    uploaded_bytes: int  # zero if the store already had it


class Collected(NamedTuple):
    """What collecting garbage freed."""

    files: int = 0
    size: int = 0


def new_session_id() -> str:
    return session_id_from(os.urandom(8))


def session_id_from(noise: bytes) -> str:
    return "".join(_ID_ALPHABET[byte % len(_ID_ALPHABET)] for byte in noise[:8])


def new_handover_id() -> str:
    return f"u{os.urandom(1)[0] % 10}{new_session_id()[2:]}"


def timestamp(moment: datetime | None = None) -> str:
    """RFC 3339 in UTC with microseconds, so that timestamps sort as text."""
    return (moment or datetime.now(UTC)).astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def parse_session(document: bytes) -> Session:
    try:
        if len(document) > MAX_RECORD_SIZE:
            raise ValueError("it is larger than 1 MiB")
        session = shapes.from_json(Session, upgraded(json.loads(document)))
        if not SESSION_ID.fullmatch(session.id) or not all(
            map(FILE_ID.fullmatch, session.file_ids)
        ):
            raise ValueError("it has a malformed id")
        if session.created.tzinfo is None:
            raise ValueError("its time has no zone")
    except RecursionError:
        raise bad_record("it is nested too deeply") from None
    except ValueError as error:
        raise bad_record(error) from None
    return session


def amended(session: Session, status: str | None, metadata: Json, file_ids: list[str]) -> Session:
    """The record after `Draft.amend`."""
    session.check_supported()
    if session.kind == "job" and session.status in ENDINGS and status not in (None, session.status):
        message = f"job {session.id} has ended already, as '{session.status}'"
        raise Failure("job_finished", message, hint="run it again as a new job")
    return session._replace(
        status=status or session.status,
        metadata=session.metadata | metadata,
        file_ids=tuple(dict.fromkeys([*session.file_ids, *file_ids])),
    )


def bad_record(reason: object) -> Failure:
    return Failure(
        "bad_record",
        f"a session record cannot be read: {reason}",
        hint="upgrade git-teleport if a newer one wrote it; otherwise send the work again",
    )
