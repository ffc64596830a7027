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
from git_teleport.stores.remote.layout import File
from git_teleport.stores.remote.metering import Meter
from git_teleport.stores.remote.remote import Remote, event_pieces, write_record
from git_teleport.stores.remote.transit import ABSENT, Stale, Transit, Update


class RemoteDraft(base.Draft):
    def __init__(self, remote: Remote, holder: str) -> None:
        self._remote = remote
        self._layout = remote.layout
        self._holder = holder
        self._progress: Progress = silent
        self._file_ids: list[str] = []
        self._unsent: dict[str, Path] = {}
        self._claims: dict[str, str] = {}  # holds that are pushed, but that no record needs yet

    def put_file(self, path: Path, progress: Progress = silent) -> StoredFile:
        file = File.at(path)
        self._unsent[file.id] = path
        self._file_ids.append(file.id)
        self._progress = progress
        return StoredFile(file.id, file.size, file.size)

    def reuse_file(self, file_id: str) -> bool:
        try:
            file = File.named(file_id)
        except NotFound:
            return False
        hold = self._layout.new_hold(file, self._holder)
        if not self._remote.run(lambda private: self._claim(private, file, hold)):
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
        record = self._layout.record(session.id)
        for file_id in session.file_ids:
            if file_id not in self._file_ids and not self.reuse_file(file_id):
                raise base.no_such_file(file_id)

        def errand(private: Transit) -> None:
            updates = [Update(record, write_record(private, session), ABSENT)]
            if events:
                log = private.write(event_pieces(events))
                updates.insert(0, Update(self._layout.events(session.id), log, ABSENT))
            try:
                self.push(private, session.file_ids, updates)
            except Stale:
                if private.names(record):  # published already
                    return
                # A remote without atomic pushes kept the events of an attempt that failed.
                private.push([Update(self._layout.events(session.id), ABSENT)])
                raise

        self._remote.run(errand)

    def amend(self, *, status: str | None = None, metadata: Json | None = None) -> Session:
        record = self._layout.record(self._holder)

        def errand(private: Transit) -> Session:
            refs = private.fetch(f"{record}*")
            session = self._remote.read_record(private, refs, self._holder)
            session = amended(session, status, metadata or {}, self._file_ids)
            update = Update(record, write_record(private, session), refs[record])
            self.push(private, self._file_ids, [update])
            return session

        return self._remote.run(errand)

    def push(self, private: Transit, file_ids: Iterable[str], updates: Sequence[Update]) -> None:
        """Push those of the files that are new, and then `updates`."""
        unsent = {}
        for file_id in file_ids:
            # Even a push that seems to fail may have published a record that needs this.
            self._claims.pop(file_id, None)
            if file_id in self._unsent:
                unsent[File.named(file_id)] = self._unsent[file_id]
        holds = []
        for file, path in unsent.items():
            pieces = base.reported(layout.pieces(path), self._progress, "Packing", file.size)
            holds.append(Update(self._layout.new_hold(file, self._holder), private.write(pieces)))
        size = sum(file.size for file in unsent)
        private.push([*holds, *updates], Meter(self._progress, "Sending", size))
        for file in unsent:
            del self._unsent[file.id]

    def release_claims(self) -> None:
        with contextlib.suppress(Failure):  # `collect` will
            self._remote.delete(list(self._claims.values()))

    def _claim(self, private: Transit, file: File, hold: str) -> bool:
        if private.algorithm == "sha1":
            # While the remote has this commit, git sends none of its tree, and so needs none.
            with contextlib.suppress(Failure):
                private.push([Update(hold, private.write_commit(file.tree))])
                return True
            if not private.names(self._layout.holds_on(file)):
                return False
        return self._remote.run(lambda fresh: self._claim_by_fetching(fresh, file, hold))

    def _claim_by_fetching(self, private: Transit, file: File, hold: str) -> bool:
        for commit in private.fetch(self._layout.holds_on(file)).values():
            private.push([Update(hold, commit)])
            return True
        return False
