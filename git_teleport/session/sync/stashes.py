"""Syncing the stash list. Each entry is a line of its own, which only begins and ends."""

import functools

from git_teleport.errors import BadSeed
from git_teleport.model.descent import STASHES, joined
from git_teleport.model.sections import Stash
from git_teleport.repo.stashes import StashEntry, in_order
from git_teleport.seed.capture.shelved import capture_stash
from git_teleport.seed.positions import Position
from git_teleport.seed.restore.unpack import unpack
from git_teleport.session.lines.standing import LineState
from git_teleport.session.lines.stashes import StashStanding, stash_standings
from git_teleport.session.lines.tips import Tip, point_of
from git_teleport.session.seeds import seeds_of
from git_teleport.session.send import Place, Sent
from git_teleport.session.sync.exchange import Exchange
from git_teleport.session.sync.report import LineReport
from git_teleport.session.titles import without_secrets
from git_teleport.text import printable

_LONGEST_MESSAGE = 1 << 16


class StashList:
    def __init__(self, exchange: Exchange) -> None:
        self._exchange = exchange
        self._present, self._standings = stash_standings(exchange.checkout, exchange.seen)

    @property
    def wanted(self) -> list[Tip]:
        return [
            each.tips[0]
            for each in self._standings
            if each.state == LineState.BEHIND and not each.entry
        ]

    def sync(self) -> None:
        exchange, added, dropped = self._exchange, [], set()
        for standing in self._standings:  # oldest first, which decides between those of one second
            entry, tips, position = standing.entry, standing.tips, standing.position
            report = exchange.report_on(standing.line)
            report.title = _title(entry.message) if entry else next((t.title for t in tips), None)
            with report.failing_alone():
                if entry and standing.state == LineState.UNSENT:
                    self._send(report, entry, position)
                elif position and standing.state == LineState.UNSENT:
                    exchange.announce_deletion(report, tips, position)
                elif entry and position and standing.state == LineState.BEHIND:
                    dropped.add(entry.oid)
                    exchange.obey(report, tips[0], position)
                elif standing.state == LineState.BEHIND:
                    added.append(self._take(tips[0]))
                    self._stand(standing)
                    report.did("took", tips[0])
                elif entry and tips and standing.state == LineState.SYNCED:
                    self._stand(standing)
        if added or dropped:
            staying = [entry for entry in self._present if entry.oid not in dropped]
            exchange.before = exchange.before._replace(stashes=self._present)
            exchange.after = exchange.after._replace(stashes=in_order(staying, added))

    def _send(self, report: LineReport, entry: StashEntry, position: Position | None) -> None:
        exchange = self._exchange
        captured = capture_stash(exchange.objects, exchange.refs, entry, exchange.wishes)
        after = max((tip.created_at for tip in exchange.tips_of(report.line)), default="")
        version = position.version if position else {}
        place = Place(report.line, version, after, (Stash(entry.message[:_LONGEST_MESSAGE]),))
        note = functools.partial(self._note_sent, report.line, entry)
        exchange.outbox.send(report, captured, note, place, report.title)

    def _note_sent(self, line: str, entry: StashEntry, sent: Sent) -> None:
        point = point_of(sent.session)
        self._exchange.note_sent(line, Position(point, point.version, entry.oid))

    def _take(self, tip: Tip) -> StashEntry:
        exchange, oid = self._exchange, tip.line.removeprefix(STASHES)
        session = exchange.store.session(tip.id)
        with unpack(exchange.checkout, *seeds_of(exchange.store, session)) as unpacked:
            git, head = unpacked.view.git, unpacked.manifest.snapshot.head
            described = git.text(
                "rev-list", "-1", "--timestamp", "--parents", oid, "--", ok=(0, 128)
            )
            time, _, *parents = described.split() or ("0", "")
            is_whole = git.succeeds("rev-list", "--objects", "--quiet", oid, f"^{head}", "--")
            if not (is_whole and len(parents) in (2, 3) and parents[0] == head):
                raise BadSeed("the session does not hold the stash that it names")
            if not exchange.dry_run:
                unpacked.quarantine.admit()
        message = (session.section(Stash) or Stash(b"")).message[:_LONGEST_MESSAGE]
        return StashEntry(oid, message.replace(b"\0", b" "), int(time))

    def _stand(self, standing: StashStanding) -> None:
        line, tips, earlier = standing.line, standing.tips, standing.position
        version = joined(earlier.version if earlier else {}, *(tip.version for tip in tips))
        if not earlier or version != earlier.version:
            position = Position(tips[0].point, version, line.removeprefix(STASHES))
            self._exchange.stand(line, position)


def _title(message: bytes) -> str:
    return without_secrets(printable(message))[:200]
