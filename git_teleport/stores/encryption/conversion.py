"""Encrypting the plain sessions that a folder holds, under the ids that they have."""

import contextlib
import json
import os
import re
from pathlib import Path

from git_teleport import disk, shapes
from git_teleport.errors import Refusal
from git_teleport.model.carried import Carried
from git_teleport.model.sections import name_of
from git_teleport.model.session import FILE_ID, Session, parse_session
from git_teleport.model.status import ENDINGS
from git_teleport.stores.base import Store
from git_teleport.stores.directory import DirectoryStore
from git_teleport.stores.encryption import envelope, spool
from git_teleport.stores.encryption.key import Key
from git_teleport.stores.encryption.store import EncryptedStore


def plain_sessions(folder: DirectoryStore) -> list[Session]:
    return [each for each in folder.sessions() if envelope.SECTION not in each.metadata]


def refuse_while_in_use(plain: list[Session]) -> None:
    """A job would write its ending in the clear."""
    running = [each.id for each in plain if each.kind == "job" and each.status not in ENDINGS]
    if running:
        raise Refusal(
            "in_use",
            "the store cannot be encrypted while it has jobs that have not ended",
            hint="wait for them with 'git teleport wait', or cancel them",
            details=running,
        )


def interrupted_in() -> Path | None:
    """The folder whose sessions were being encrypted, if that was cut short."""
    with contextlib.suppress(FileNotFoundError):
        return Path(os.fsdecode((_waiting_room() / "folder").read_bytes()))
    return None


def encrypt_sessions(folder: DirectoryStore, key: Key) -> int:
    """A session is whole at every moment, there or in a copy that the next call puts back."""
    aside, sealed = DirectoryStore(_waiting_room()), EncryptedStore(folder, key)
    if (earlier := interrupted_in()) and earlier != folder.root:
        encrypt_sessions(DirectoryStore(earlier), key)
    aside.create()
    disk.write_file(aside.root / "folder", os.fsencode(folder.root))
    plain = {each.id: each for each in plain_sessions(folder)}
    for session in plain.values():
        # Anyone could have written it, so it has no say in what is carried.
        sections = {
            name: each for name, each in session.metadata.items() if name != name_of(Carried)
        }
        _copy(session._replace(metadata=sections), folder, aside, {})
    copies, stored = list(aside.sessions()), dict[str, str]()
    for session in reversed(copies):
        if session.id in plain:
            folder.delete_session(session.id)
        _copy(session, aside, sealed, stored)
    disk.remove(aside.root)
    folder.collect()
    return len(copies)


def _waiting_room() -> Path:
    return disk.data_home() / "conversion"


def _copy(session: Session, source: Store, target: Store, stored: dict[str, str]) -> None:
    """`stored` has the target's id for each file that it has been given, and grows."""
    session.check_supported()
    with spool.folder() as scratch, target.draft(session.id) as draft:
        for file_id in session.file_ids:
            if not draft.reuse_file(known := stored.get(file_id, file_id)):
                with open(scratch / file_id, "wb") as file:
                    file.writelines(source.read_file(file_id))
                known = draft.put_file(scratch / file_id).id
            stored[file_id] = known
        # Any section may name a file.
        renamed = re.sub(
            f'"({FILE_ID.pattern})"',
            lambda match: json.dumps(stored.get(match[1], match[1])),
            shapes.dumps(session).decode(),
        )
        draft.publish(parse_session(renamed.encode()), list(source.events(session.id)))
