"""A hub as a store."""

import contextlib
import hashlib
import threading
from collections.abc import Collection, Iterable, Iterator, Sequence, Set
from pathlib import Path
from typing import NamedTuple, TypeVar

from git_teleport import shapes
from git_teleport.errors import Failure
from git_teleport.model.search import LONGEST_SEARCH, Search
from git_teleport.model.session import (
    Collected,
    Session,
    StoredFile,
    bad_record,
    parse_session,
)
from git_teleport.progress import Progress, silent
from git_teleport.repo.config import Config
from git_teleport.shapes import Json
from git_teleport.stores import base
from git_teleport.stores.hub import transfer, wire
from git_teleport.stores.hub.address import hub_url
from git_teleport.stores.hub.connection import Connection
from git_teleport.stores.hub.dialling import CONNECT_TIMEOUT, Dialled
from git_teleport.stores.hub.draft import HubDraft, publish_together
from git_teleport.stores.hub.look import AT_ONCE, HubLook
from git_teleport.stores.hub.names import checked_file_id, path_segment, session_path
from git_teleport.stores.hub.retry import Transient
from git_teleport.stores.hub.token_storage import find_token
from git_teleport.text import printable
from git_teleport.units import KIB

T = TypeVar("T")
_BATCH_SIZE = 384 * KIB  # of events; it keeps a request well within the hub's limits
_FIRST_PAGE, _LATER_PAGES = 25, 200  # most commands read only the newest few sessions
_USUAL_NEWS = 4  # sessions, since a machine last looked


class _UncheckedPage(NamedTuple):
    """A `wire.SessionPage`, whose records a newer hub may take and we may not."""

    data: tuple[Json, ...]
    next_page: str | None
    unreadable: tuple[str, ...] = ()


class _UncheckedOverview(NamedTuple):
    ids: str
    newest: _UncheckedPage = _UncheckedPage((), None)
    files: dict[str, str] = {}  # noqa: RUF012 (never mutated)


def open_hub_store(
    location: str,
    config: Config,
    token: str | None = None,
    *,
    dialled: Dialled | None = None,
    is_taking: bool = False,
) -> "HubStore":
    """Without `token`, the user's own is looked up. No request is sent yet."""
    store = HubStore(Connection(hub_url(location), config), is_taking=is_taking)
    if dialled:  # first, since a keyring is slow to start
        store.hub.open(dialled)
    store.hub.authorize(token := token or find_token(store.location))
    store.viewer = hashlib.sha256(token.encode(errors="replace")).hexdigest()
    return store


