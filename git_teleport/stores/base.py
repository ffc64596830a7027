"""What every store does. tests/stores/contract.py holds each one to it."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import NamedTuple

from git_teleport.errors import Failure, NotFound
from git_teleport.model.search import Search
from git_teleport.model.sections import Addressed, name_of
from git_teleport.model.session import Collected, Session, StoredFile
from git_teleport.progress import Progress, silent
from git_teleport.shapes import Json
from git_teleport.stores.ahead import FetchedAhead

NO_ROOM = ("quota_exceeded", "too_large")  # codes of failures


class Unreadable(NamedTuple):
    """A record that is damaged, or that a later release wrote."""

    session_id: str
    failure: Failure


class Draft(ABC):
    """A session being made or added to. Nothing collects its files while it is open."""

    @abstractmethod
    def put_file(self, path: Path, progress: Progress = silent) -> StoredFile:
        """Add a file, which must stay in place until the draft ends."""

    def put_if_room(self, path: Path) -> str | None:
        """The id of a file that the session can do without."""
        try:
            return self.put_file(path).id
        except Failure as failure:
            if failure.code not in NO_ROOM:
                raise
            return None

    @abstractmethod
    def reuse_file(self, file_id: str) -> bool:
        """Claim a file that another session stored. False if it is gone."""

    @abstractmethod
    def publish(
        self,
        session: Session,
        events: Sequence[Json] = (),
        environment_variables: Mapping[str, str] | None = None,
    ) -> None:
        """Make the session visible, once it and its files are safely stored.

        Publishing it again changes nothing. Only a hub keeps `environment_variables`, for the
        worker that claims the job.
        """

    @abstractmethod
    def amend(self, *, status: str | None = None, metadata: Json | None = None) -> Session:
        """Give a published session this draft's files, a status, and whole metadata sections."""


class Publication(NamedTuple):
    draft: Draft
    session: Session
    events: Sequence[Json] = ()


