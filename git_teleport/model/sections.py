"""The sections of a session's metadata. Stores pass them on unread, with any that a script adds."""

from typing import NamedTuple

from git_teleport import shapes
from git_teleport.model.carried import Carried
from git_teleport.model.course import Course
from git_teleport.model.descent import Descent
from git_teleport.model.result import Result
from git_teleport.model.work import Work
from git_teleport.shapes import Json


class Transcript(NamedTuple):
    """A coding agent's conversation."""

    agent: str
    conversation_id: str
    file_id: str
    version: int = 1


class Stash(NamedTuple):
    """What the stash list says of the commit that the session's line is named by."""

    message: bytes


class History(NamedTuple):
    """A seed of the history that a worker could not fetch."""

    file_id: str


class Placement(NamedTuple):
    """Where a job runs, unless that is on a hub's workers. Nothing connects on its word alone."""

    kind: str = ""
    host: str = ""
    options: tuple[str, ...] = ()  # of the environment, as NAME=VALUE, that this job was given
    has_page: bool = False  # so it is to have a preview, and its log goes to the hub


class FileRequest(NamedTuple):
    """Of a session that only asks a worker for what is in a job's checkout."""

    job: str
    path: bytes
    earlier: bool = False


class Scheduled(NamedTuple):
    """Of a job that a schedule fired."""

    schedule: str
    notes: tuple[str, ...] = ()  # on its input
    is_notice: bool = False  # no job ran, and this record says why


class Shared(NamedTuple):
    """A hub adds this to a session of another user's."""

    by: str


class Sealed(NamedTuple):
    """An encrypted session, inside one that says nothing."""

    version: int
    key: str = ""  # the fingerprint
    content: str = ""


class Handover(NamedTuple):
    """A session that was sent for other people, as its sender describes it."""

    sender: str = ""
    reply_to: str = ""  # an age public key
    recipients: tuple[str, ...] = ()  # for people


class Addressed(NamedTuple):
    """The outside of a handover."""

    version: int
    key: str = ""  # that opens it: an age file for its readers, in base64
    tag: str = ""  # by which its sender knows it


Section = (
    Work
    | Carried
    | Descent
    | Result
    | Transcript
    | Stash
    | History
    | Placement
    | Course
    | FileRequest
    | Scheduled
    | Shared
    | Sealed
    | Handover
    | Addressed
)


def name_of(kind: type) -> str:
    return kind.__name__.lower()


def metadata_of(*sections: Section | None) -> Json:
    return {name_of(type(each)): shapes.to_json(each) for each in sections if each is not None}
