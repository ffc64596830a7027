"""Publishing a session: its files, events and record go in one atomic push."""

import contextlib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from git_teleport.errors import Failure, NotFound
from git_teleport.model.session import Session, StoredFile, amended
from git_teleport.progress import Progress, silent
from git_teleport.shapes import Json
from git_teleport.stores import base
from git_teleport.stores.remote import layout
from git_teleport.stores.remote.layout import TreeFile
from git_teleport.stores.remote.metering import Meter
from git_teleport.stores.remote.namespace import Namespace, event_pieces, write_record
from git_teleport.stores.remote.transit import ABSENT, RefUpdate, Rejected, Stale, Transit


class RemoteDraft(base.Draft):
    def __init__(self, namespace: Namespace, holder: str) -> None:
        self._namespace = namespace
        self._layout = namespace.layout
        self._holder = holder
        self._progress: Progress = silent
        self._file_ids: list[str] = []
        self._unsent: dict[str, Path] = {}
        self._claims: dict[str, str] = {}  # holds that are pushed, but that no record needs yet

    def put_file(self, path: Path, progress: Progress = silent) -> StoredFile:
        file = TreeFile.at(path)
        self._unsent[file.id] = path
        self._file_ids.append(file.id)
        self._progress = progress
        return StoredFile(file.id, file.size, file.size)

    def reuse_file(self, file_id: str) -> bool:
        try:
            file = TreeFile.named(file_id)
        except NotFound:
            return False
        hold = self._layout.new_hold(file, self._holder)
        try:
            if not self._namespace.run(lambda private: self._claim(private, file, hold)):
                return False
        except Rejected:  # its commit may be older than a rule about authors; a new one may pass
            return False
        self._claims[file_id] = hold
        self._file_ids.append(file_id)
        return True

    def publish(
        self,
        session: Session,
        events: Sequence[Json] = (),
        environment_variables: Mapping[str, str] | None = None,
    ) -> None:
        publish_together(self._namespace, [base.Publication(self, session, events)])

    def amend(self, *, status: str | None = None, metadata: Json | None = None) -> Session:
        record = self._layout.record(self._holder)

        def errand(private: Transit) -> Session:
            refs = private.fetch(f"{record}*")
            session = self._namespace.read_record(private, refs, self._holder)
            session = amended(session, status, metadata or {}, self._file_ids)
            update = RefUpdate(record, write_record(private, session, refs[record]), refs[record])
            self.push(private, self._file_ids, [update])
            return session

        return self._namespace.run(errand)

    def push(self, private: Transit, file_ids: Iterable[str], updates: Sequence[RefUpdate]) -> None:
        """Push those of the files that are new, and then `updates`."""
        _push(self._namespace, private, {self: file_ids}, updates)

    def _claim_all(self, file_ids: Iterable[str]) -> None:
        for file_id in file_ids:
            if file_id not in self._file_ids and not self.reuse_file(file_id):
                raise base.no_such_file(file_id)

    def _new_holds(self, private: Transit, file_ids: Iterable[str]) -> dict[TreeFile, RefUpdate]:
        holds = {}
        for file_id in file_ids:
            # Even a push that seems to fail may have published a record that needs this.
            self._claims.pop(file_id, None)
            if path := self._unsent.get(file_id):
                file = TreeFile.named(file_id)
                pieces = base.reported(layout.pieces(path), self._progress, "Packing", file.size)
                ref = self._layout.new_hold(file, self._holder)
                holds[file] = RefUpdate(ref, private.write(pieces))
        return holds

    def release_claims(self) -> None:
        with contextlib.suppress(Failure):  # `collect` will
            self._namespace.delete(list(self._claims.values()))

    def _claim(self, private: Transit, file: TreeFile, hold: str) -> bool:
        if private.algorithm == "sha1":
            # While the remote has this commit, git sends none of its tree, and so needs none.
            with contextlib.suppress(Failure):
                private.push([RefUpdate(hold, private.write_commit(file.tree))])
                return True
            if not private.names(self._layout.holds_on(file)):
                return False
        return self._namespace.run(lambda fresh: self._claim_by_fetching(fresh, file, hold))

    def _claim_by_fetching(self, private: Transit, file: TreeFile, hold: str) -> bool:
        for commit in private.fetch(self._layout.holds_on(file)).values():
            private.push([RefUpdate(hold, commit)])
            return True
        return False


def publish_together(namespace: Namespace, publications: Sequence[base.Publication]) -> None:
    names, files = namespace.layout, {}
    for draft, session, _ in publications:
        assert isinstance(draft, RemoteDraft)
        draft._claim_all(session.file_ids)
        files[draft] = session.file_ids

    def errand(private: Transit) -> None:
        logs = [
            RefUpdate(names.events(session.id), private.write(event_pieces(events)), ABSENT)
            for _, session, events in publications
            if events
        ]
        records = [
            RefUpdate(names.record(session.id), write_record(private, session), ABSENT)
            for _, session, _ in publications
        ]
        try:
            _push(namespace, private, files, [*logs, *records], last=len(records))
        except Stale:
            if len(publications) > 1:
                for each in publications:
                    publish_together(namespace, [each])
            elif not private.names(records[0].ref):  # else it was published already
                # A remote without atomic pushes kept the events of an attempt that failed.
                private.push([RefUpdate(names.events(publications[0].session.id), ABSENT)])
                raise

    if publications:
        namespace.run(errand)


def _push(
    namespace: Namespace,
    private: Transit,
    file_ids: Mapping[RemoteDraft, Iterable[str]],
    updates: Sequence[RefUpdate],
    last: int = 1,
) -> None:
    new = [
        (draft, file, hold)
        for draft, ids in file_ids.items()
        for file, hold in draft._new_holds(private, ids).items()
    ]
    pushed = [*(hold for *_, hold in new), *updates]
    size = sum(file.size for _, file, _ in new)
    private.push(pushed, Meter(new[0][0]._progress if new else silent, "Sending", size), last)
    for draft, file, _ in new:
        del draft._unsent[file.id]
    if not any(update.expected for update in updates):  # else it has just been fetched
        namespace.check_visible(private, [update.ref for update in pushed])
