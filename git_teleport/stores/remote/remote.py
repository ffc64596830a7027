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
from git_teleport.stores.remote.connection import Connection
from git_teleport.stores.remote.layout import Layout
from git_teleport.stores.remote.transit import Transit

T = TypeVar("T")
_ATTEMPTS = 12


class Remote:
    def __init__(self, connection: Connection, layout: Layout, algorithm: str) -> None:
        self.connection = connection
        self.layout = layout
        self._algorithm = algorithm  # a guess, until the remote objects

    def run(self, errand: Callable[[Transit], T]) -> T:
        with self.running(errand) as result:
            return result

    @contextlib.contextmanager
    def running(self, errand: Callable[[Transit], T]) -> Iterator[T]:
        """Start the errand afresh if another machine got there first. Its transit stays open."""
        for attempt in range(_ATTEMPTS):
            with transit.transit(self.connection, self._algorithm) as private:
                try:
                    result = errand(private)
                except transit.OtherHash:
                    self._algorithm = "sha256" if private.algorithm == "sha1" else "sha1"
                except transit.Stale:
                    time.sleep(random.uniform(0, 0.05 * attempt))
                else:
                    yield result
                    return
        raise Failure(
            "remote_busy",
            f"others keep changing this session in the remote '{self.connection.name}'",
            hint="try again",
        )

    def names(self, pattern: str) -> list[str]:
        return self.run(lambda private: private.names(pattern))

    def delete(self, refs: Sequence[str]) -> None:
        for start in range(0, len(refs), 200):  # a command line has a limit
            batch = [transit.Update(ref, transit.ABSENT) for ref in refs[start : start + 200]]
            self.run(lambda private: private.push(batch))  # noqa: B023 (runs at once)

    def read_record(self, private: Transit, refs: Mapping[str, str], session_id: str) -> Session:
        commit = refs.get(self.layout.record(session_id))
        if not commit:
            raise base.no_such_session(session_id)
        session = parse_session(next(private.read(commit), b""))
        if session.id != session_id:
            raise bad_record(f"'{session_id}' holds another session")
        return session


def write_record(private: Transit, session: Session) -> str:
    document = shapes.dumps(session)
    parse_session(document)  # never write what could not be read back
    return private.write([document])


def event_pieces(events: Sequence[Json]) -> Iterator[bytes]:
    """A line of JSON for each event, cut wherever a piece is full."""
    text = "".join(f"{json.dumps(event)}\n" for event in events).encode()
    for start in range(0, len(text), transit.PIECE_SIZE):
        yield text[start : start + transit.PIECE_SIZE]
