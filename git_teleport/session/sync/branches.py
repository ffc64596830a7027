"""Syncing a branch that no work tree is on. Its ref moves, and its edits stay parked in the tip."""

import itertools

from git_teleport.errors import Refusal
from git_teleport.model.descent import joined
from git_teleport.repo import remotes
from git_teleport.repo.refnames import short_name
from git_teleport.seed.capture.shelved import capture_snapshot
from git_teleport.seed.marks import branch_tips
from git_teleport.seed.positions import Position
from git_teleport.seed.restore.journal import Destination
from git_teleport.session.lines import deletion
from git_teleport.session.lines.standing import Standing
from git_teleport.session.lines.tips import Tip, point_of
from git_teleport.session.send import Place, Sent, keep_seed
from git_teleport.session.sync.branch_merge import BranchMerger, BranchState, needs_a_work_tree
from git_teleport.session.sync.exchange import Exchange


class ShelvedBranch:
    """Nothing here changes before `settle`, so what has been merged is first safe in the store."""

    def __init__(self, exchange: Exchange, standing: Standing) -> None:
        self._exchange, self.standing = exchange, standing
        self.report = exchange.report_on(line := standing.line)
        self._line, self._head = line, standing.head
        self._position, self._tips = exchange.positions.get(line), exchange.tips_of(line)
        self._ending = deletion.deletion_of(self._head, self._position, self._tips)
        self._merger = BranchMerger(exchange, line)
        self._state: BranchState | None = None
        self._outcome: Position | None = None  # once the store has what it stands on
        untaken = deletion.untaken(self._head, self._position, self._tips)
        self._news = [tip for tip in untaken if tip.id not in exchange.seen.closed]

    @property
    def wanted(self) -> list[Tip]:
        return [tip for tip in self._news if not self._is_here(tip)]

    @property
    def is_stuck(self) -> bool:
        return bool(self.report.error and self._news and not self._outcome)

    @property
    def is_ending(self) -> bool:
        return bool(self._ending and self._position and not (self._news or self.standing.is_unsent))

    @property
    def is_moving(self) -> bool:
        return self.is_ending or bool(self._state and self._new_head not in (None, self._head))

    @property
    def _new_head(self) -> str | None:
        return branch_tips(self._state.snapshot).get(self._line) if self._state else self._head

    def take_news(self) -> None:
        with self.report.failing_alone():
            if self.wanted:
                self._state = self._merge_news()
            if self._state and self._state.tip:
                self._outcome = _on(self._state.tip, self._new_head, self._state.version)
            elif self._news and not self._state:
                tip, earlier = self._news[0], self._position.version if self._position else {}
                version = joined(earlier, *(each.point.inherited for each in self._news))
                self._outcome = _on(tip, tip.head, version)

    def hold_back(self) -> None:
        self._state = self._outcome = self._ending = None

    def send(self) -> None:
        with self.report.failing_alone():
            if self._state and not self._state.tip:
                self._send(self._state)
            elif deletion.is_deleted_here(self._head, self._position) and not self._news:
                self._announce_deletion()
            elif self.standing.is_unsent and not self._outcome:
                self._send_as_it_is()

    def settle(self) -> None:
        """Add what it needs to the changes that the sync makes last."""
        exchange, report, line = self._exchange, self.report, self._line
        if self._ending and self._position and self.is_ending:
            self._move_to(None)
            exchange.obey(report, self._ending, self._position)
        state, is_sent = self._state, "sent" in report.done
        if not (self._outcome or (state and is_sent)):  # the latter in a dry run
            return
        if self._new_head not in (None, self._head):
            self._move_to(self._new_head)
        if self._outcome:
            exchange.stand(line, self._outcome)
        if state or self._news[0].has_wip:
            tip = report.tip if is_sent else (state and state.tip) or self._news[0]
            report.done.insert(0, "merged" if is_sent else "took")
            report.tip, report.host = tip, self._news[0].host
            report.is_parked = bool(tip and (tip.has_wip or tip.has_conversation))
            report.notes[:0] = self._merger.notes
            for extras in self._merger.extras:
                self._add(extras)

    def _is_here(self, tip: Tip) -> bool:
        """So that it need not be read: its commits are the branch's, or have been pulled past."""
        position, head = self._position, self._head
        is_sole = len(self._news) == 1 and (not position or position.is_behind(tip.point))
        if not (head and tip.head) or (not is_sole and (tip.has_wip or self._has_edits)):
            return False
        if tip.head == head:
            return not tip.has_wip and not (self._has_edits and not is_sole)
        is_pulled = (
            tip.has_wip and not self.standing.is_unsent and head != (position and position.head)
        )
        return is_pulled and self._exchange.checkout.is_ancestor(tip.head, head)

    @property
    def _has_edits(self) -> bool:
        return deletion.has_parked_edits(self._head, self._position, self._tips, self._closed)

    @property
    def _closed(self) -> list[str]:
        return self._exchange.seen.closed

    def _merge_news(self) -> BranchState:
        merger, position, head = self._merger, self._position, self._head
        version = position.version if position else {}
        first, *rest = sorted(
            self._news, key=lambda t: not (position and position.is_behind(t.point))
        )
        is_continued = bool(position and position.is_behind(first.point))
        is_moved = bool(position and position.head != head)
        if not head or self._ending or (is_continued and (self._has_edits or not is_moved)):
            state = merger.opened(first)
            state = state._replace(version=joined(version, state.version))
        elif position and self._has_edits and (parked := merger.parked(position, self._tips)):
            state = merger.with_tip(parked, first)
        else:
            is_plain = position and is_continued and position.head and not position.has_wip
            base = merger.commits(position.head, {}).snapshot if position and is_plain else None
            state, is_moved = merger.with_tip(merger.commits(head, version), first, base), False
        for tip in rest:
            state = merger.with_tip(state, tip)
        return self._on_the_branch(state) if head and is_moved else state

    def _on_the_branch(self, state: BranchState) -> BranchState:
        """Commits that were made here while the edits were parked go under those edits."""
        assert self._position
        merger = self._merger
        base = merger.commits(self._position.head, {}).snapshot
        return merger.merged(base, merger.commits(self._head, self._position.version), state)

    def _send_as_it_is(self) -> None:
        position, merger = self._position, self._merger
        if not (position and self._has_edits):
            self._send(merger.commits(self._head, position.version if position else {}))
        elif not (parked := merger.parked(position, self._tips)):
            self.report.notes.append("its parked edits are no longer in the store")
            self._send(merger.commits(self._head, {}))
        elif position.head == self._head:
            self._send(parked)
        else:
            try:
                self._send(self._on_the_branch(parked))
            except Refusal as refusal:
                # The commits still go, beside the edits that they conflict with.
                is_sent = any(tip.head == self._head and not tip.has_wip for tip in self._tips)
                if refusal.code != "secret_found" and not is_sent:
                    self._send(merger.commits(self._head, {}), is_its_position=False)
                raise

    def _send(self, state: BranchState, *, is_its_position: bool = True) -> None:
        exchange, snapshot, transcript = self._exchange, state.snapshot, state.transcript
        if state.has_busy_submodules:
            raise needs_a_work_tree()
        withheld = {*itertools.chain.from_iterable(each.withheld for each in state.manifests)}
        captured = capture_snapshot(exchange.objects, exchange.refs, snapshot, exchange.wishes)
        place = Place(
            self._line, state.version, max((t.created_at for t in self._tips), default="")
        )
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
            tip.has_wip and tip.id not in self._closed for tip in tips
        )
        if not (has_unseen_edits or (default and default.branch == self._line)):
            exchange.announce_deletion(self.report, tips, position)

    def _move_to(self, head: str | None) -> None:
        exchange = self._exchange
        exchange.before.refs[self._line], exchange.after.refs[self._line] = self._head, head
        section, config = f"branch.{short_name(self._line)}.", exchange.checkout.config
        for key in () if head else (key for key in config if key.startswith(section)):
            exchange.before.config[key], exchange.after.config[key] = config.get(key), None

    def _add(self, extras: Destination) -> None:
        """Other branches have lines of their own."""
        before, after = self._exchange.before, self._exchange.after
        for name, oid in extras.refs.items():
            if not name.startswith("refs/heads/") and not self._exchange.checkout.lookup([name]):
                before.refs[name], after.refs[name] = None, oid
        for key, value in extras.config.items():
            before.config[key], after.config[key] = None, value


def _on(tip: Tip, head: str | None, version: dict[str, int]) -> Position:
    is_parked = tip.has_wip or tip.has_conversation
    return Position(tip.point, version, head, tip.has_wip, took_automatic=True, is_parked=is_parked)
