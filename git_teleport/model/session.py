"""What a store holds: sessions, their events, and files."""

import os
import re
from datetime import UTC, datetime
from typing import Literal, NamedTuple, Self, TypeVar

from git_teleport import shapes
from git_teleport.errors import Failure
from git_teleport.model.requirements import SUPPORTED, require_supported
from git_teleport.model.result import Result, parse_result
from git_teleport.model.sections import Section, Shared, Transcript, metadata_of, name_of
from git_teleport.model.status import ENDINGS
from git_teleport.model.work import Work
from git_teleport.shapes import Json

MAX_RECORD_SIZE = 1 << 20
SESSION_ID = re.compile(r"[a-z0-9]{8}")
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
    type: str  # "github" or "git"
    repo: str
    branches: tuple[str, ...]


class Outcome(NamedTuple):
    """Where a job's result goes."""

    git_info: GitInfo
    type: str = "git_repository"


class PullRequest(NamedTuple):
    owner: str
    repo: str
    number: int


class SessionContext(NamedTuple):
    """A session's input and output. Its environment variables are never part of a record."""

    sources: tuple[Source, ...] = ()
    seed_bundle_file_id: str | None = None
    base_file_ids: tuple[str, ...] = ()  # seeds that the session's own builds on, oldest first
    outcomes: tuple[Outcome, ...] = ()
    reuse_outcome_branches: bool = False
    model: str | None = None
    github_pr: PullRequest | None = None


class Session(NamedTuple):
    """`status` is "sent" for work that waits to be resumed.

    A job goes from "queued" or "running" to "completed", "failed", "cancelled" or "timed_out".
    """

    id: str
    title: str
    created_at: str  # see `timestamp`
    kind: Literal["send", "job"] = "send"
    status: str = "sent"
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
    def is_shared(self) -> bool:
        """With this user, by another."""
        return name_of(Shared) in self.metadata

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
        _ = self.work, self.transcript, self.result

    @property
    def is_supported(self) -> bool:
        return SUPPORTED.issuperset(self.requires)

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
    return "".join(_ID_ALPHABET[byte % len(_ID_ALPHABET)] for byte in os.urandom(8))


def timestamp(moment: datetime | None = None) -> str:
    """RFC 3339 in UTC with microseconds, so that timestamps sort as text."""
    return (moment or datetime.now(UTC)).astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def parse_session(document: bytes) -> Session:
    try:
        if len(document) > MAX_RECORD_SIZE:
            raise ValueError("it is larger than 1 MiB")
        session = shapes.loads(Session, document)
        if not SESSION_ID.fullmatch(session.id) or not all(
            map(FILE_ID.fullmatch, session.file_ids)
        ):
            raise ValueError("it has a malformed id")
        if session.created.tzinfo is None:
            raise ValueError("its time has no zone")
    except ValueError as error:
        raise bad_record(error) from None
    return session


def amended(session: Session, status: str | None, metadata: Json, file_ids: list[str]) -> Session:
    """The record after `Draft.amend`."""
    session.check_supported()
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
