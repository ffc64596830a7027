"""A hub's job queue, for those who submit jobs and the workers that run them.

docs/hub.md states what the hub promises. Every call retries what is transient, and raises
`retry.Transient` if that does not pass.
"""

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from git_teleport import __version__
from git_teleport.errors import Failure
from git_teleport.model.course import FILE_QUEUE
from git_teleport.model.job import JobSpec
from git_teleport.model.session import Session
from git_teleport.model.status import UNFINISHED
from git_teleport.shapes import Json
from git_teleport.stores.hub import wire
from git_teleport.stores.hub.draft import creation
from git_teleport.stores.hub.names import checked_session, path_segment, session_path
from git_teleport.stores.hub.store import HubStore


class Claim(NamedTuple):
    """A job that is this worker's for as long as it sends heartbeats."""

    session: Session  # already "running"
    owner: str  # the user who submitted it
    environment_variables: dict[str, str]
    # Acts under the lease: it reads this job, its events and its files, appends events, and adds
    # files and amends through `draft`. It reaches nothing else. Append the last output before the
    # final `amend`, since followers stop there.
    store: HubStore
    lease_seconds: float
    lease: str  # with the worker's token, `JobQueue.leased_store` makes `store` in another process

    def heartbeat(self, *, wait: bool = False, after: int | None = None) -> wire.Heartbeat:
        """Renew the lease, and learn of a cancellation, and of controls past the cursor `after`.

        Call it at least every third of `lease_seconds`. With `wait` the hub holds its answer for
        that long, or until there is news, so a loop needs no sleep. After a cancellation it
        answers at once: keep the lease alive, with sleeps, until the final `amend`.
        Raises LeaseLost if the hub has given the job up.
        """
        hub, seconds = self.store.hub, min(self.lease_seconds / 3, wire.LONGEST_WAIT) * wait
        return hub.call(
            wire.Heartbeat,
            "POST",
            f"{session_path(self.session.id)}/heartbeat",
            params={"wait": seconds, "after": after},
            timeout=seconds + self.lease_seconds / 3,  # leaves time to try another connection
        )


class JobQueue:
    """Safe to share between threads."""

    def __init__(self, store: HubStore) -> None:
        self.store = store
        self._hub = store.hub

    def submit(self, specs: Sequence[JobSpec], variables: Mapping[str, str]) -> None:
        """All of them or none. An open draft must hold their files."""
        bodies = tuple(creation(spec.session, spec.events, variables) for spec in specs)
        self._hub.call(wire.SessionPage, "POST", "/v1/sessions/batch", wire.NewSessions(bodies))

    def register(
        self, name: str, users: Sequence[str] = (), agent: str | None = None
    ) -> wire.Workers:
        """Create or update an environment. `users` see it too, as "OWNER/NAME"."""
        body = wire.Registration(name, __version__, tuple(users), agent)
        return self._hub.call(wire.Workers, "POST", "/v1/environments", body)

    def environments(self, *, for_files: bool = False) -> list[wire.Workers]:
        """One's own, and those of others that name this user."""
        found = self._hub.call(wire.WorkersPage, "GET", "/v1/environments").data
        return [each for each in found if bool(FILE_QUEUE.fullmatch(each.name)) == for_files]

    def remove(self, name: str, *, patient: bool = True) -> None:
        """Forget one's own environment. Its queued jobs wait for it to be registered again."""
        call = self._hub.call if patient else self._hub.call_once
        call(wire.Deleted, "DELETE", _environment_path(name))

    def claim(
        self, name: str, users: Sequence[str] = (), wait: float = wire.LONGEST_WAIT
    ) -> Claim | None:
        """Take the oldest queued job, waiting up to `wait` seconds (at most 25) for one.

        The job is this user's own, or from one of `users`. Raises NotFound unless the
        environment is registered.
        """
        request = wire.ClaimRequest(os.urandom(24).hex(), tuple(users), wait)
        path, timeout = f"{_environment_path(name)}/claim", self._hub.timeout + wait
        job = self._hub.call(wire.ClaimReply, "POST", path, request, timeout=timeout).job
        if not job:
            return None
        store = self.leased_store(request.lease)
        # A hub that was away waits one lease for its workers, so none may sleep through that.
        store.hub.policy = store.hub.policy._replace(longest_delay=job.lease_seconds / 3)
        return Claim(
            checked_session(job.session),
            job.owner,
            job.environment_variables,
            store,
            job.lease_seconds,
            request.lease,
        )

    def leased_store(self, lease: str) -> HubStore:
        return HubStore(self._hub.under_lease(lease))

    def cancel(self, id_or_prefix: str) -> Session:
        """A queued job is "cancelled" at once, and a finished one is left as it is.

        A running one stays "running" until its worker has heard, stopped it and said so.
        """
        path = f"{session_path(id_or_prefix)}/cancel"
        return checked_session(self._hub.call(Session, "POST", path))

    def follow(self, session_id: str, after: int = 0) -> Iterator[Json]:
        """Each event after the first `after`, once and in order, until the job has ended."""
        for page in self.follow_pages(session_id, after):
            yield from page.data

    def follow_pages(self, session_id: str, after: int = 0) -> Iterator[wire.EventPage]:
        """As `follow`, with the job's status. Pages may be empty, and come every few seconds."""
        streaming = True
        while True:
            pages = self._stream(session_id, after) if streaming else self._poll(session_id, after)
            heard = 0
            for page in pages:
                heard, after = heard + 1, page.cursor
                yield page
                if page.status not in UNFINISHED and not page.has_more:
                    return
            streaming = streaming and heard > 1  # one that ends at once is no better than paging

    def _stream(self, session_id: str, after: int) -> Iterator[wire.EventPage]:
        """Ends quietly when it breaks or a proxy holds it back. Paging reports real failures."""
        with (
            contextlib.suppress(Failure),
            self._hub.exchange(
                "GET",
                f"{session_path(session_id)}/events",
                params={"after": after},
                headers={"Accept": wire.EVENT_STREAM, "Accept-Encoding": "identity"},
                timeout=min(2 * wire.PING_INTERVAL, self._hub.timeout),
            ) as response,
        ):
            if not response.raw.chunked:  # so it would be read only when it has ended
                return
            pending = bytearray()
            for chunk in response.iter_content(None):
                pending += chunk
                if b"\n" in chunk:
                    *lines, pending = pending.split(b"\n")
                    for line in lines:
                        if line.startswith(b"data:"):
                            yield self._hub.parse(wire.EventPage, bytes(line[5:]))

    def _poll(self, session_id: str, after: int) -> Iterator[wire.EventPage]:
        yield self.store.event_page(session_id, after, wait=wire.PING_INTERVAL)


def _environment_path(name: str) -> str:
    return f"/v1/environments/{path_segment(name, 'environment')}"
