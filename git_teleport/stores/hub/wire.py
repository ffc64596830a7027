"""The bodies and limits of the hub's API, which client and server both read from here."""

import hashlib
import re
from collections.abc import Iterable
from typing import Literal, NamedTuple

from git_teleport.model.schedule import Schedule
from git_teleport.model.session import Session
from git_teleport.shapes import Json
from git_teleport.units import KIB, MIB

MAX_BODY_SIZE = 8 * MIB
MAX_ENCLOSED_SIZE = 32 * KIB  # of an `Overview`'s files together
MAX_EVENTS_AT_ONCE = 10_000
MAX_SESSIONS_AT_ONCE = 100
MAX_REPOSITORY_KEYS = 100  # those after these do not count; so many still fit in a URL
LONGEST_WAIT = 25  # seconds that a long poll lasts at most; proxies commonly allow 30
PING_INTERVAL = 2  # seconds that an event stream stays silent at most
LEASE_HEADER = "Teleport-Lease"
DIGEST_HEADER = "Teleport-SHA256"
EVENT_STREAM = "text/event-stream"

NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.@-]{0,63}")  # of a user or an environment
NAME_RULE = "use up to 64 letters, digits and '_.@-', starting with a letter or digit"
DRAFT_ID = r"^[a-z0-9]{8,64}$"


class Problem(NamedTuple):
    message: str
    type: str = "api_error"  # as the Files API names them
    code: str = "hub_error"
    hint: str | None = None
    details: tuple[str, ...] = ()


class ErrorReply(NamedTuple):
    error: Problem
    request_id: str = ""
    type: Literal["error"] = "error"


class Identity(NamedTuple):
    user: str
    scopes: tuple[str, ...]
    version: str  # the hub's


class File(NamedTuple):
    id: str
    filename: str
    mime_type: str
    size_bytes: int
    sha256: str
    created_at: str
    expires_at: str | None = None
    downloadable: bool = True
    type: Literal["file"] = "file"


class FilePage(NamedTuple):
    data: tuple[File, ...]
    next_page: str | None


class Upload(NamedTuple):
    """How far an upload has got. It has a `file` once that is whole, checked and on disk."""

    received: int
    file: File | None = None
    already_stored: bool = False


class Deleted(NamedTuple):
    id: str
    type: str


class SessionPage(NamedTuple):
    data: tuple[Session, ...]
    next_page: str | None
    unreadable: tuple[str, ...] = ()  # the ids of damaged records, which `data` leaves out
    previous_page: str | None = None  # towards the newest


class SessionIds(NamedTuple):
    ids: str  # separated by spaces, since there may be very many


class Overview(NamedTuple):
    """All that a look at a repository's sessions usually needs, so that it is one round trip."""

    ids: str  # as in `SessionIds`
    newest: SessionPage | None = None
    files: dict[str, str] = {}  # noqa: RUF012 (never mutated) of the very newest, in base64


class NewSessions(NamedTuple):
    sessions: tuple[Json, ...]


class Amendment(NamedTuple):
    status: str | None = None
    metadata: Json = {}  # noqa: RUF012 (never mutated)
    file_ids: tuple[str, ...] = ()
    draft_id: str | None = None  # whose holds are no longer needed


class Repetition(NamedTuple):
    environment_variables: dict[str, str] = {}  # noqa: RUF012 (never mutated)


class NextMessage(NamedTuple):
    text: str
    interrupt: bool = False
    environment_variables: dict[str, str] = {}  # noqa: RUF012 (never mutated) for a new job


class NewEvents(NamedTuple):
    events: tuple[Json, ...]


class Appended(NamedTuple):
    cursor: int  # how many events the session now has


class EventPage(NamedTuple):
    data: tuple[Json, ...]
    cursor: int  # the `after` that continues from here
    has_more: bool
    status: str  # the session's, when these were read


class Share(NamedTuple):
    session_id: str
    users: tuple[str, ...]  # everyone who can now see it, besides its owner


class SchedulePage(NamedTuple):
    data: tuple[Schedule, ...]
    next_page: str | None = None


class MergedWork(NamedTuple):
    session_ids: tuple[str, ...]


class Registration(NamedTuple):
    name: str
    version: str = ""
    users: tuple[str, ...] = ()  # who may run jobs here, besides the worker's own user
    agent: str | None = None  # that runs a prompt, unless the job names its own


class Workers(NamedTuple):
    """An environment on a hub: the workers that take jobs under one name."""

    id: str  # a job's `environment_id`: "gpu" if it is one's own, else "OWNER/gpu"
    name: str
    owner: str
    version: str  # of git-teleport, on the worker that registered last
    users: tuple[str, ...]
    last_seen_at: str
    online: bool  # a worker has asked for a job, or sent a heartbeat, within the last minute
    agent: str | None = None


class WorkersPage(NamedTuple):
    data: tuple[Workers, ...]
    next_page: str | None = None


class ClaimRequest(NamedTuple):
    lease: str  # chosen at random by the worker, so that asking twice claims one job
    users: tuple[str, ...] = ()
    wait: float = 0


class ClaimedJob(NamedTuple):
    session: Session
    owner: str
    environment_variables: dict[str, str]
    lease_seconds: float


class ClaimReply(NamedTuple):
    job: ClaimedJob | None


class Heartbeat(NamedTuple):
    cancel_requested: bool
    controls: tuple[Json, ...] = ()  # events
    cursor: int = 0  # the `after` that continues from here


def digest_of_ids(ids: Iterable[str]) -> str:
    return hashlib.sha256(" ".join(sorted(set(ids))).encode()).hexdigest()
