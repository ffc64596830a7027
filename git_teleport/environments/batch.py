"""Jobs on their way to an environment, and the seeds that they have in common."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from git_teleport import disk
from git_teleport.jobs.order import Order
from git_teleport.jobs.state import Job, Ticket
from git_teleport.model.session import Session, SessionContext
from git_teleport.progress import Progress
from git_teleport.seed.assemble import Thinness
from git_teleport.seed.capture.capture import Capture, capture_commit
from git_teleport.seed.create import Ladder, build_seed, write_seed
from git_teleport.session.shipment import Shipment
from git_teleport.stores.base import Store

if TYPE_CHECKING:
    from git_teleport.agents.conversation import Packed


class Departure(NamedTuple):
    job: Job  # prepared, but no verb can see it yet
    order: Order
    ticket: Ticket
    context: SessionContext  # less its files


class Submitted(NamedTuple):
    shipment: Shipment  # the work
    uploaded_bytes: int = 0
    leans_on_host: bool = False  # the seed leaves out files that only the host has
    is_published: bool = False  # the environment has put the sessions in the store


class Batch(NamedTuple):
    captured: Capture
    departures: list[Departure]
    variables: Mapping[str, str]
    conversation: "Packed | None"
    ladder: Ladder
    from_source: bool
    store: Store
    scratch: Path
    progress: Progress
    sessions: list[Session]  # those published so far

    def work(self, thinness: Thinness, ladder: Ladder | None = None) -> Shipment:
        return self._written(self.captured, ladder or self.ladder, thinness)

    def history(self, tip: str, thinness: Thinness) -> Shipment:
        """A seed that makes `tip` known to a host."""
        base = capture_commit(self.captured.checkout, tip, submodules=False)
        return self._written(base, self.ladder, thinness)

    def _written(self, captured: Capture, ladder: Ladder, thinness: Thinness) -> Shipment:
        with build_seed(captured, ladder, thinness) as seed:
            write_seed(seed, path := disk.temporary_name(self.scratch), self.progress)
        return Shipment(seed, path)
