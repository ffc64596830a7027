"""Sealing sessions and events inside ones that any store can keep, and that say nothing."""

import json
from collections.abc import Iterable
from typing import NamedTuple

from git_teleport import shapes
from git_teleport.errors import Failure, Refusal
from git_teleport.model.sections import Sealed
from git_teleport.model.session import Session, SessionContext, parse_session
from git_teleport.shapes import Json
from git_teleport.stores.encryption import ciphertext
from git_teleport.stores.encryption.key import Key

VERSION = 1
SECTION = "sealed"
TITLE = "(encrypted; set teleport.encrypt to read it)"


class PlacedEvent(NamedTuple):
    follows: int  # how many events its writer knew of; at least that many come before it
    event: Json


def hidden_names(key: Key, repository_keys: Iterable[str]) -> tuple[str, ...]:
    encoded = (name.encode(errors="backslashreplace") for name in repository_keys)
    return tuple(sorted(key.digest("repository", name).hex()[:32] for name in encoded))


def seal_session(key: Key, session: Session) -> Session:
    document = shapes.dumps(session)
    parse_session(document)  # never write what could not be read back
    bases = tuple(map(ciphertext.stored_id, session.session_context.base_file_ids))
    return Session(
        id=session.id,
        title=TITLE,
        created_at=session.created_at,
        session_context=SessionContext(base_file_ids=bases),
        repository_keys=hidden_names(key, session.repository_keys),
        file_ids=tuple(map(ciphertext.stored_id, session.file_ids)),
        metadata={SECTION: _seal(key, f"session {session.id}", document)},
    )


def open_session(key: Key, envelope: Session) -> Session:
    if SECTION not in envelope.metadata:
        raise Failure(
            "bad_record",
            f"session {envelope.id} is not encrypted, so anyone could have written it",
            hint="if you sent it that way, read it with 'git -c teleport.encrypt=false teleport'",
        )
    document = _unseal(key, "session", envelope.id, envelope.metadata[SECTION])
    session = parse_session(document)
    if session.created != envelope.created:  # else an old session could pass for the newest
        raise tampered(envelope.id)
    return session


def seal_event(key: Key, session_id: str, placed: PlacedEvent) -> Json:
    sealed = _seal(key, f"event {session_id}", json.dumps(placed._asdict()).encode())
    return {"type": "event", "data": {"type": SECTION, **sealed}}


def open_event(key: Key, session_id: str, envelope: Json) -> PlacedEvent:
    document = _unseal(key, "event", session_id, envelope.get("data"))
    return PlacedEvent(**json.loads(document))


def fingerprint_of(envelope: Session) -> str | None:
    try:
        return shapes.from_json(Sealed, envelope.metadata.get(SECTION)).key or None
    except ValueError:
        return None


def key_needed(location: str, keys: Iterable[str], hint: str) -> Refusal:
    message = f"'{location}' has sessions under keys that this machine lacks"
    return Refusal("key_needed", message, hint=hint, details=sorted(keys))


def wrong_key(session_id: str, theirs: str, ours: str) -> Failure:
    return Failure(
        "wrong_key",
        f"session {session_id} was encrypted with the key {theirs}, but this machine has {ours}",
        hint="run 'git teleport key export' where it was sent, and 'git teleport key import' here",
    )


def tampered(session_id: str) -> Failure:
    return Failure(
        "bad_record",
        f"session {session_id} was altered or forged in the store",
        hint="send the work again, and check who can write to the store",
    )


def _seal(key: Key, place: str, content: bytes) -> Json:
    return Sealed(VERSION, key.fingerprint, key.seal(place, content))._asdict()


def _unseal(key: Key, kind: str, session_id: str, value: object) -> bytes:
    try:
        sealed = shapes.from_json(Sealed, value)
        if sealed.version != VERSION:
            raise Failure(
                "unsupported_format",
                f"session {session_id} is encrypted in a format that this version does not know",
                hint="upgrade git-teleport",
            )
        if sealed.key != key.fingerprint:
            raise wrong_key(session_id, sealed.key[:16], key.fingerprint)
        return key.unseal(f"{kind} {session_id}", sealed.content)
    except ValueError:
        raise tampered(session_id) from None
