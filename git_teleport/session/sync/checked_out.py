"""Syncing the line that a work tree is on: a resume, which may merge, and then a send."""

import contextlib
import functools
from collections.abc import Sequence

from git_teleport import caller
from git_teleport.errors import Refusal
from git_teleport.model.descent import DETACHED
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.refnames import short_name
from git_teleport.seed.capture.capture import Capture
from git_teleport.seed.positions import Positions
from git_teleport.seed.restore.branches import require_line
from git_teleport.seed.restore.journal import Journal
from git_teleport.session.already_sent import has_talked_since
from git_teleport.session.destination import Way
from git_teleport.session.lines import deletion, departure
from git_teleport.session.lines.arrival import LineArrival
from git_teleport.session.lines.local_work import settles_a_fork
from git_teleport.session.lines.standing import LineState, Standing, standing_in
from git_teleport.session.lines.tips import Tip, tips_among
from git_teleport.session.receipts import ResumeReceipt
from git_teleport.session.resume import ResumeOptions, take
from git_teleport.session.send import luggage_of, note_departure
from git_teleport.session.snapshot import take_snapshot
from git_teleport.session.surroundings import Surroundings
from git_teleport.session.sync.exchange import Exchange
from git_teleport.session.way_back import remember_store


class CheckedOutLine:
    def __init__(self, exchange: Exchange, tree: Checkout, standing: Standing) -> None:
        self._exchange, self._tree, self.standing = exchange, tree, standing
        self.report = exchange.report_on(standing.line, standing.work_tree)
        self.old_head = standing.head
        self._is_held = False

    @property
    def wanted(self) -> list[Tip]:
        """Equal work arrives all the same, and becomes the shared state."""
        tip, news, equals = self.standing.tip, self.standing.news, self.standing.equals
        return news or ([tip] if tip and tip.point.is_within(equals) else [])

    @property
    def is_stuck(self) -> bool:
        return bool(self.report.error and self.standing.news)

    @property
    def new_head(self) -> str | None:
        return self.standing.head

    @property
    def is_merged(self) -> bool:
        return "merged" in self.report.done and self.standing.line != DETACHED

    def rehearse(self) -> None:
        """If its news will be refused, it is stuck from now on."""
        if tip := self.standing.tip:
            with self.report.failing_alone(), self._acting():
                self._resume(tip, dry_run=True)

    def take_news(self) -> None:
        """One tip at a time. One that conflicts does not keep the others out."""
        exchange, tried = self._exchange, set[str]()
        while not self._is_held and (tips := [t for t in self.wanted if t.id not in tried]):
            tip = self.standing.tip if self.standing.tip in tips else tips[0]
            assert tip
            tried.add(tip.id)
            with self.report.failing_alone(), self._acting():
                with exchange.group.including(self._tree, short_name(self.standing.line)):
                    self._take(tip)
                if not exchange.dry_run:
                    self._look_again()

    def rewrite(self, head: str) -> None:
        """End the merge on another commit of the same files."""
        Journal(self._tree).add_arrived_commit(head)
        update = (self.standing.line, head, self.new_head or "")
        self._tree.git.run("update-ref", "-m", "teleport: sync", *update)
        with self._acting():
            self._look_again()

    def take_carried(self) -> None:
        """After the work, which may bring the rule that ignores them."""
        exchange, report = self._exchange, self.report
        if not (tips := [tip for tip in exchange.seen.tips if tip.carried_names]):
            return
        from git_teleport.session.carry.arrival import deliver
        from git_teleport.session.carry.inventory import Occasion

        occasion = Occasion(exchange.group.id, "sync", is_of_all=True)
        with report.failing_alone(), self._acting():
            written, conflicts, notes = deliver(
                self._tree, exchange.store, tips, occasion, dry_run=exchange.dry_run
            )
            report.notes += notes
            if written:
                exchange.has_delivered = not exchange.dry_run
                report.did("took", report.tip)
            if conflicts:
                raise Refusal("carried_conflict", "carried files conflict", details=conflicts)

    def hold_back(self) -> None:
        self._is_held = True

    def send(self) -> None:
        exchange, line = self._exchange, self.standing.line
        position, tips = Positions(self._tree).get(line), exchange.tips_of(line)
        if (ending := deletion.deletion_of(self.standing.head, position, tips)) and not (
            self.standing.is_unsent
        ):
            self.report.notes.append(f"was deleted on {ending.host}, but is checked out here")
        with self.report.failing_alone(), self._acting():
            has_more = self._has_talked() or self._has_edited_carried()
            # Files that are asked for by name may be ignored, so that git says nothing of them.
            is_asked = exchange.wishes.over_config(self._tree).include
            if not (self.standing.is_unsent or has_more or is_asked):
                return
            captured = self._capture()
            unchanged = departure.unchanged_since(captured, is_automatic=True)
            is_sent = unchanged and deletion.is_stored(unchanged, tips)
            if unchanged and not unchanged.is_parked and settles_a_fork(unchanged.version, tips):
                is_sent = False
            has_work = self.standing.is_unsent or departure.has_wip(captured)
            if has_more or (has_work and not is_sent):
                exchange.outbox.send(
                    self.report, captured, lambda sent: note_departure(sent, captured)
                )

    def send_carried_again(self) -> None:
        """Last, since their only session may just have been superseded. Or the store has none."""
        exchange, tree, line = self._exchange, self._tree, self.standing.line
        is_known = any(tip.carried_names for tip in exchange.seen.tips)
        is_settled = exchange.dry_run or (is_known and not exchange.outbox.published)
        if is_settled or self.report.error or self.standing.news:
            return
        with self.report.failing_alone(), self._acting():
            if not (luggage := luggage_of(tree, exchange.store, exchange.options.exclude)):
                return
            tips = tips_among([*map(Tip.of, exchange.outbox.published), *exchange.seen.tips], {})
            has_ended = any(tip.ends_line for tip in tips if tip.line == line)
            is_missing = luggage.paths and not any(tip.carried_names for tip in tips)
            is_superseded = luggage.part_in(exchange.seen.tips) - luggage.part_in(tips)
            if (is_missing or is_superseded) and not has_ended:
                captured = self._capture()
                note = functools.partial(note_departure, captured=captured)
                exchange.outbox.send(self.report, captured, note)

    def _capture(self) -> Capture:
        captured = take_snapshot(self._tree, self._exchange.options, self._exchange.store)
        require_line(self.report.line, departure.line_sent(captured))
        return captured

    def _look_again(self) -> None:
        found = standing_in(self._tree, self._exchange.seen, keeps_heads_apart=True)
        require_line(self.report.line, found.line)
        is_current, work_tree = self.standing.is_current, self.standing.work_tree
        self.standing = found._replace(is_current=is_current, work_tree=work_tree)

    def _take(self, tip: Tip) -> None:
        report, dry_run = self.report, self._exchange.dry_run
        receipt = self._resume(tip, dry_run=dry_run)
        if receipt.changed or receipt.merged or receipt.transcript:
            report.did("merged" if receipt.merged else "took", tip)
            report.notes += receipt.notes
            report.transcript = receipt.transcript or report.transcript
        if dry_run:
            self.standing = self.standing._replace(is_unsent=receipt.merged)

    def _resume(self, tip: Tip, *, dry_run: bool) -> ResumeReceipt:
        exchange, tree, standing = self._exchange, self._tree, self.standing
        is_diverged = standing.state == LineState.DIVERGED or tip is not standing.tip
        if is_diverged and standing.line == DETACHED:
            raise Refusal("diverged", "work on no branch has changed both here and there")
        store, session = exchange.store, exchange.store.session(tip.id)
        session.check_supported()
        talk = None
        if not dry_run and (transcript := session.transcript):
            talk = store.fetch_file(transcript.file_id, exchange.progress)
        way: Way | None = "merge" if is_diverged else None
        return take(
            LineArrival(store, session, tree, exchange.progress),
            standing,
            talk,
            tree,
            tree.config,
            ResumeOptions(way=way, dry_run=dry_run, ask=_by_merging, line=self.report.line),
            functools.partial(remember_store, Surroundings(tree, tree.config, store)),
        )

    def _has_talked(self) -> bool:
        tip = self.standing.tip
        return bool(tip and not tip.ends_line and has_talked_since(self._tree, tip.created_at))

    def _has_edited_carried(self) -> bool:
        """Not while there is news, since the same work would then fork the line."""
        luggage = luggage_of(self._tree, self._exchange.store, self._exchange.options.exclude)
        return bool(luggage and not self.standing.news and luggage.is_unsent)

    def _acting(self) -> contextlib.AbstractContextManager[None]:
        return caller.acting_in(self._tree.top, caller.environ())


def _by_merging(_: Refusal, ways: Sequence[Way]) -> Way | None:
    return "merge" if "merge" in ways else None
