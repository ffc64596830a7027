"""What the parts of one sync share."""

import contextlib
import functools
from collections.abc import Iterator

from git_teleport.progress import Progress
from git_teleport.repo.checkout import Checkout, Ref
from git_teleport.repo.engine import open_objects
from git_teleport.repo.objects import ObjectStore
from git_teleport.seed.capture.selection import Selection
from git_teleport.seed.positions import Position, Positions
from git_teleport.seed.restore.undo_groups import OpenGroup, nothing_shelved
from git_teleport.session.lines import deletion
from git_teleport.session.lines.tips import Sighting, Tip
from git_teleport.session.snapshot import CaptureOptions
from git_teleport.session.sync.intake import Intake
from git_teleport.session.sync.outbox import Outbox
from git_teleport.session.sync.report import LineReport
from git_teleport.stores.base import Store


class Exchange:
    """`before` and `after` gather what is to change outside the work trees, which is done last.

    The pathspecs in `options` start at the top, of whichever work tree.
    """

    def __init__(
        self,
        checkout: Checkout,
        store: Store,
        seen: Sighting,
        options: CaptureOptions,
        progress: Progress,
        *,
        dry_run: bool,
    ) -> None:
        self.checkout, self.store, self.seen, self.options = checkout, store, seen, options
        self.progress, self.dry_run = progress, dry_run
        self.positions = Positions(checkout).recorded()
        self.intake = Intake(checkout, store, progress)
        self.outbox = Outbox(store, seen, progress, dry_run=dry_run)
        self.group = OpenGroup(checkout, "sync")
        self.before, self.after = nothing_shelved(), nothing_shelved()
        self.has_delivered = False  # carried files, which keep undo records of their own
        self.reports: list[LineReport] = []
        self._tips = seen.by_line()
        self._resources = contextlib.ExitStack()

    @functools.cached_property
    def objects(self) -> ObjectStore:
        return self._resources.enter_context(open_objects(self.checkout))

    @functools.cached_property
    def refs(self) -> dict[str, Ref]:
        return self.checkout.refs()

    @property
    def wishes(self) -> Selection:
        return Selection(None, (*self.options.include,), (*self.options.exclude,))

    def tips_of(self, line: str) -> list[Tip]:
        return self._tips.get(line, [])

    def report_on(self, line: str, work_tree: str | None = None) -> LineReport:
        self.reports.append(report := LineReport(line, work_tree))
        return report

    def stand(self, line: str, position: Position) -> None:
        """Once the branch or the stash list has changed to match."""
        self.before.positions.setdefault(line, self.positions.get(line))
        self.after.positions[line] = position

    def note_sent(self, line: str, position: Position) -> None:
        """At once, for work that stays as it is here. Undo unsends nothing."""
        Positions(self.checkout).put({line: position})

    def obey(self, report: LineReport, ending: Tip, position: Position) -> None:
        self.before.positions[report.line] = deletion.in_spite_of(position, ending)
        self.after.positions[report.line] = deletion.ended(position, ending)
        report.did("deleted", ending)

    def announce_deletion(self, report: LineReport, tips: list[Tip], position: Position) -> None:
        def note(ending: Tip) -> None:
            self.note_sent(report.line, deletion.ended(position, ending))

        self.outbox.send_deletion(report, tips, position.head or "", note)

    @contextlib.contextmanager
    def under_way(self) -> Iterator[None]:
        with self._resources, self.store.one_look():
            try:
                yield
            finally:
                self.outbox.discard()