class HubStore(base.Store):
    """Safe to share between threads."""

    at_once, is_far = AT_ONCE, True

    def __init__(self, hub: Connection, *, is_taking: bool = False) -> None:
        """One that `is_taking` work asks for the newest session's small files with the records."""
        super().__init__(hub.url)
        self.hub, self._is_taking = hub, is_taking
        self._looks = threading.local()

    @property
    def _look(self) -> HubLook | None:
        return getattr(self._looks, "current", None)

    @contextlib.contextmanager
    def one_look(self) -> Iterator[None]:
        if self._look:
            yield
            return
        with contextlib.closing(HubLook(self.hub)) as self._looks.current:
            try:
                yield
            finally:
                self._looks.current = None

    def expect(self, session_ids: Collection[str]) -> None:
        if self._look:
            self._look.expect(name for name in session_ids if not self.has_fetched_ahead(name))

    def publish_all(self, publications: Sequence[base.Publication]) -> None:
        if len(publications) > 1:
            try:
                return publish_together(self.hub, publications)
            except Failure as failure:
                if failure.code != "too_large":
                    raise
        return super().publish_all(publications)

    def identity(self) -> wire.Identity:
        """Whose token this is. Fails unless the hub is reachable and accepts it."""
        return self.hub.call(wire.Identity, "GET", "/v1/me")

    @contextlib.contextmanager
    def draft(self, session_id: str) -> Iterator[base.Draft]:
        draft = HubDraft(self.hub, session_id)
        try:
            yield draft
        except (Transient, KeyboardInterrupt, SystemExit):
            draft.is_holding = False  # the hub keeps what it got for a day, for the next attempt
            raise
        finally:
            self._look_afresh()
            if draft.is_holding:
                with contextlib.suppress(Failure):
                    self.hub.call_once(wire.Deleted, "DELETE", f"/v1/drafts/{draft.id}")

    def upload(self, path: Path, progress: Progress = silent) -> StoredFile:
        return transfer.upload(self.hub, path, None, progress)

    def read_file(self, file_id: str, progress: Progress = silent) -> Iterator[bytes]:
        if self._look and (content := self._look.file(file_id)) is not None:
            return iter([content])
        return transfer.download(self.hub, checked_file_id(file_id), progress)

    def delete_file(self, file_id: str) -> None:
        self.hub.call(wire.Deleted, "DELETE", f"/v1/files/{checked_file_id(file_id)}")

    def session(self, id_or_prefix: str) -> Session:
        if self._look and id_or_prefix in self._look.sessions:
            return self._look.sessions[id_or_prefix]
        return parse_session(shapes.dumps(self.hub.call(Json, "GET", session_path(id_or_prefix))))

    def records(self, repository_keys: Sequence[str] | None) -> Iterator[Session | base.Unreadable]:
        """Those that others shared come only without keys, and have metadata["shared"]["by"]."""
        return self._listed(repository_keys, {})

    def search(self, repository_keys: Sequence[str] | None, search: Search) -> Iterator[Session]:
        """An older hub ignores the question, and gives all."""
        text = printable(" ".join(search.text.split()))  # as it is matched, and fit for a URL
        question = {"q": text[:LONGEST_SEARCH], "state": search.states}
        return filter(search.matches, self._readable(self._listed(repository_keys, question)))

    def possible_tips(self, repository_keys: Sequence[str] | None) -> Iterator[Session]:
        return self._readable(self._listed(repository_keys, {"open": "true"}))

    def _listed(
        self, repository_keys: Sequence[str] | None, question: Json, first_page: int = _FIRST_PAGE
    ) -> Iterator[Session | base.Unreadable]:
        if repository_keys is not None and not repository_keys:
            return
        query = _having(repository_keys or ()) | {"limit": first_page}
        while True:
            page = self._listing(_UncheckedPage, "/v1/sessions", query | question)
            yield from self._records_on(page)
            if not page.next_page:
                return
            query |= {"page": page.next_page, "limit": _LATER_PAGES}

    def _records_on(self, page: _UncheckedPage) -> Iterator[Session | base.Unreadable]:
        for session_id in page.unreadable:
            yield base.Unreadable(session_id, bad_record("it is damaged in the hub's database"))
        for record in page.data:
            try:
                session = parse_session(shapes.dumps(record))
            except Failure as failure:
                yield base.Unreadable(str(record.get("id")), failure)
                continue
            if self._look:
                self._look.sessions[session.id] = session
            yield session

    def records_beyond(
        self, repository_keys: Sequence[str], known: Set[str]
    ) -> tuple[set[str], Iterable[Session | base.Unreadable]]:
        if not repository_keys:
            return set(), ()
        query = _having(repository_keys) | {
            "newest": _LATER_PAGES if len(known) < _FIRST_PAGE else _USUAL_NEWS,
            "with_files": self._is_taking and bool(self._look),
        }
        overview = self._listing(_UncheckedOverview, "/v1/session-ids", query)
        if self._look:
            self._look.keep(overview.files)
        ids, read = set(overview.ids.split()), {r[0]: r for r in self._records_on(overview.newest)}
        wanted = ids - known - read.keys()
        first_page = min(len(read) + len(wanted) + 2, _LATER_PAGES)  # they are mostly the newest
        for record in self._listed(repository_keys, {}, first_page) if wanted else ():
            read[record[0]] = record
            wanted.discard(record[0])
            if not wanted:
                break
        present, found = base.beyond(read.values(), known)
        return present | (ids - wanted), found

    def session_ids(self, known: Set[str] | None = None) -> set[str]:
        wait = 0 if known is None else wire.LONGEST_WAIT
        query = {"unless": wire.digest_of_ids(known or ()), "wait": wait}
        # After a sleep, only a timeout shows that the connection is dead.
        timeout = wait + min(self.hub.timeout, CONNECT_TIMEOUT)
        path = "/v1/session-ids"
        answer = self.hub.call(wire.SessionIds, "GET", path, params=query, timeout=timeout)
        return set(answer.ids.split())

    def append_events(self, session_id: str, events: Sequence[Json]) -> None:
        for batch in _batches(events):
            path = f"{session_path(session_id)}/events"
            self.hub.call(wire.Appended, "POST", path, wire.NewEvents(batch))

    def events(self, session_id: str, after: int = 0) -> Iterator[Json]:
        while True:
            page = self.event_page(session_id, after)
            yield from page.data
            if not page.has_more:
                return
            after = page.cursor

    def event_page(self, session_id: str, after: int, wait: float = 0) -> wire.EventPage:
        """`wait` is how many seconds the hub may hold the request while it has nothing new."""
        return self.hub.call(
            wire.EventPage,
            "GET",
            f"{session_path(session_id)}/events",
            params={"after": after, "wait": wait},
            timeout=self.hub.timeout + wait,
        )

    def delete_session(self, session_id: str) -> None:
        """Deleting a session that someone shared only takes it off one's own list."""
        self._look_afresh()
        self.hub.call(wire.Deleted, "DELETE", session_path(session_id))

    def delete_sessions(self, session_ids: Collection[str]) -> None:
        if session_ids:
            self._look_afresh()
            body = wire.SessionIds(" ".join(session_ids))
            self.hub.call(wire.SessionIds, "POST", "/v1/session-ids/delete", body)

    def collect(self) -> Collected:
        return self.hub.call(Collected, "POST", "/v1/collect")

    def session_url(self, session_id: str) -> str:
        return f"{self.location}/sessions/{session_id}"

    def share(self, id_or_prefix: str, user: str, *, revoke: bool = False) -> wire.Share:
        path = f"{session_path(id_or_prefix)}/shares/{path_segment(user, 'user')}"
        return self.hub.call(wire.Share, "DELETE" if revoke else "PUT", path)

    def _listing(self, reply: type[T], path: str, query: Json) -> T:
        if self._look:
            return self._look.listing(reply, path, query)
        return self.hub.call(reply, "GET", path, params=query)

    def _look_afresh(self) -> None:
        if self._look:
            self._look.forget()


def _having(repository_keys: Sequence[str]) -> Json:
    keys = repository_keys[: wire.MAX_REPOSITORY_KEYS]
    return {"repository_key": [key.encode(errors="backslashreplace") for key in keys]}


def _batches(events: Sequence[Json]) -> Iterator[tuple[Json, ...]]:
    start = size = 0
    for index, event in enumerate(events):
        length = len(shapes.dumps(event))
        is_full = size + length > _BATCH_SIZE
        if index > start and (is_full or index - start == wire.MAX_EVENTS_AT_ONCE):
            yield tuple(events[start:index])
            start, size = index, 0
        size += length
    if events:
        yield tuple(events[start:])
