"""/v1/session-ids: many sessions at once, by their ids alone."""

import base64
import contextlib
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from starlette.concurrency import run_in_threadpool

from git_teleport.errors import NotFound
from git_teleport.hub import files, listing, news, sessions
from git_teleport.hub.api.access import Reader, ThisHub, Writer
from git_teleport.hub.api.bodies import Document, parsed, reply
from git_teleport.hub.api.openapi import gives, takes
from git_teleport.hub.api.sessions import Wait, described_page
from git_teleport.hub.rejections import bad_request
from git_teleport.stores.hub import wire

router = APIRouter(prefix="/v1/session-ids", tags=["sessions"])
_MOST_DELETED = 100_000


@router.get("", **gives(wire.Overview))
async def list_session_ids(
    hub: ThisHub,
    caller: Reader,
    request: Request,
    repository_key: Annotated[
        list[str], Query(max_length=wire.MAX_REPOSITORY_KEYS, default_factory=list)
    ],
    unless: Annotated[str | None, Query(max_length=64)] = None,
    wait: Wait = 0,
    newest: Annotated[int, Query(ge=0, le=1000, description="How many records to add")] = 0,
    with_files: Annotated[bool, Query(description="Add the first record's small files")] = False,
) -> Response:
    """Those of every session that GET /v1/sessions would list, in no order.

    The hub waits up to `wait` seconds while `unless` is the SHA-256, in hex, of the sorted ids
    with a space between each two.
    """
    seconds = min(wait, wire.LONGEST_WAIT)
    ids = await news.changed_ids(hub, caller, repository_key, unless, seconds)
    if not newest:
        return reply(wire.SessionIds(" ".join(ids)))

    def overview() -> Response:
        page = listing.page(hub, caller, listing.Criteria(repository_key), None, newest)
        small = files.small_ones(hub, page.rows[0].pk) if with_files and page.rows else ()
        enclosed = {file_id: base64.b64encode(content).decode() for file_id, content in small}
        return reply(
            {"ids": " ".join(ids), "newest": described_page(request, page), "files": enclosed}
        )

    return await run_in_threadpool(overview)


@router.post("/delete", **takes(wire.SessionIds, gives=wire.SessionIds))
def delete_sessions(hub: ThisHub, caller: Writer, body: Document) -> Response:
    """Delete each as DELETE /v1/sessions/ID would. Gives those that were there."""
    wanted, deleted = parsed(wire.SessionIds, body).ids.split(), []
    if len(wanted) > _MOST_DELETED:
        raise bad_request(f"it names more than {_MOST_DELETED} sessions")
    for session_id in set(wanted).intersection(listing.ids_of(hub, caller, ())):
        with contextlib.suppress(NotFound):
            sessions.remove(hub, caller, session_id, None)
            deleted.append(session_id)
    return reply(wire.SessionIds(" ".join(deleted)))
