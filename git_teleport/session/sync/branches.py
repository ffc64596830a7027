"""Syncing a branch that no work tree is on. Its ref moves, and its edits stay parked in the tip."""

import itertools

from git_teleport.errors import Refusal
from git_teleport.model.descent import Version, joined
from git_teleport.repo import remotes
from git_teleport.repo.refnames import short_name
from git_teleport.seed.capture.shelved import capture_snapshot
from git_teleport.seed.marks import branch_tips
from git_teleport.seed.positions import Position
from git_teleport.seed.restore.journal import Destination
from git_teleport.session.lines import deletion
from git_teleport.session.lines.local_work import settles_a_fork
from git_teleport.session.lines.standing import Standing
from git_teleport.session.lines.tips import Tip, point_of
from git_teleport.session.send import Place, Sent, keep_seed
from git_teleport.session.sync.branch_merge import BranchMerger, BranchState, needs_a_work_tree
from git_teleport.session.sync.exchange import Exchange


class ShelvedBranch:
    """Nothing here changes before `settle`, so what has been merged is first safe in the store."""

    def __init__(self, exchange: Exchange, standing: Standing) -> None:
        line, head, closed = standing.line, standing.head, exchange.seen.closed
        position, tips = exchange.positions.get(line), exchange.tips_of(line)
        self.standing, self.old_head, self.report = standing, head, exchange.report_on(line)
        self._exchange, self._line, self._position, self._tips = exchange, line, position, tips
        self._has_edits = deletion.has_parked_edits(head, position, tips, closed)
        self._ending = deletion.deletion_of(head, position, tips)
        untaken = deletion.untaken(head, position, tips)
        self._news = [tip for tip in untaken if tip.id not in closed or tip in standing.news]
        self._merger = BranchMerger(exchange, line)
        self._state: BranchState | None = None  # what it is to become, if any news was read
        self._outcome: Position | None = None  # once the store has what it stands on

    @property
    def has_news(self) -> bool:
        return bool(self._news)

    @property
    def wanted(self) -> list[Tip]:
        return [tip for tip in self._news if not self._is_here(tip)]

    @property
    def new_head(self) -> str | None:
        return branch_tips(self._state.snapshot).get(self._line) if self._state else self.old_head

    @property
    def is_merged(self) -> bool:
        """Into a state that has to be sent."""
        return bool(self._state and not self._state.tip)

    @property
    def is_stuck(self) -> bool:
        return bool(self.report.error and self._news and not self._outcome)

    @property
    def is_ending(self) -> bool:
        return bool(self._ending and self._position and not (self._news or self.standing.is_unsent))

    @property
    def is_moving(self) -> bool:
        return self.is_ending or self.new_head not in (None, self.old_head)

    def take_news(self) -> None:
        with self.report.failing_alone():
            if self.wanted:
                state = self._merge_news()
                if settles_a_fork(state.version, self._tips) and not state.has_busy_submodules:
                    state = state._replace(tip=None)
                self._state = state
                self._outcome = state.tip and _on(state.tip, self.new_head, state.version)
            elif self._news:
                version = joined(self._version, *(each.point.inherited for each in self._news))
                self._outcome = _on(self._news[0], self._news[0].head, version)

    def rewrite(self, head: str) -> None:
        """End the merge on another commit of the same files."""
        assert self._state
        self._state = self._state._replace(snapshot=self._state.snapshot._replace(head=head))

    def hold_back(self) -> None:
        self._state = self._outcome = self._ending = None

    def send(self) -> None:
        with self.report.failing_alone():
            if self._state and self.is_merged:
                self._send(self._state)
            elif deletion.is_deleted_here(self.old_head, self._position) and not self._news:
                self._announce_deletion()
            elif self.standing.is_unsent and not self._outcome:
                self._send_as_it_is()

    def settle(self) -> None:
        """Add what it needs to the changes that the sync makes last."""
        if self._ending and self._position and self.is_ending:
            self._move_to(None)
            self._exchange.obey(self.report, self._ending, self._position)
        elif self._outcome or (self.is_merged and "sent" in self.report.done):  # or in a dry run
            if self.is_moving:
                self._move_to(self.new_head)
            if self._outcome:
                self._exchange.stand(self._line, self._outcome)
            for extras in self._merger.extras:
                self._add(extras)
            if self._state or self._news[0].has_wip:
                self._report_arrival()

    def _report_arrival(self) -> None:
        report, old = self.report, self.old_head
        report.done.insert(0, "merged" if self.is_merged else "took")
        report.host = self._news[0].host
        report.notes[:0] = self._merger.notes
        if not self.is_merged:
            report.tip = tip = (self._state and self._state.tip) or self._news[0]
            if old and self.is_moving and old not in tip.commits:
                gone = self._exchange.checkout.commits_only_on(old, [self.new_head])
                report.notes += (f"replaced the commit {each}" for each in gone)
        report.is_parked = bool(report.tip and (report.tip.has_wip or report.tip.has_conversation))

    @property
    def _version(self) -> Version:
        return self._position.version if self._position else {}

    @property
    def _has_moved(self) -> bool:
        """Since it last came or went."""
        return bool(self._position and self._position.head != self.old_head)

    def _is_continued_by(self, tip: Tip) -> bool:
        return bool(self._position and self._position.is_behind(tip.point))

    def _is_here(self, tip: Tip) -> bool:
        """So that it need not be read: its commits are the branch's, or have been pulled past."""
        if not (self.old_head and tip.head):
            return False
        has_no_rival = len(self._news) == 1 and (not self._position or self._is_continued_by(tip))
        if not tip.has_wip:
            return tip.head == self.old_head and (has_no_rival or not self._has_edits)
        is_pulled = not self.standing.is_unsent and (self._has_moved or not self._position)
        if not (has_no_rival and is_pulled) or tip.head == self.old_head:
            return False
        return self._exchange.checkout.is_ancestor(tip.head, self.old_head)

    def _merge_news(self) -> BranchState:
        merger, position = self._merger, self._position
        first, *rest = sorted(self._news, key=lambda tip: not self._is_continued_by(tip))
        is_continued, lacks_the_branch = self._is_continued_by(first), self._has_moved
        is_covered = is_continued and (self._has_edits or not self._has_moved)
        if not self.old_head or self._ending or is_covered:  # the tip has all that we last had
            state = merger.opened(first)
            state = state._replace(version=joined(self._version, state.version))
        elif parked := self._parked():
            state = merger.with_tip(parked, first)
        else:  # only commits are here, and the merge starts from them
            base = position.head if position and is_continued and not position.has_wip else None
            state = merger.with_tip(merger.commits(self.old_head, self._version), first, base)
            lacks_the_branch = False
        for tip in rest:
            state = merger.with_tip(state, tip)
        return self._on_the_branch(state) if self.old_head and lacks_the_branch else state

    def _parked(self) -> BranchState | None:
        if not (self._position and self._has_edits):
            return None
        return self._merger.parked(self._position, self._tips)

    def _on_the_branch(self, state: BranchState) -> BranchState:
        """Commits that were made here while the edits were parked go under those edits."""
        assert self._position
        merger = self._merger
        base = merger.commits(self._position.head, {}).snapshot
        return merger.merged(base, merger.commits(self.old_head, self._version), state)

    def _send_as_it_is(self) -> None:
        merger, head = self._merger, self.old_head
        if not self._has_edits:
            self._send(merger.commits(head, self._version))
        elif not (parked := self._parked()):
            self.report.notes.append("its parked edits are no longer in the store")
            self._send(merger.commits(head, {}))
        elif not self._has_moved:
            self._send(parked)
        else:
            try:
                self._send(self._on_the_branch(parked))
            except Refusal as refusal:
                # The commits still go, beside the edits that they conflict with.
                is_sent = any(tip.head == head and not tip.has_wip for tip in self._tips)
                if refusal.code != "secret_found" and not is_sent:
                    self._send(merger.commits(head, {}), is_its_position=False)
                raise

    def _send(self, state: BranchState, *, is_its_position: bool = True) -> None:
        exchange, snapshot, transcript = self._exchange, state.snapshot, state.transcript
        if state.has_busy_submodules:
            raise needs_a_work_tree()
        withheld = {*itertools.chain.from_iterable(each.withheld for each in state.manifests)}
        captured = capture_snapshot(exchange.objects, exchange.refs, snapshot, exchange.wishes)
        after = max((tip.created_at for tip in self._tips), default="")
        place = Place(self._line, state.version, after, included=state.included)
        if transcript:
            place = place._replace(sections=(transcript,), file_ids=(transcript.file_id,))

        def note(sent: Sent) -> None:
            keep_seed(sent, exchange.checkout)
            head = branch_tips(snapshot).get(self._line)
            position = _on(Tip.of(sent.session), head, point_of(sent.session).version)
            if state is self._state:
                self._outcome = position
            elif is_its_position:
                exchange.note_sent(self._line, position)

        captured = captured._replace(withheld=tuple(sorted(withheld)))
        exchange.outbox.send(self.report, captured, note, place)

    def _announce_deletion(self) -> None:
        exchange, position = self._exchange, self._position
        tips = [tip for tip in self._tips if not tip.ends_line]
        if not (position and tips):
            return
        default = remotes.default_branch(exchange.checkout, None, exchange.refs)
        # Whoever deleted it may never have seen those edits, and the tip may be their only copy.
        has_unseen_edits = position.is_parked and any(
            tip.has_wip and tip.id not in exchange.seen.closed for tip in tips
        )
        if not (has_unseen_edits or (default and default.branch == self._line)):
            exchange.announce_deletion(self.report, tips, position)

    def _move_to(self, head: str | None) -> None:
        exchange = self._exchange
        exchange.before.refs[self._line], exchange.after.refs[self._line] = self.old_head, head
        section, config = f"branch.{short_name(self._line)}.", exchange.checkout.config
        for key in () if head else (key for key in config if key.startswith(section)):
            exchange.before.config[key], exchange.after.config[key] = config.get(key), None

    def _add(self, extras: Destination) -> None:
        """Other branches have lines of their own."""
        before, after = self._exchange.before, self._exchange.after
        names = {name for name in extras.refs if not name.startswith("refs/heads/")}
        for name in sorted(names - self._exchange.checkout.lookup(names).keys()):
            before.refs[name], after.refs[name] = None, extras.refs[name]
        for key, value in extras.config.items():
            before.config[key], after.config[key] = None, value


def _on(tip: Tip, head: str | None, version: Version) -> Position:
    is_parked = tip.has_wip or tip.has_conversation
    return Position(tip.point, version, head, tip.has_wip, took_automatic=True, is_parked=is_parked)
