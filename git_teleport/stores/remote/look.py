"""Reading records from a remote. Each fetch costs several round trips, so it brings all it can."""

import itertools
from collections.abc import Callable, Collection, Iterator, Mapping, Set

from git_teleport.errors import Failure, NotFound
from git_teleport.model.session import Session
from git_teleport.stores import base
from git_teleport.stores.remote import layout
from git_teleport.stores.remote.layout import TreeFile
from git_teleport.stores.remote.namespace import Namespace
from git_teleport.stores.remote.transit import Transit
from git_teleport.units import MIB

_WORTH_ASKING = 200
_ROOM_FOR_FILES = 64 * MIB
_Records = list[Session | base.Unreadable]


class RemoteLook:
    """It fetches nothing twice. `is_ahead` tells the sessions whose files are on disk already."""

    def __init__(self, namespace: Namespace, is_ahead: Callable[[str], bool]) -> None:
        self._namespace, self._layout, self._is_ahead = namespace, namespace.layout, is_ahead
        self.files: dict[TreeFile, list[bytes]] = {}
        self.forget()

    def forget(self) -> None:
        """We have changed the store. Files never change."""
        self._everything: _Records | None = None
        self._ids: set[str] | None = None
        self._ready: dict[str, Session] = {}  # whose small files need no fetching

    def ids(self) -> set[str]:
        if self._ids is None:
            self._ids = set(layout.keys_by_session(self._namespace.names(self._layout.record("*"))))
        return self._ids

    def everything(self, *also: str) -> _Records:
        if self._everything is None:
            self._everything = self._read(lambda p: self._namespace.fetch_records(p, *also))
        return self._everything

    def beyond(self, known: Set[str], *, with_files: bool) -> tuple[set[str], _Records]:
        """Fetching a few records again is quicker than asking first which are new."""
        if len(known) >= _WORTH_ASKING and self._everything is None:
            if len(new := self.ids() - known) < _WORTH_ASKING:
                return self.ids(), self._named(new, with_files=with_files) if new else []
        elif known and with_files:  # to a machine that has never looked, every file would be new
            old = (f"^{self._layout.small_holds_of(name)}" for name in known)
            self.everything(self._layout.small_holds, *old)
        return base.beyond(self.everything(), known)

    def expect(self, session_ids: Collection[str]) -> None:
        if wanted := set(session_ids) - self._ready.keys():
            self._named(wanted, with_files=True)

    def session(self, id_or_prefix: str) -> Session:
        """Whoever names a session usually wants its seed next."""
        if id_or_prefix in self._ready:
            return self._ready[id_or_prefix]
        records = {record[0]: record for record in self._named([id_or_prefix], with_files=True)}
        record = records[base.unique_match(id_or_prefix, records)]
        if isinstance(record, base.Unreadable):
            raise record.failure
        return record

    def _named(self, prefixes: Collection[str], *, with_files: bool) -> _Records:
        patterns = [self._layout.record(f"{prefix}*") for prefix in prefixes]
        holders = itertools.filterfalse(self._is_ahead, prefixes if with_files else ())
        patterns += map(self._layout.small_holds_of, holders)
        records = self._read(lambda private: private.fetch(*patterns))
        if with_files:
            self._ready |= {each.id: each for each in records if isinstance(each, Session)}
        return records

    def _read(self, fetch: Callable[[Transit], Mapping[str, str]]) -> _Records:
        """Newest first, after the unreadable, which may be newer still."""
        found, unreadable = [], []
        with self._namespace.running(lambda p: (p, fetch(p))) as (private, refs):
            holders = self._keep_small_files(private, refs)
            for session_id in layout.keys_by_session(refs):
                try:
                    found.append(self._namespace.read_record(private, refs, session_id))
                except NotFound:  # buried
                    pass
                except Failure as failure:
                    unreadable.append(base.Unreadable(session_id, failure))
        self._ready |= {s.id: s for s in found if s.id in holders or self._is_ahead(s.id)}
        return [*unreadable, *sorted(found, key=lambda session: session.created, reverse=True)]

    def _keep_small_files(self, private: Transit, refs: Mapping[str, str]) -> set[str]:
        """Returns the sessions that hold them."""
        holds = [hold for hold in self._layout.holds(refs) if hold.file.size <= layout.SMALL]
        room = _ROOM_FOR_FILES
        for hold in sorted(holds, key=lambda hold: hold.made, reverse=True):
            if (room := room - hold.file.size) >= 0:
                self.files[hold.file] = list(file_pieces(private, refs[hold.ref], hold.file))
        return {hold.holder for hold in holds}


def file_pieces(private: Transit, commit: str, file: TreeFile) -> Iterator[bytes]:
    """No more than the file's size: a tree can name one piece any number of times."""
    wanted, pieces = file.size, private.read(commit)
    while wanted > 0 and (piece := next(pieces, b"")):
        wanted -= len(piece)
        yield piece
