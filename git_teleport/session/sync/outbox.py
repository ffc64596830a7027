"""What a sync sends. Sessions are published together, which a git remote takes in one push."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from git_teleport.background import Background
from git_teleport.errors import Failure
from git_teleport.model.session import Session
from git_teleport.progress import Progress
from git_teleport.seed.capture.capture import Capture
from git_teleport.session import receipts, retention
from git_teleport.session.lines.tips import Sighting, Tip
from git_teleport.session.send import Place, Sending, Sent, drafted, rehearse
from git_teleport.session.sync.report import LineReport
from git_teleport.stores.base import Publication, Store

_MOST_AT_ONCE = 50
# After one of these, the next session would fail in the same way, and as slowly.
_OUT_OF_REACH = ("remote_failed", "remote_hides_refs", "hub_unreachable", "tls_error", "bad_token")


class _Letter(NamedTuple):
    report: LineReport
    draft: contextlib.ExitStack
    # Waits for its upload. Gives what to publish, and what to do once that is done.
    sealed: Callable[[], tuple[Publication, Callable[[], None]]]


class Outbox:
    """A `dry_run` builds and checks each seed, and stores none."""

    def __init__(self, store: Store, seen: Sighting, progress: Progress, *, dry_run: bool) -> None:
        self._store, self._progress, self._dry_run = store, progress, dry_run
        self._waiting: list[_Letter] = []
        self._uploads = Background(store.at_once)
        self._outage: Failure | None = None
        self.how = Sending(redact=not store.encrypted, automatic=True, seen=seen)
        self.published: list[Session] = []

    def send(
        self,
        report: LineReport,
        captured: Capture,
        on_published: Callable[[Sent], None],
        place: Place | None = None,
        title: str | None = None,
    ) -> None:
        how = self.how._replace(message=title)
        report.left_behind = receipts.stayed_behind(captured.all_left_behind())
        if self._dry_run:
            report.title = rehearse(captured, self._store, how, place).session.title
            report.did("sent", None)
            return

        def note(sent: Sent) -> None:
            report.did("sent", Tip.of(sent.session))
            report.notes += sent.notes
            on_published(sent)

        def sealed() -> tuple[Publication, Callable[[], None]]:
            sent, publication = ready.finished()
            return publication, functools.partial(note, sent)

        uploads = self._uploads if self._store.at_once > 1 else None
        with self._reaching(), contextlib.ExitStack() as draft:
            ready = draft.enter_context(
                drafted(captured, self._store, how, self._progress, place, uploads)
            )
            self._waiting.append(_Letter(report, draft.pop_all(), sealed))
        # The next may then rest on the same history, rather than upload its own.
        if ready.sent.shipment.has_new_bases or len(self._waiting) >= _MOST_AT_ONCE:
            self.flush()

    def send_deletion(
        self,
        report: LineReport,
        tips: Sequence[Tip],
        head: str,
        on_published: Callable[[Tip], None],
    ) -> None:
        ending = retention.ending_of(tips, deleted_at=head)

        def note() -> None:
            report.did("sent_deletion", None)
            on_published(Tip.of(ending))

        if self._dry_run:
            report.did("sent_deletion", None)
            return
        with self._reaching(), contextlib.ExitStack() as draft:
            publication = Publication(draft.enter_context(self._store.draft(ending.id)), ending)
            self._waiting.append(_Letter(report, draft.pop_all(), lambda: (publication, note)))
        if len(self._waiting) >= _MOST_AT_ONCE:
            self.flush()

    def flush(self) -> None:
        letters, self._waiting = self._waiting, []
        with contextlib.ExitStack() as drafts:
            for letter in letters:
                drafts.push(letter.draft)
            ready = []
            for report, draft, sealed in letters:
                with report.failing_alone(), draft, self._reaching():
                    ready.append((report, *sealed(), drafts.enter_context(draft.pop_all())))
            went_together = False
            with contextlib.suppress(Failure, OSError):  # perhaps because of just one of them
                if len(ready) > 1:
                    self._publish([publication for _, publication, *_ in ready])
                    went_together = True
            for report, publication, on_published, draft in ready:
                with report.failing_alone(), draft:
                    if not went_together:
                        self._publish([publication])
                    self.published.append(publication.session)
                    on_published()

    def discard(self) -> None:
        """Whatever an interrupt has left waiting."""
        self._uploads.close()
        while self._waiting:
            with contextlib.suppress(InterruptedError), self._waiting.pop().draft:
                raise InterruptedError

    def _publish(self, publications: Sequence[Publication]) -> None:
        with self._reaching():
            self._store.publish_all(publications)

    @contextlib.contextmanager
    def _reaching(self) -> Iterator[None]:
        if self._outage:
            raise self._outage
        try:
            yield
        except Failure as failure:
            if failure.code in _OUT_OF_REACH:
                self._outage = failure
            raise
