"""The store itself. layout.py names its refs, and docs/git-remote.md says who can see what."""

import contextlib
import re
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence, Set
from pathlib import Path

from git_teleport import caller, disk, notices, shapes
from git_teleport.errors import NotFound
from git_teleport.model.session import Collected, Session, StoredFile, bad_record
from git_teleport.progress import Progress, silent
from git_teleport.repo.config import Config
from git_teleport.repo.git import Git
from git_teleport.shapes import Json
from git_teleport.stores import base
from git_teleport.stores.encryption import envelope, key_storage
from git_teleport.stores.encryption.store import EncryptedStore
from git_teleport.stores.remote import layout
from git_teleport.stores.remote.draft import RemoteDraft, publish_together
from git_teleport.stores.remote.layout import Layout, TreeFile
from git_teleport.stores.remote.look import RemoteLook, file_pieces
from git_teleport.stores.remote.metering import Meter
from git_teleport.stores.remote.namespace import Namespace, event_pieces
from git_teleport.stores.remote.ownership import require_own
from git_teleport.stores.remote.route import Route, route_to
from git_teleport.stores.remote.transit import ABSENT, RefUpdate, Rejected, Transit

_ID_PREFIX = re.compile(r"[a-z0-9]{1,8}")
_NO_DELETION = "the remote lets no ref be deleted"


def open_remote_store(
    route: Route, config: Config, *, is_doubtful: bool = False, is_taking: bool = False
) -> base.Store:
    """If it `is_doubtful` whose remote this is, only one of the user's is written to."""
    key = key_storage.load_key(key_storage.key_file(config))
    namespace = Namespace(route, Layout(key.fingerprint), _algorithm(config))
    repository = Git(caller.named_directory(), caller.environ()) if is_doubtful else None
    return _EncryptedRemote(RefStore(namespace, repository, is_taking=is_taking), key)


def open_shared_refs(name_or_url: str, config: Config) -> base.Store:
    route = route_to(name_or_url, config)
    return RefStore(Namespace(route, Layout(layout.SHARED), _algorithm(config)))


def keys_in_remote(name_or_url: str, config: Config) -> set[str]:
    """The fingerprints that it has sessions under. It takes no key to see them."""
    namespace = Namespace(route_to(name_or_url, config), Layout(""), _algorithm(config))
    return set(RefStore(namespace).keys_by_session().values())


def _algorithm(config: Config) -> str:
    return "sha256" if config.get("extensions.objectFormat") == "sha256" else "sha1"


