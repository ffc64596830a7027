"""/v1/sessions and their events."""

import contextlib
import time
from collections.abc import AsyncIterator
from typing import Annotated, Any

from fastapi import APIRouter, Header, Query, Request, Response
from fastapi.responses import StreamingResponse
from sqlalchemy import Row
from starlette.concurrency import run_in_threadpool

from git_teleport import shapes
from git_teleport.errors import Failure
from git_teleport.hub import catalog, events, following, listing, messages, queue, sequels, sessions
from git_teleport.hub.accounts import Caller
from git_teleport.hub.api import access
from git_teleport.hub.api.access import Reader, RequestKey, ThisHub, Writer
from git_teleport.hub.api.bodies import Document, parsed, reply
from git_teleport.hub.api.openapi import content, documented, gives, schema_of, takes
from git_teleport.hub.state import Hub
from git_teleport.model.search import STATES, Search
from git_teleport.model.session import Session
from git_teleport.model.status import ENDINGS
from git_teleport.shapes import Json
from git_teleport.stores.hub import wire

router = APIRouter(prefix="/v1/sessions", tags=["sessions"])
Wait = Annotated[float, Query(ge=0, description=f"Seconds, of which {wire.LONGEST_WAIT} count")]
Cursor = Annotated[int, Query(ge=0, le=1 << 53, description="How many events to skip")]
STREAM_LIFETIME = 60  # seconds; a follower connects again, so a revoked token stops working

_SESSION = schema_of(Session)
_SESSION["properties"] |= {"owner": schema_of(str), "session_url": schema_of(str)}
_NEW_SESSION: Json = schema_of(Session) | {"title": "NewSession", "required": []}
_enclosed = schema_of(sessions.Enclosures)["properties"]
_variables = _enclosed.pop("session_context")["properties"]
_NEW_SESSION["properties"]["session_context"]["properties"] |= _variables
_NEW_SESSION["properties"] |= _enclosed
_NEW_SESSIONS = schema_of(wire.NewSessions)
_NEW_SESSIONS["properties"]["sessions"]["items"] = _NEW_SESSION


def base_url(request: Request) -> str:
    return str(request.app.state.public_url or request.base_url).rstrip("/")


def _described(request: Request, row: Row[Any]) -> Json:
    record: Json = shapes.to_json(catalog.record_of(row))
    if row.owner != request.state.user and wire.LEASE_HEADER not in request.headers:
        record["metadata"]["shared"] = {"by": row.owner}
    return record | {"owner": row.owner, "session_url": f"{base_url(request)}/sessions/{row.id}"}


def described_page(request: Request, page: listing.CatalogPage) -> Json:
    rows, older, newer, unreadable = page
    data = [_described(request, row) for row in rows]
    return {"data": data, "next_page": older, "previous_page": newer, "unreadable": unreadable}


def _created(request: Request, caller: Caller, row: Row[Any]) -> Json:
    session = _described(request, row)
    if "read" in caller.scopes:
        return session
    # It may have existed already.
    return {"title": ""} | {name: session[name] for name in ("id", "created_at", "session_url")}


@router.post("", **takes(_NEW_SESSION, gives=_SESSION))
def create_session(
    hub: ThisHub, caller: Writer, request: Request, key: RequestKey, body: Document
) -> Response:
    """Every field is optional. With an `environment_id` it is a job for that queue.

    `environment_variables` go to the worker that claims the job, and to nobody else.
    """
    [row] = sessions.create(hub, caller, [parsed(Json, body)], key)
    return reply(_created(request, caller, row))


@router.post("/batch", **takes(_NEW_SESSIONS, gives=wire.SessionPage))
def create_sessions(
    hub: ThisHub, caller: Writer, request: Request, key: RequestKey, body: Document
) -> Response:
    """Create several, such as the jobs of a matrix: all of them, or none."""
    rows = sessions.create(hub, caller, parsed(wire.NewSessions, body).sessions, key)
    return reply({"data": [_created(request, caller, row) for row in rows], "next_page": None})


@router.get("", **gives(wire.SessionPage))
def list_sessions(
    hub: ThisHub,
    caller: Reader,
    request: Request,
    repository_key: Annotated[
        list[str], Query(max_length=wire.MAX_REPOSITORY_KEYS, default_factory=list)
    ],
    state: Annotated[list[str], Query(description=", ".join(STATES), default_factory=list)],
    q: Annotated[str, Query(description="Words of its id, title, repository or branch")] = "",
    is_open: Annotated[bool, Query(alias="open", description="Only open lines' tips")] = False,
    limit: Annotated[int, Query(ge=1, le=1000)] = 20,
    page: Annotated[str | None, Query(pattern=listing.CURSOR)] = None,
) -> Response:
    """Newest first: the caller's own with any of the keys, or all, with those that are shared.

    `page` is the `next_page` or `previous_page` of an answer to the same question.
    """
    wanted = listing.Criteria(repository_key, Search.checked(q, state), is_open)
    return reply(described_page(request, listing.page(hub, caller, wanted, page, limit)))


@router.get("/{session_id}", **gives(_SESSION))
def get_session(
    hub: ThisHub, caller: access.JobReader, request: Request, session_id: str
) -> Response:
    """The id may be a unique prefix."""
    return reply(_described(request, catalog.look_up(hub, caller, session_id)))


