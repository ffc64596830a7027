"""Jobs on their way to an environment, and the seeds that they have in common."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from git_teleport import disk
from git_teleport.model.counts import Counts
from git_teleport.model.job import JobSpec
from git_teleport.progress import Progress, Warn, unheard
from git_teleport.seed.assemble import Thinness
from git_teleport.seed.capture.capture import Capture, capture_commit
from git_teleport.seed.create import Ladder, build_seed, write_seed
from git_teleport.seed.marks import Mark
from git_teleport.session import record
from git_teleport.session.shipment import Shipment, Shipped
from git_teleport.stores.base import Store


class Cargo(NamedTuple):
    work: Shipment
    history: Path | None = None  # a seed that `work` builds on
    leans_on_host: bool = False  # `work` leaves out files that only the host has
    outline: Path | None = None  # the files of `history`'s tip, if the jobs start without the rest


class Batch(NamedTuple):
    captured: Capture
    specs: list[JobSpec]  # less their files, and what is known only from a seed
    secrets: Mapping[str, str]  # the write-only variables
    conversation: Path | None
    ladder: Ladder
    from_source: bool
    parent: Mark | None
    store: Store
    scratch: Path
    progress: Progress
    warn: Warn = unheard
    is_watched: bool = False  # so this machine is not about to go away

    @property
    def counts(self) -> Counts:
        """A repeated job's are as they were."""
        planned = self.specs[0].session.work.counts
        return planned if any(planned) else self.captured.counts()

    def work(self, thinness: Thinness, ladder: Ladder | None = None) -> Shipment:
        return self._written(self.captured, ladder or self.ladder, thinness)

    def history(self, tip: str, thinness: Thinness, ladder: Ladder | None = None) -> Path:
        """A seed that makes `tip` known to a host. Tags go in the job's view."""
        base = capture_commit(self.captured.checkout, tip, submodules=False).without_tags()
        return self._written(base, ladder or self.ladder, thinness).path

    def described(self, shipment: Shipment) -> list[JobSpec]:
        """The jobs as a store is to show them, but for the ids of their files."""
        captured, planned = self.captured, self.specs[0].session.work
        work = record.describe_work(captured, shipment, self.parent)
        work = work._replace(
            ancestors=planned.ancestors,
            tree=planned.tree,
            counts=planned.counts if any(planned.counts) else work.counts,
            fork_point=work.fork_point or work.head,  # so that `diff` shows the job's commits too
        )
        nothing, keys = Shipped("", (), 0), record.keys_of(captured)
        sent = record.new_session("", "", work, shipment, nothing, keys, self.parent)
        return [
            JobSpec(
                session.with_sections(work)._replace(repository_keys=sent.repository_keys), events
            )
            for session, events in self.specs
        ]

    def _written(self, captured: Capture, ladder: Ladder, thinness: Thinness) -> Shipment:
        with build_seed(captured, ladder, thinness) as seed:
            write_seed(seed, path := disk.temporary_name(self.scratch), self.progress)
        return Shipment(seed, path)
