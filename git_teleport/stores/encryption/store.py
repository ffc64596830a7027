"""A store that keeps only ciphertext in another, and believes nothing that it did not seal."""

import contextlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence, Set
from pathlib import Path

from git_teleport import disk
from git_teleport.errors import Failure, NotFound
from git_teleport.model.session import SESSION_ID, Collected, Session, StoredFile, amended
from git_teleport.progress import Progress, silent
from git_teleport.repo.config import Config
from git_teleport.shapes import Json
from git_teleport.stores import base
from git_teleport.stores.ahead import FetchedAhead
from git_teleport.stores.encryption import ciphertext, envelope, key_storage, spool
from git_teleport.stores.encryption.key import Key


def encrypted(store: base.Store, config: Config) -> base.Store:
    return EncryptedStore(store, key_storage.load_key(key_storage.key_file(config)))


class EncryptedStore(base.Store):
    encrypted = True

    def __init__(self, inner: base.Store, key: Key) -> None:
        super().__init__(inner.location)
        self.inner = inner
        self.key, self.viewer = key, inner.viewer + key.fingerprint
        self.unreadable, self.at_once, self.is_far = inner.unreadable, inner.at_once, inner.is_far
        self._event_counts: dict[str, int] = {}  # at least this many, by session
        self._event_positions: dict[str, int] = {}

    @contextlib.contextmanager
    def draft(self, session_id: str) -> Iterator[base.Draft]:
        self._begin_using_key()
        with spool.folder() as folder, self.inner.draft(session_id) as inner:
            yield _EncryptedDraft(self, session_id, inner, folder)

    def publish_all(self, publications: Sequence[base.Publication]) -> None:
        self.inner.publish_all([self._sealed(*each) for each in publications])

    def one_look(self) -> contextlib.AbstractContextManager[None]:
        return self.inner.one_look()

    def expect(self, session_ids: Collection[str]) -> None:
        self.inner.expect(session_ids)

    def upload(self, path: Path, progress: Progress = silent) -> StoredFile:
        self._begin_using_key()
        with spool.folder() as folder:
            return self._put(self.inner.upload, path, folder, progress)

    def read_file(self, file_id: str, progress: Progress = silent) -> Iterator[bytes]:
        with _named(file_id) as stored_id:
            yield from ciphertext.decrypt(
                self.key, file_id, self.inner.read_file(stored_id, progress)
            )

    def delete_file(self, file_id: str) -> None:
        with _named(file_id) as stored_id:
            self.inner.delete_file(stored_id)

    def session(self, id_or_prefix: str) -> Session:
        sealed = self.inner.session(id_or_prefix)
        if not sealed.id.startswith(id_or_prefix):
            raise envelope.tampered(id_or_prefix)
        return envelope.open_session(self.key, sealed)

    def records(self, repository_keys: Sequence[str] | None) -> Iterator[Session | base.Unreadable]:
        self._refuse_second_key()
        wanted = None if repository_keys is None else set(repository_keys)
        hidden = None if wanted is None else envelope.hidden_names(self.key, wanted)
        return self._opened(self.inner.sessions(hidden), wanted)

    def records_beyond(
        self, repository_keys: Sequence[str], known: Set[str]
    ) -> tuple[set[str], Iterable[Session | base.Unreadable]]:
        self._refuse_second_key()
        present, sealed = self.inner.news(envelope.hidden_names(self.key, repository_keys), known)
        return present, self._opened(sealed, set(repository_keys))

    def session_ids(self, known: Set[str] | None = None) -> set[str]:
        return self.inner.session_ids(known)

    def use_copies(self, ahead: FetchedAhead) -> None:
        self.ahead = self.inner.ahead = ahead

    def _opened(
        self, envelopes: Iterable[Session], wanted: set[str] | None
    ) -> Iterator[Session | base.Unreadable]:
        for sealed in envelopes:
            try:
                session = envelope.open_session(self.key, sealed)
            except Failure as failure:
                if failure.code != "wrong_key":  # someone else's, which `other_keys` names
                    yield base.Unreadable(sealed.id, failure)
                continue
            if wanted is None or wanted.intersection(session.repository_keys):
                yield session

    def append_events(self, session_id: str, events: Sequence[Json]) -> None:
        session_id = self._full_id(session_id)
        if session_id not in self._event_counts:
            self._event_counts[session_id] = sum(1 for _ in self.inner.events(session_id))
        sealed = self._sealed_events(session_id, events, self._event_counts[session_id])
        self.inner.append_events(session_id, sealed)
        self._event_counts[session_id] += len(events)

    def events(self, session_id: str, after: int = 0) -> Iterator[Json]:
        session_id = self._full_id(session_id)
        for position, sealed in enumerate(self.inner.events(session_id, after), after):
            placed = envelope.open_event(self.key, session_id, sealed)
            name = sealed["data"]["content"][:32]  # its HMAC; base64 can spell the end two ways
            repeated = self._event_positions.setdefault(name, position) != position
            # Dropping or reordering events moves a later one forward.
            if repeated or position < placed.follows:
                raise envelope.tampered(session_id)
            yield placed.event

    def delete_session(self, session_id: str) -> None:
        self.inner.delete_session(session_id)

    def delete_sessions(self, session_ids: Collection[str]) -> None:
        self.inner.delete_sessions(session_ids)

    def collect(self) -> Collected:
        return self.inner.collect()

    def session_url(self, session_id: str) -> str | None:
        return self.inner.session_url(session_id)

    def other_keys(self) -> set[str]:
        return self.keys_in_use() - {self.key.fingerprint}

    def keys_in_use(self) -> set[str]:
        """The fingerprints of the keys that the store's sessions were sent with."""
        return set(filter(None, map(envelope.fingerprint_of, self.inner.sessions())))

    def envelope_of(self, session: Session) -> Session:
        return envelope.seal_session(self.key, session)

    def _refuse_second_key(self) -> None:
        """Ask now what `setup` could not, or each machine would see only its own sessions."""
        if key_storage.is_untried(self.key) and (keys := self.keys_in_use()):
            if self.key.fingerprint not in keys:
                raise envelope.key_needed(
                    self.location,
                    keys,
                    "if one is yours, run 'git teleport setup --invite' where it is, and "
                    "'git teleport setup --join' here; if they are other people's, "
                    "run 'git teleport setup --new-key'",
                )
            key_storage.note_tried(self.key)

    def _begin_using_key(self) -> None:
        self._refuse_second_key()
        key_storage.note_tried(self.key)

    def _full_id(self, name: str) -> str:
        return name if SESSION_ID.fullmatch(name) else self.session(name).id

    def _sealed(
        self, draft: base.Draft, session: Session, events: Sequence[Json]
    ) -> base.Publication:
        assert isinstance(draft, _EncryptedDraft)
        sealed = self.envelope_of(session)
        return base.Publication(draft._inner, sealed, self._sealed_events(session.id, events, 0))

    def _sealed_events(self, session_id: str, events: Sequence[Json], first: int) -> list[Json]:
        placed = map(envelope.PlacedEvent._make, enumerate(events, first))
        return [envelope.seal_event(self.key, session_id, event) for event in placed]

    def _put(
        self,
        put: Callable[[Path, Progress], StoredFile],
        path: Path,
        folder: Path,
        progress: Progress,
    ) -> StoredFile:
        sealed = disk.temporary_name(folder)  # a hub is told the name
        tag = ciphertext.encrypt(self.key, path, sealed, progress)
        stored = put(sealed, progress)
        return stored._replace(id=ciphertext.sealed_id(tag, stored.id), size=path.stat().st_size)