class RefStore(base.Store):
    """Only ever used under the encrypted layer, which is what checks the bytes that it reads."""

    is_far = True

    def __init__(
        self, namespace: Namespace, repository: Git | None = None, *, is_taking: bool = False
    ) -> None:
        """With the `repository` that has the remote, that must prove to be the user's.

        One that `is_taking` work fetches the small files of new sessions along with the records.
        """
        super().__init__(f"remote:{namespace.route.name}")
        self._namespace, self._repository = namespace, repository
        self._layout, self._is_taking = namespace.layout, is_taking
        self._look: RemoteLook | None = None
        self._small_files: dict[TreeFile, list[bytes]] = {}  # that came with the last `session`

    @contextlib.contextmanager
    def draft(self, session_id: str) -> Iterator[base.Draft]:
        draft = self._draft(session_id)
        try:
            yield draft
        finally:
            draft.release_claims()
            self._look_afresh()

    def publish_all(self, publications: Sequence[base.Publication]) -> None:
        publish_together(self._namespace, publications)

    @contextlib.contextmanager
    def one_look(self) -> Iterator[None]:
        is_outermost, self._look = not self._look, self._looking()
        try:
            yield
        finally:
            if is_outermost:
                self._look = None

    def expect(self, session_ids: Collection[str]) -> None:
        if self._look:
            self._look.expect(session_ids)

    def upload(self, path: Path, progress: Progress = silent) -> StoredFile:
        draft = self._draft(layout.UPLOAD)
        stored = draft.put_file(path, progress)
        self._namespace.run(lambda private: draft.push(private, [stored.id], []))
        return stored

    def read_file(self, file_id: str, progress: Progress = silent) -> Iterator[bytes]:
        file = TreeFile.named(file_id)
        if pieces := (self._look.files if self._look else self._small_files).get(file):
            yield from pieces
            return

        def errand(private: Transit) -> Iterator[bytes]:
            meter = Meter(progress, "Receiving", file.size)
            for commit in private.fetch(self._layout.holds_on(file), meter=meter).values():
                return file_pieces(private, commit, file)
            raise base.no_such_file(file_id)

        with self._namespace.running(errand) as fetched:
            yield from base.reported(fetched, progress, "Decrypting", file.size)

    def delete_file(self, file_id: str) -> None:
        refs = self._namespace.names(self._layout.holds_on(TreeFile.named(file_id)))
        if not refs:
            raise base.no_such_file(file_id)
        self._delete(hold.ref for hold in self._layout.holds(refs) if hold.holder == layout.UPLOAD)

    def session(self, id_or_prefix: str) -> Session:
        if not _ID_PREFIX.fullmatch(id_or_prefix):
            raise base.no_such_session(id_or_prefix)
        look = self._looking()
        self._small_files = look.files
        try:
            return look.session(id_or_prefix)
        except NotFound:
            ours = self._layout.fingerprint
            if (theirs := self.keys_by_session().get(id_or_prefix, ours)) != ours:
                raise envelope.wrong_key(id_or_prefix, theirs, ours) from None
            raise

    def records(self, repository_keys: Sequence[str] | None) -> Iterator[Session | base.Unreadable]:
        for record in self._looking().everything():
            if (
                repository_keys is None
                or isinstance(record, base.Unreadable)
                or set(repository_keys).intersection(record.repository_keys)
            ):
                yield record

    def records_beyond(
        self, repository_keys: Sequence[str], known: Set[str]
    ) -> tuple[set[str], Iterable[Session | base.Unreadable]]:
        return self._looking().beyond(known, with_files=self._is_taking and bool(self._look))

    def session_ids(self, known: Set[str] | None = None) -> set[str]:
        return RemoteLook(self._namespace, self.has_fetched_ahead).ids()

    def _looking(self) -> RemoteLook:
        return self._look or RemoteLook(self._namespace, self.has_fetched_ahead)

    def _look_afresh(self) -> None:
        if self._look:
            self._look.forget()

    def append_events(self, session_id: str, events: Sequence[Json]) -> None:
        record, log = self._layout.record(session_id), self._layout.events(session_id)

        def errand(private: Transit) -> None:
            refs = self._fetch_events(private, session_id)
            before = refs.get(log, ABSENT)
            earlier = list(private.read(before)) if before else []
            after = private.write([*earlier, *event_pieces(events)], parent=before)
            # The record is named so that the push fails if the session has been deleted.
            private.push(
                [RefUpdate(record, refs[record], refs[record]), RefUpdate(log, after, before)]
            )

        if events:
            self._namespace.run(errand)

    def events(self, session_id: str, after: int = 0) -> Iterator[Json]:
        def errand(private: Transit) -> bytes:
            log = self._fetch_events(private, session_id).get(self._layout.events(session_id))
            return b"".join(private.read(log)) if log else b""

        for line in self._namespace.run(errand).splitlines()[after:]:
            try:
                yield shapes.loads(Json, line)
            except ValueError as error:
                raise bad_record(error) from None

    def delete_session(self, session_id: str) -> None:
        if not self._delete_sessions({session_id}):
            raise base.no_such_session(session_id)

    def delete_sessions(self, session_ids: Collection[str]) -> None:
        if session_ids:
            self._delete_sessions(set(session_ids))

    def _delete_sessions(self, wanted: set[str]) -> bool:
        """Whether there were any."""
        refs = set(self._namespace.names(f"{self._layout.prefix}*"))
        present = sorted(name for name in wanted if self._layout.record(name) in refs)
        logs = sorted(refs.intersection(map(self._layout.events, present)))
        holds = [hold.ref for hold in self._layout.holds(refs) if hold.holder in wanted]
        try:
            self._delete([*map(self._layout.record, present), *logs, *holds] if present else [])
        except Rejected:
            for session_id in present:
                with contextlib.suppress(*[NotFound] * (len(wanted) > 1)):
                    self._namespace.bury(session_id)
            notices.tell(f"{_NO_DELETION}, so it keeps the ciphertext of {', '.join(present)}")
        return bool(present)

    def collect(self) -> Collected:
        refs = self._namespace.names(f"{self._layout.prefix}*")
        buried = self._namespace.run(self._namespace.buried)
        remains = {*map(self._layout.record, buried), *map(self._layout.events, buried)}
        holders = {*layout.keys_by_session(refs), layout.UPLOAD}
        holds = set(self._layout.holds(refs))
        cutoff = time.time() - disk.ABANDONED_AFTER
        abandoned = {hold for hold in holds if hold.holder not in holders and hold.made < cutoff}
        abandoned |= {hold for hold in holds if hold.holder in buried}
        try:
            self._delete([*(hold.ref for hold in abandoned), *remains.intersection(refs)])
        except Rejected:
            notices.tell(f"{_NO_DELETION}, so nothing can be freed there")
            return Collected()
        freed = {hold.file for hold in abandoned} - {hold.file for hold in holds - abandoned}
        return Collected(len(freed), sum(file.size for file in freed))

    def keys_by_session(self) -> dict[str, str]:
        """Everyone's sessions, by name alone."""
        found = layout.keys_by_session(self._namespace.names(f"{layout.ROOT}/*/sessions/*"))
        return {name: key for name, key in found.items() if key != layout.SHARED}

    def _draft(self, holder: str) -> RemoteDraft:
        if self._repository:
            require_own(self._namespace, self._repository)
        return RemoteDraft(self._namespace, holder)

    def _fetch_events(self, private: Transit, session_id: str) -> Mapping[str, str]:
        record, log = self._layout.record(session_id), self._layout.events(session_id)
        refs = private.fetch(f"{record}*", f"{log}*")
        if session_id not in self._namespace.living(private, refs):
            raise base.no_such_session(session_id)
        return refs

    def _delete(self, refs: Iterable[str]) -> None:
        self._small_files = {}
        self._look = self._look and RemoteLook(self._namespace, self.has_fetched_ahead)
        self._namespace.delete(list(refs))


class _EncryptedRemote(EncryptedStore):
    inner: RefStore

    def keys_in_use(self) -> set[str]:
        return set(self.inner.keys_by_session().values())
