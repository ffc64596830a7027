"""A session's page, and the parts of it that are loaded later."""

from typing import Annotated

from fastapi import APIRouter, Depends, Path, Query, Request, Response
from fastapi.responses import StreamingResponse
from starlette.concurrency import run_in_threadpool

from git_teleport.errors import NotFound
from git_teleport.hub import catalog, following
from git_teleport.hub.api.access import ThisHub
from git_teleport.hub.api.bodies import reply
from git_teleport.hub.api.sessions import Cursor, base_url
from git_teleport.hub.pages import render
from git_teleport.hub.pages.session import changes, turns
from git_teleport.hub.pages.session.changes import ShownChanges, Side
from git_teleport.hub.pages.session.typesetter import Typesetter
from git_teleport.hub.pages.session.view import SessionView
from git_teleport.hub.pages.visitor import Visitor, logged_in
from git_teleport.model import preview
from git_teleport.stores.hub import wire

router = APIRouter(prefix="/sessions/{session_id}", include_in_schema=False)
_typesetter = Typesetter()
_HELPERS = {
    "visible": changes.visible,
    "remarks_on": changes.remarks_on,
    "files_at_once": changes.FILES_AT_ONCE,
    "limits": preview,
}


def _view(hub: ThisHub, caller: Visitor, request: Request, session_id: str) -> SessionView:
    row = catalog.look_up(hub, caller, session_id)
    return SessionView(hub, caller, row, base_url(request), _typesetter)


Viewed = Annotated[SessionView, Depends(_view)]


@router.get("")
def session_page(hub: ThisHub, caller: Visitor, request: Request, view: Viewed) -> Response:
    with hub.database.reading() as db:
        is_own = view.row.owner_pk == caller.user_pk
        readers = catalog.shared_with(db, view.row.pk) if is_own else ()
    return _render(request, "page.html", view, readers=readers)


@router.get("/updates")
async def session_updates(
    hub: ThisHub,
    request: Request,
    view: Viewed,
    status: str = "",
    after: Cursor = 0,
    floor: Cursor = 0,
    wait: bool = True,
) -> Response:
    """A long poll, which unlike a stream gets through any proxy."""
    await following.next_page(hub, view.row.pk, status, after, wire.LONGEST_WAIT * wait, 1)

    def update() -> Response:
        now = _view(hub, logged_in(hub, request), request, view.session.id)  # it may have lapsed
        values = _values(request, now)
        is_news = now.row.event_count != after
        has_changed = is_news or now.row.status != status
        stretch = now.stretch(floor) if is_news else None
        return reply(
            {
                "log": stretch and render.part("session/stretch.html", **values, stretch=stretch),
                "log_note": render.part("session/log_note.html", **values),
                "state": render.part("session/state.html", **values),
                "live": render.part("session/live.html", **values) if has_changed else None,
                "cursor": now.row.event_count,
                "status": now.row.status,
                "has_ended": now.has_ended,
                "has_conversation": now.has_conversation,
                "is_final": now.has_ended and now.log_state != "growing",
            }
        )

    return await run_in_threadpool(update)


@router.get("/log")
def earlier_log(request: Request, view: Viewed, floor: Cursor = 0, end: Cursor = 0) -> Response:
    return _render(request, "stretch.html", view, stretch=view.stretch(floor, end))


@router.get("/log.txt")
def whole_log(view: Viewed) -> Response:
    saved = {"Content-Disposition": f'attachment; filename="{view.session.id}.log"'}
    return StreamingResponse(view.whole_log(), headers=saved, media_type="text/plain")


@router.get("/outcome")
def outcome(request: Request, view: Viewed) -> Response:
    return _render(request, "outcome.html", view)


@router.get("/changes/{side}")
def more_files(request: Request, view: Viewed, side: Side, first: Cursor = 0) -> Response:
    return _render(request, "files.html", view, changes=_changes(view, side), first=first)


@router.get("/changes/{side}/{number}")
def file_diff(
    request: Request,
    view: Viewed,
    side: Side,
    number: Annotated[int, Path(ge=0)],
    first: Cursor = 0,
) -> Response:
    shown = _changes(view, side)
    if number >= len(shown.comparison.files):
        raise NotFound("the session changes no such file")
    (diff,) = shown.diffs([number], first, _typesetter)
    return _render(request, "diff.html", view, changes=shown, number=number, diff=diff)


@router.get("/conversation")
def conversation(
    request: Request, view: Viewed, before: Annotated[int | None, Query(ge=0)] = None
) -> Response:
    excerpt = turns.excerpt(view.conversation(), before, _typesetter)
    return _render(request, "turns.html", view, excerpt=excerpt)


def _changes(view: SessionView, side: Side) -> ShownChanges:
    if not (shown := view.changes(side)):
        raise NotFound("the session has no such changes")
    return shown


def _values(request: Request, view: SessionView) -> dict[str, object]:
    here = f"{render.root(request)}/sessions/{view.session.id}"
    return {**_HELPERS, "view": view, "item": view.item, "here": here}


def _render(request: Request, template: str, view: SessionView, **values: object) -> Response:
    return render.page(request, f"session/{template}", 200, **_values(request, view), **values)