class _EncryptedDraft(base.Draft):
    def __init__(
        self, store: EncryptedStore, session_id: str, inner: base.Draft, folder: Path
    ) -> None:
        self._store = store
        self._session_id = session_id
        self._inner = inner
        self._folder = folder
        self._file_ids: list[str] = []

    def put_file(self, path: Path, progress: Progress = silent) -> StoredFile:
        stored = self._store._put(self._inner.put_file, path, self._folder, progress)
        self._file_ids.append(stored.id)
        return stored

    def reuse_file(self, file_id: str) -> bool:
        try:
            claimed = self._inner.reuse_file(ciphertext.stored_id(file_id))
        except NotFound:
            return False
        if claimed:
            self._file_ids.append(file_id)
        return claimed

    def publish(
        self,
        session: Session,
        events: Sequence[Json] = (),
        environment_variables: Mapping[str, str] | None = None,
    ) -> None:
        # The variables stay here: they are for a hub's worker, which sees no job in an envelope.
        self._store.publish_all([base.Publication(self, session, events)])

    def amend(self, *, status: str | None = None, metadata: Json | None = None) -> Session:
        session = self._store.session(self._session_id)
        session = amended(session, status, metadata or {}, self._file_ids)
        self._inner.amend(metadata=self._store.envelope_of(session).metadata)
        return session


@contextlib.contextmanager
def _named(file_id: str) -> Iterator[str]:
    """Yield the inner store's name for a file, and report its absence under the caller's."""
    try:
        yield ciphertext.stored_id(file_id)
    except NotFound:
        raise base.no_such_file(file_id) from None
