"""Publishing sessions on a hub, which holds their files under the draft's id until then."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from git_teleport import shapes
from git_teleport.errors import NotFound
from git_teleport.model.session import Session, StoredFile
from git_teleport.progress import Progress, silent
from git_teleport.shapes import Json
from git_teleport.stores import base
from git_teleport.stores.hub import transfer, wire
from git_teleport.stores.hub.connection import Connection
from git_teleport.stores.hub.names import checked_file_id, checked_session, session_path


class HubDraft(base.Draft):
    def __init__(self, hub: Connection, session_id: str) -> None:
        self._hub = hub
        self._session_id = session_id
        self._file_ids: list[str] = []
        self.id = os.urandom(16).hex()
        self.is_holding = False

    def put_file(self, path: Path, progress: Progress = silent) -> StoredFile:
        self.is_holding = True
        stored = transfer.upload(self._hub, path, self.id, progress)
        self._file_ids.append(stored.id)
        return stored

    def reuse_file(self, file_id: str) -> bool:
        try:
            self._hub.call(
                wire.File, "PUT", f"/v1/drafts/{self.id}/files/{checked_file_id(file_id)}"
            )
        except NotFound:
            return False
        self.is_holding = True
        self._file_ids.append(file_id)
        return True

    def publish(
        self,
        session: Session,
        events: Sequence[Json] = (),
        environment_variables: Mapping[str, str] | None = None,
    ) -> None:
        body = self.creation(session, events, environment_variables or {})
        self._hub.call(Session, "POST", "/v1/sessions", body)
        self.is_holding = "draft_id" not in body

    def creation(
        self, session: Session, events: Sequence[Json], variables: Mapping[str, str]
    ) -> Json:
        """It ends the draft, unless that has other files, which may be meant for an `amend`."""
        has_spare_files = set(self._file_ids) - set(session.file_ids)
        ending = {} if has_spare_files else {"draft_id": self.id}
        return creation(session, events, variables) | ending

    def amend(self, *, status: str | None = None, metadata: Json | None = None) -> Session:
        body = wire.Amendment(status, metadata or {}, tuple(self._file_ids), self.id)
        session = self._hub.call(Session, "PATCH", session_path(self._session_id), body)
        self.is_holding = False
        return checked_session(session)


def publish_together(hub: Connection, publications: Sequence[base.Publication]) -> None:
    for start in range(0, len(publications), wire.MAX_SESSIONS_AT_ONCE):
        bodies = {}
        for draft, session, events in publications[start : start + wire.MAX_SESSIONS_AT_ONCE]:
            assert isinstance(draft, HubDraft)
            bodies[draft] = draft.creation(session, events, {})
        hub.call(Json, "POST", "/v1/sessions/batch", wire.NewSessions((*bodies.values(),)))
        for draft, body in bodies.items():
            draft.is_holding = "draft_id" not in body


def creation(session: Session, events: Sequence[Json], variables: Mapping[str, str]) -> Json:
    """The body that creates a session."""
    body: Json = shapes.to_json(session) | {"events": list(events)}
    body["session_context"]["environment_variables"] = dict(variables)
    return body
