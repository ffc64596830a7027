"""Handovers in an area. Each has a new key, which its envelope holds, encrypted for its readers."""

import base64
import contextlib
import hmac
from collections.abc import Iterator, Sequence
from pathlib import Path

import pyrage

from git_teleport.errors import Failure, Refusal
from git_teleport.model.sections import Addressed, Handover, metadata_of
from git_teleport.model.session import HANDOVER_ID, Collected, Session, StoredFile
from git_teleport.model.status import Status
from git_teleport.progress import Progress, silent
from git_teleport.shapes import Json
from git_teleport.stores import base
from git_teleport.stores.encryption import envelope
from git_teleport.stores.encryption.identities import Identities, opened_with
from git_teleport.stores.encryption.key import Key
from git_teleport.stores.encryption.recipients import Recipient
from git_teleport.stores.encryption.store import EncryptedStore
from git_teleport.stores.handover.area import open_to_others

VERSION = 1
_LIST = "handovers"  # the one repository key that their envelopes have
_TITLE = "(encrypted for a colleague, who needs git-teleport 0.3 or later)"


class _HandoverKey(Key):
    """An earlier release must not take it for a key that its user should import."""

    def __init__(self, line: str) -> None:
        super().__init__(line)
        self.fingerprint = ""


class HandoverStore(base.Store):
    """Not `encrypted`, in that others can read it: what stops a send in the clear stops this."""

    def __init__(
        self, area: base.Store, identities: Identities, recipients: Sequence[Recipient] = ()
    ) -> None:
        super().__init__(area.location)
        self._area, self._identities, self._recipients = area, identities, recipients
        self._envelopes: dict[str, Session] = {}
        self._opened: dict[str, Session] = {}
        self._holders: dict[str, EncryptedStore] = {}  # of each file of those

    @contextlib.contextmanager
    def draft(self, session_id: str) -> Iterator[base.Draft]:
        own, key = self._identities.own_key(), _HandoverKey(Key.generate().line)
        readers = [own.recipient, *(each.for_age for each in self._recipients)]
        key.readers += readers  # so that stock age opens the files in one step
        locked = pyrage.encrypt(f"{key.line}\n".encode(), readers)
        address = Addressed(
            VERSION, base64.b64encode(locked).decode(), _tag(own, session_id, locked)
        )
        with _AddressedStore(self._area, key, address).draft(session_id) as draft:
            yield draft
        open_to_others(self._area)

    def session(self, id_or_prefix: str) -> Session:
        if id_or_prefix not in self._opened:
            sealed = self._envelope(id_or_prefix)
            key = self._identities.decrypt(_locked_key(sealed), f"session {sealed.id}")
            self._opened[id_or_prefix] = self._open(sealed, key)
        return self._opened[id_or_prefix]

    def has(self, session_id: str) -> bool:
        try:
            self._envelope(session_id)
        except Failure as failure:
            if failure.code not in ("not_found", "bad_record"):
                raise
            return failure.code == "bad_record"
        return True

    def is_own(self, session_id: str) -> bool:
        with contextlib.suppress(Failure):
            return bool(self._own_copy(self._envelope(session_id)))
        return False

    def records(self, repository_keys: Sequence[str] | None) -> Iterator[Session]:
        """Only those that this user sent: the others are taken by id alone."""
        for sealed in self._area.records([_LIST]):
            with contextlib.suppress(Failure):  # anyone may have written it
                if isinstance(sealed, Session) and (key := self._own_copy(sealed)):
                    session = self._open(sealed, key)
                    if repository_keys is None or {*repository_keys} & {*session.repository_keys}:
                        yield session

    def read_file(self, file_id: str, progress: Progress = silent) -> Iterator[bytes]:
        if file_id not in self._holders:
            raise base.no_such_file(file_id)
        return self._holders[file_id].read_file(file_id, progress)

    def events(self, session_id: str, after: int = 0) -> Iterator[Json]:
        return iter(())

    def delete_session(self, session_id: str) -> None:
        self._area.delete_session(session_id)

    def collect(self) -> Collected:
        return self._area.collect()

    def upload(self, path: Path, progress: Progress = silent) -> StoredFile:
        raise _unchangeable()

    def delete_file(self, file_id: str) -> None:
        raise _unchangeable()

    def append_events(self, session_id: str, events: Sequence[Json]) -> None:
        raise _unchangeable()

    def _envelope(self, session_id: str) -> Session:
        if session_id not in self._envelopes:
            sealed = self._area.session(session_id)
            if sealed.id != session_id or not sealed.section(Addressed):
                raise base.no_such_session(session_id)
            self._envelopes[session_id] = sealed
        return self._envelopes[session_id]

    def _own_copy(self, sealed: Session) -> bytes | None:
        """Anyone can encrypt to the user's key. Only the user can have made the tag."""
        locked, address = _locked_key(sealed), sealed.section(Addressed)
        for own in self._identities.own_keys():
            tag = _tag(own, sealed.id, locked)
            if address and hmac.compare_digest(address.tag.encode(errors="replace"), tag.encode()):
                return opened_with([own.identity], locked)
        return None

    def _open(self, sealed: Session, key: bytes) -> Session:
        try:
            holder = EncryptedStore(self._area, _HandoverKey(key.decode().strip()))
        except ValueError:
            raise envelope.tampered(sealed.id) from None
        session = envelope.open_session(holder.key, sealed)
        if session.id != sealed.id or not (handover := session.section(Handover)):
            raise envelope.tampered(sealed.id)
        self._holders |= dict.fromkeys(session.file_ids, holder)
        # Its sender could otherwise pass it off as a job, or as continuing the user's own sessions.
        ancestors = tuple(filter(HANDOVER_ID.fullmatch, session.work.ancestors))
        sections = metadata_of(
            session.work._replace(ancestors=ancestors), session.transcript, handover
        )
        return session._replace(kind="send", status=Status.SENT, metadata=sections)


class _AddressedStore(EncryptedStore):
    def __init__(self, area: base.Store, key: Key, address: Addressed) -> None:
        super().__init__(area, key)
        self._address = address

    def envelope_of(self, session: Session) -> Session:
        # A hub has no area apart, and no release expires a session that is queued.
        sealed = super().envelope_of(session).with_sections(self._address)
        return sealed._replace(title=_TITLE, status=Status.QUEUED, repository_keys=(_LIST,))


def _locked_key(sealed: Session) -> bytes:
    address = sealed.section(Addressed)
    if address and address.version != VERSION:
        message = f"session {sealed.id} is in a format that this version does not know"
        raise Failure("unsupported_format", message, hint="upgrade git-teleport")
    try:
        return base64.b64decode(address.key if address else "")
    except ValueError:
        raise envelope.tampered(sealed.id) from None


def _tag(own: Key, session_id: str, locked: bytes) -> str:
    return own.digest(f"handover {session_id}", locked).hex()


def _unchangeable() -> Refusal:
    return Refusal(
        "forbidden", "what was sent for someone cannot be added to", hint="send it again"
    )