@router.patch("/{session_id}", **takes(wire.Amendment, gives=_SESSION))
def amend_session(
    hub: ThisHub, caller: access.JobEditor, request: Request, session_id: str, body: Document
) -> Response:
    """Set its status, replace whole sections of its metadata, and add files."""
    change = parsed(wire.Amendment, body)
    # Not what a lost worker adds, perhaps weeks later.
    is_ending = change.status in ENDINGS and (
        catalog.look_up(hub, caller, session_id).status not in ENDINGS
    )
    row = sessions.amend(hub, caller, session_id, change)
    if is_ending:
        messages.settle(hub, caller, row)
    return reply(_described(request, row))


@router.delete("/{session_id}", **gives(wire.Deleted))
def delete_session(hub: ThisHub, caller: Writer, session_id: str, key: RequestKey) -> Response:
    """Delete it with the files that only it needs. One that was shared only leaves the list."""
    sessions.remove(hub, caller, session_id, key)
    return reply(wire.Deleted(session_id, "session_deleted"))


@router.post("/{session_id}/cancel", **gives(_SESSION))
def cancel_job(hub: ThisHub, caller: access.Editor, request: Request, session_id: str) -> Response:
    """Cancel a queued job, or ask the worker of a running one to stop it."""
    return reply(_described(request, queue.cancel(hub, caller, session_id)))


@router.post("/{session_id}/rerun", **takes(wire.Repetition, gives=_SESSION))
def rerun_job(
    hub: ThisHub,
    caller: access.Editor,
    request: Request,
    session_id: str,
    key: RequestKey,
    body: Document,
) -> Response:
    """Queue a new job with the same input. Its write-only variables must all be given again."""
    variables = parsed(wire.Repetition, body or b"{}").environment_variables
    return reply(_described(request, sequels.rerun(hub, caller, session_id, variables, key)))


@router.post("/{session_id}/messages", **takes(wire.NextMessage, gives=_SESSION))
async def send_message(
    hub: ThisHub,
    caller: access.Editor,
    request: Request,
    session_id: str,
    key: RequestKey,
    body: Document,
) -> Response:
    """An agent's next turn. Gives the job that has it: its own, or a new one if that has ended."""
    message = await run_in_threadpool(parsed, wire.NextMessage, body)
    return reply(_described(request, await messages.say(hub, caller, session_id, message, key)))


@router.put("/{session_id}/shares/{user}", **gives(wire.Share))
def share_session(hub: ThisHub, caller: Writer, session_id: str, user: str) -> Response:
    """Let another user read the session, its events and its files."""
    return reply(catalog.set_shared(hub, caller, session_id, user, shared=True))


@router.delete("/{session_id}/shares/{user}", **gives(wire.Share))
def unshare_session(hub: ThisHub, caller: Writer, session_id: str, user: str) -> Response:
    return reply(catalog.set_shared(hub, caller, session_id, user, shared=False))


@router.post("/{session_id}/events", **takes(wire.NewEvents, gives=wire.Appended))
def append_events(
    hub: ThisHub, caller: access.JobWriter, session_id: str, key: RequestKey, body: Document
) -> Response:
    return reply(events.append(hub, caller, session_id, parsed(wire.NewEvents, body).events, key))


@router.get(
    "/{session_id}/events", **documented(content(wire.EventPage) | content(str, wire.EVENT_STREAM))
)
async def read_events(
    hub: ThisHub,
    caller: access.JobReader,
    request: Request,
    session_id: str,
    after: Cursor = 0,
    limit: Annotated[int, Query(ge=1, le=events.PAGE_LENGTH)] = events.PAGE_LENGTH,
    wait: Wait = 0,
    resumed: Annotated[int | None, Header(alias="Last-Event-ID", ge=0, le=1 << 53)] = None,
) -> Response:
    """A page of events, for which the hub waits up to `wait` seconds.

    With `Accept: text/event-stream`, server-sent events whose data are such pages and whose ids
    are their cursors. The stream ends with the job, or after a minute.
    """
    row = await run_in_threadpool(catalog.look_up, hub, caller, session_id)
    if request.headers.get("Accept", "").startswith(wire.EVENT_STREAM):
        stream = _stream(hub, row.pk, after if resumed is None else resumed, limit)
        headers = {"X-Accel-Buffering": "no"}  # tells nginx to pass it on as it comes
        return StreamingResponse(stream, headers=headers, media_type=wire.EVENT_STREAM)
    seconds = min(wait, wire.LONGEST_WAIT)
    page = await following.next_page(hub, row.pk, row.status, after, seconds, limit)
    return Response(page.document, media_type="application/json")


async def _stream(hub: Hub, session_pk: int, after: int, limit: int) -> AsyncIterator[str]:
    status, sent = None, time.monotonic()
    with contextlib.suppress(Failure):  # the follower's next request is told
        async for page in following.pages(hub, session_pk, after, STREAM_LIFETIME, limit):
            is_due = time.monotonic() - sent > wire.PING_INTERVAL / 2
            if page.bodies or page.status != status or is_due:
                status, sent = page.status, time.monotonic()
                yield f"id: {page.cursor}\ndata: {page.document}\n\n"
