"""One key's part of a remote, and errands to it."""

import contextlib
import json
import random
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TypeVar

from git_teleport import shapes
from git_teleport.errors import Failure
from git_teleport.stores import base, records
from git_teleport.stores.records import Json, Session
from git_teleport.stores.remote import carrier
from git_teleport.stores.remote.carrier import Carrier
from git_teleport.stores.remote.connection import Connection
from git_teleport.stores.remote.layout import Layout

T = TypeVar("T")
_ATTEMPTS = 12


class Remote:
    def __init__(self, connection: Connection, layout: Layout, algorithm: str) -> None:
        self.connection = connection
        self.layout = layout
        self._algorithm = algorithm  # a guess, until the remote objects

    def run(self, errand: Callable[[Carrier], T]) -> T:
        with self.running(errand) as result:
            return result

    @contextlib.contextmanager
    def running(self, errand: Callable[[Carrier], T]) -> Iterator[T]:
        """Start the errand afresh if another machine got there first. Its carrier stays open."""
        for attempt in range(_ATTEMPTS):
            with carrier.carrier(self.connection, self._algorithm) as private:
                try:
                    result = errand(private)
                except carrier.OtherHash:
                    self._algorithm = "sha256" if private.algorithm == "sha1" else "sha1"
                except carrier.Stale:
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
            batch = [carrier.Update(ref, carrier.ABSENT) for ref in refs[start : start + 200]]
            self.run(lambda private: private.push(batch))  # noqa: B023 (runs at once)

    def read_record(self, private: Carrier, refs: Mapping[str, str], session_id: str) -> Session:
        commit = refs.get(self.layout.record(session_id))
        if not commit:
            raise base.no_such_session(session_id)
        session = records.parse_session(next(private.read(commit), b""))
        if session.id != session_id:
            raise records.bad_record(f"'{session_id}' holds another session")
        return session


def write_record(private: Carrier, session: Session) -> str:
    document = shapes.dumps(session)
    records.parse_session(document)  # never write what could not be read back
    return private.write([document])


def event_pieces(events: Sequence[Json]) -> Iterator[bytes]:
    """A line of JSON for each event, cut wherever a piece is full."""
    text = "".join(f"{json.dumps(event)}\n" for event in events).encode()
    for start in range(0, len(text), carrier.PIECE_SIZE):
        yield text[start : start + carrier.PIECE_SIZE]
