"""Reading a session's seeds out of a store."""

import functools
import itertools
from collections.abc import Iterator

from git_teleport.errors import Failure
from git_teleport.model.result import Result
from git_teleport.model.session import Session
from git_teleport.progress import Progress, silent
from git_teleport.seed.bundle import Bundle
from git_teleport.seed.restore.unpack import Base
from git_teleport.stores.base import Store


def seeds_of(
    store: Store, session: Session, progress: Progress = silent
) -> tuple[Bundle, list[Base]]:
    """The session's seed, and the bases that are read only if a checkout lacks their history."""
    *bases, own = seeds_to_resume(store, session, progress)
    return Bundle(own.chunks()), bases


def seeds_to_resume(store: Store, session: Session, progress: Progress = silent) -> list[Base]:
    """The last holds the work. For a job that has ended, that is the state which it ended with."""
    seeds = seeds_under(store, session, progress)
    if (result := session.section(Result)) and result.file_id:
        return [*seeds, Base("", functools.partial(store.fetch_file, result.file_id, progress))]
    if not session.session_context.seed_bundle_file_id:
        raise Failure(
            "no_seed", f"session {session.id} holds no work", hint="see 'git teleport list'"
        )
    return seeds


def seeds_under(store: Store, session: Session, progress: Progress = silent) -> list[Base]:
    """All that a job's result may build on: the session's bases, and then its own seed."""
    session.check_supported()
    context = session.session_context
    tips = [tip if tip.isalnum() else "" for tip in session.work.base_tips]
    named = itertools.zip_longest(context.base_file_ids, tips[: len(context.base_file_ids)])
    return [
        Base(tip or "", functools.partial(store.fetch_file, file_id, progress))
        for file_id, tip in (*named, (context.seed_bundle_file_id, ""))
        if file_id
    ]


class SeedCopy:
    """A seed that is kept as it is read, if it is small, so that it is downloaded only once."""

    def __init__(self, seed: Base, largest: int) -> None:
        self._seed, self._largest = seed, largest
        self.content: bytes | None = None

    def chunks(self) -> Iterator[bytes]:
        if self.content is not None:
            yield self.content
            return
        held: bytearray | None = bytearray()
        for chunk in self._seed.chunks():
            held = held if held is not None and len(held) + len(chunk) <= self._largest else None
            if held is not None:
                held += chunk
            yield chunk
        self.content = None if held is None else bytes(held)
