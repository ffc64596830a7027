"""/v1/session-ids: many sessions at once, by their ids alone."""

import contextlib
from typing import Annotated

from fastapi import APIRouter, Query, Response

from git_teleport.errors import NotFound
from git_teleport.hub import catalog, sessions
from git_teleport.hub.api.access import Reader, ThisHub, Writer
from git_teleport.hub.api.bodies import Document, parsed, reply
from git_teleport.hub.api.openapi import gives, takes
from git_teleport.hub.rejections import bad_request
from git_teleport.stores.hub import wire

router = APIRouter(prefix="/v1/session-ids", tags=["sessions"])
_MOST_DELETED = 100_000


@router.get("", **gives(wire.SessionIds))
def list_session_ids(
    hub: ThisHub,
    caller: Reader,
    repository_key: Annotated[
        list[str], Query(max_length=wire.MAX_REPOSITORY_KEYS, default_factory=list)
    ],
) -> Response:
    """Those of every session that GET /v1/sessions would list, in no order."""
    return reply(wire.SessionIds(" ".join(catalog.ids_of(hub, caller, repository_key))))


@router.post("/delete", **takes(wire.SessionIds, gives=wire.SessionIds))
def delete_sessions(hub: ThisHub, caller: Writer, body: Document) -> Response:
    """Delete each as DELETE /v1/sessions/ID would. Gives those that were there."""
    wanted, deleted = parsed(wire.SessionIds, body).ids.split(), []
    if len(wanted) > _MOST_DELETED:
        raise bad_request(f"it names more than {_MOST_DELETED} sessions")
    for session_id in set(wanted).intersection(catalog.ids_of(hub, caller, ())):
        with contextlib.suppress(NotFound):
            sessions.remove(hub, caller, session_id, None)
            deleted.append(session_id)
    return reply(wire.SessionIds(" ".join(deleted)))