class Store(ABC):
    """Missing sessions and files raise NotFound."""

    encrypted = False
    is_far = False  # each question waits for a network
    at_once = 1  # how many threads can use it to advantage
    ahead: FetchedAhead | None = None
    viewer = ""  # stands for the key or the account, on which it depends what can be read

    def __init__(self, location: str) -> None:
        self.location = location  # what --store would be given; never holds a credential
        # The records that listing or collecting has passed over, by id. `delete_session` takes one.
        self.unreadable: dict[str, Failure] = {}

    @abstractmethod
    def draft(self, session_id: str) -> AbstractContextManager[Draft]: ...

    def publish_all(self, publications: Sequence[Publication]) -> None:
        """In one round trip, where the store can. After a failure, any may have been published."""
        for draft, session, events in publications:
            draft.publish(session, events)

    def one_look(self) -> AbstractContextManager[None]:
        """Within this, a store that is costly to reach may answer from what it has read."""
        return nullcontext()

    def expect(self, session_ids: Collection[str]) -> None:  # noqa: B027 (most need no warning)
        """Within `one_look`: these sessions and their files are about to be read."""

    @abstractmethod
    def upload(self, path: Path, progress: Progress = silent) -> StoredFile:
        """Store a file that belongs to no session, until `delete_file`."""

    @abstractmethod
    def read_file(self, file_id: str, progress: Progress = silent) -> Iterator[bytes]:
        """Stream a file. If it was altered, this raises before it ends."""

    @abstractmethod
    def delete_file(self, file_id: str) -> None:
        """Take back an `upload`. Sessions that need the same file keep it."""

    @abstractmethod
    def session(self, id_or_prefix: str) -> Session: ...

    def sessions(self, repository_keys: Sequence[str] | None = None) -> Iterator[Session]:
        """Newest first, read as they are asked for: all, or those that share any of the keys.

        A record that cannot be read hides no other. It is noted in `unreadable`.
        """
        return self._readable(self.records(repository_keys))

    def search(self, repository_keys: Sequence[str] | None, search: Search) -> Iterator[Session]:
        """Those of `sessions` that match."""
        return filter(search.matches, self.sessions(repository_keys))

    def possible_tips(self, repository_keys: Sequence[str] | None) -> Iterator[Session]:
        """Enough of `sessions` to tell which are the tips of open lines."""
        return self.sessions(repository_keys)

    def news(
        self, repository_keys: Sequence[str], known: Set[str]
    ) -> tuple[set[str], list[Session]]:
        """The ids that need not be read again, and the sessions that are not among the `known`.

        It costs little more for many that are known than for few.
        """
        present, records = self.records_beyond(repository_keys, known)
        sessions = list(self._readable(records))
        return present - (self.unreadable.keys() - known), sessions

    def records_beyond(
        self, repository_keys: Sequence[str], known: Set[str]
    ) -> tuple[set[str], Iterable[Session | Unreadable]]:
        """What `news` chooses from. The ids may include some of other repositories."""
        return beyond(self.records(repository_keys), known)

    def session_ids(self, known: Set[str] | None = None) -> set[str]:
        """Of every repository. A store that can will wait a while for other than the `known`."""
        return {record[0] for record in self.records(None)}

    def use_copies(self, ahead: FetchedAhead) -> None:
        self.ahead = ahead

    def has_fetched_ahead(self, session_id: str) -> bool:
        return bool(self.ahead and self.ahead.has(session_id))

    def fetch_file(self, file_id: str, progress: Progress = silent) -> Iterator[bytes]:
        """As `read_file`, but from disk if it has been fetched ahead."""
        yield from (self.ahead and self.ahead.read(file_id)) or self.read_file(file_id, progress)

    def _readable(self, records: Iterable[Session | Unreadable]) -> Iterator[Session]:
        for record in records:
            if isinstance(record, Unreadable):
                self.unreadable[record.session_id] = record.failure
                continue
            if name_of(Addressed) in record.metadata:  # a hub lists handovers with the rest
                continue
            try:
                record.check_readable()
            except Failure as failure:
                self.unreadable[record.id] = failure
            else:
                self.unreadable.pop(record.id, None)  # it may have been half synced
                yield record

    @abstractmethod
    def records(self, repository_keys: Sequence[str] | None) -> Iterator[Session | Unreadable]:
        """What `sessions` chooses from."""

    @abstractmethod
    def append_events(self, session_id: str, events: Sequence[Json]) -> None: ...

    @abstractmethod
    def events(self, session_id: str, after: int = 0) -> Iterator[Json]:
        """The events so far, in order, skipping the first `after`."""

    @abstractmethod
    def delete_session(self, session_id: str) -> None:
        """Delete a session and the files that only it needs. Base seeds may wait for `collect`."""

    def delete_sessions(self, session_ids: Collection[str]) -> None:
        """In one round trip, where there are any. Those that are gone already do not matter."""
        for session_id in session_ids:
            with suppress(NotFound):
                self.delete_session(session_id)

    @abstractmethod
    def collect(self) -> Collected:
        """Delete files that no session, upload or open draft needs, nor an unreadable one might."""

    def other_keys(self) -> set[str]:
        """The fingerprints of the keys, besides ours, that sessions here are encrypted with."""
        return set()

    def session_url(self, session_id: str) -> str | None:
        return None

    @property
    def has_pages(self) -> bool:
        """That can show a session's changes and log."""
        return not self.encrypted and self.session_url("") is not None


def beyond(
    records: Iterable[Session | Unreadable], known: Set[str]
) -> tuple[set[str], list[Session | Unreadable]]:
    """The ids of them all, and those that are not `known`."""
    by_id = {record[0]: record for record in records}
    return set(by_id), [record for name, record in by_id.items() if name not in known]


def unique_match(prefix: str, ids: Iterable[str]) -> str:
    matches = sorted(name for name in ids if prefix and name.startswith(prefix))
    if not matches:
        raise no_such_session(prefix)
    if len(matches) > 1:
        raise Failure(
            "ambiguous_id",
            f"'{prefix}' starts the ids of several sessions",
            hint="give more of the id",
            details=matches,
        )
    return matches[0]


def no_such_session(name: str) -> NotFound:
    return NotFound(
        f"there is no session '{name}' in this store",
        hint="see 'git teleport list --all'; or name another store with --store",
    )


def no_such_file(name: str) -> NotFound:
    return NotFound(
        f"there is no file '{name}' in this store",
        hint="if the store is a synced folder, let it finish syncing; otherwise send it again",
    )


def file_digest(path: Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def checked(chunks: Iterable[bytes], sha256: str, name: str) -> Iterator[bytes]:
    """Pass `chunks` on, holding back the last until the whole has proved to be intact."""
    digest = hashlib.sha256()
    held = b""
    for chunk in chunks:
        if held:
            yield held
        digest.update(held := chunk)
    if digest.hexdigest() != sha256:
        raise Failure(
            "corrupt_file",
            f"'{name}' is incomplete or was altered in the store",
            hint="send the work again",
        )
    yield held


def reported(
    chunks: Iterable[bytes], progress: Progress, activity: str, total: int | None
) -> Iterator[bytes]:
    done = 0
    for chunk in chunks:
        yield chunk
        done += len(chunk)
        progress(activity, done, total)
