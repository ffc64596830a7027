"""One key's part of a remote, and errands to it."""

import contextlib
import json
import random
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TypeVar

from git_teleport import shapes
from git_teleport.errors import Failure
from git_teleport.model.session import Session, bad_record, parse_session
from git_teleport.shapes import Json
from git_teleport.stores import base
from git_teleport.stores.remote import transit
from git_teleport.stores.remote.layout import Layout, keys_by_session
from git_teleport.stores.remote.remote_rules import RemoteRules
from git_teleport.stores.remote.route import Route
from git_teleport.stores.remote.transit import Transit

T = TypeVar("T")
_ATTEMPTS = 12
_TOMBSTONE = b"deleted\n"  # in place of a record whose ref may not be deleted


class Namespace:
    def __init__(self, route: Route, layout: Layout, algorithm: str) -> None:
        self.route = route
        self.layout = layout
        self._rules = RemoteRules(route.urls)
        self._algorithm = algorithm  # a guess, until the remote objects

    def run(self, errand: Callable[[Transit], T]) -> T:
        with self.running(errand) as result:
            return result

    @contextlib.contextmanager
    def running(self, errand: Callable[[Transit], T]) -> Iterator[T]:
        """Start the errand afresh if another machine got there first. Its transit stays open."""
        user = self.route.user
        usual = author = user if user and self._rules.wants_author else transit.NOBODY
        for attempt in range(_ATTEMPTS):
            with transit.transit(self.route, self._algorithm, author) as private:
                try:
                    result = errand(private)
                except transit.OtherHash:
                    self._algorithm = "sha256" if private.algorithm == "sha1" else "sha1"
                except transit.Stale:
                    time.sleep(random.uniform(0, 0.05 * attempt))
                except transit.Rejected:
                    # Servers word it as they like, so only trying shows that the author was why.
                    if not user or author == user or not private.has_written:
                        raise
                    author = user
                else:
                    if author != usual:
                        self._rules.note_wants_author()
                    yield result
                    return
        raise Failure(
            "remote_busy",
            f"others keep changing this session in the remote '{self.route.name}'",
            hint="try again",
        )

    def names(self, pattern: str) -> list[str]:
        return self.run(lambda private: private.names(pattern))

    def delete(self, refs: Sequence[str]) -> None:
        for start in range(0, len(refs), 200):  # a command line has a limit
            batch = [transit.RefUpdate(ref, transit.ABSENT) for ref in refs[start : start + 200]]
            self.run(lambda private: private.push(batch))  # noqa: B023 (runs at once)

    def check_visible(self, private: Transit, pushed: Sequence[str]) -> None:
        """A server may take refs and then hide them, so that nobody could resume the work."""
        if self._rules.shows_refs or not pushed:
            return
        if private.names(pushed[-1]):
            self._rules.note_shows_refs()
            return
        with contextlib.suppress(Failure):
            self.delete(pushed)
        raise Failure(
            "remote_hides_refs",
            f"the remote '{self.route.name}' takes refs/teleport/, but does not give it back",
            hint=transit.advice(transit.SHOW_REFS),
        )

    def fetch_records(self, private: Transit, *also: str) -> Mapping[str, str]:
        if not (refs := private.fetch(self.layout.record("*"), *also)):
            self._rules.doubt_shows_refs()
        return refs

    def bury(self, session_id: str) -> None:
        """Delete a session as far as a fast-forward can."""
        record = self.layout.record(session_id)

        def errand(private: Transit) -> None:
            refs = private.fetch(f"{record}*")
            if session_id not in self.living(private, refs):
                raise base.no_such_session(session_id)
            tombstone = private.write([_TOMBSTONE], parent=refs[record])
            private.push([transit.RefUpdate(record, tombstone, refs[record])])

        self.run(errand)

    def living(self, private: Transit, refs: Mapping[str, str]) -> set[str]:
        """The sessions among the fetched `refs` that are not buried."""
        return {
            session_id
            for session_id in keys_by_session(refs)
            if next(private.read(refs[self.layout.record(session_id)]), b"") != _TOMBSTONE
        }

    def buried(self, private: Transit) -> set[str]:
        refs = self.fetch_records(private)
        return keys_by_session(refs).keys() - self.living(private, refs)

    def read_record(self, private: Transit, refs: Mapping[str, str], session_id: str) -> Session:
        commit = refs.get(self.layout.record(session_id))
        if not commit or (document := next(private.read(commit), b"")) == _TOMBSTONE:
            raise base.no_such_session(session_id)
        session = parse_session(document)
        if session.id != session_id:
            raise bad_record(f"'{session_id}' holds another session")
        return session


def write_record(private: Transit, session: Session, parent: str = transit.ABSENT) -> str:
    """With the earlier record as its parent, amending needs no force-push."""
    document = shapes.dumps(session)
    parse_session(document)  # never write what could not be read back
    return private.write([document], parent)


def event_pieces(events: Sequence[Json]) -> Iterator[bytes]:
    """A line of JSON for each event, cut wherever a piece is full."""
    text = "".join(f"{json.dumps(event)}\n" for event in events).encode()
    for start in range(0, len(text), transit.PIECE_SIZE):
        yield text[start : start + transit.PIECE_SIZE]
