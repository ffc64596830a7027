"""The pages, and logging a browser in. The cookie opens only these, and they change no data."""

import re
import shlex
import time
from collections.abc import Iterator
from importlib import resources
from typing import Annotated, Any

import jinja2
from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from sqlalchemy import Row
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import URL

from git_teleport import units
from git_teleport.agents import conversation
from git_teleport.errors import Failure, NotFound
from git_teleport.hub import accounts, catalog, events, files, following
from git_teleport.hub.accounts import Caller
from git_teleport.hub.api.access import ThisHub, authenticate, require_scopes
from git_teleport.hub.api.bodies import limited, reply
from git_teleport.hub.api.sessions import Cursor, base_url
from git_teleport.hub.pages import views
from git_teleport.hub.rejections import STATUSES, bad_request
from git_teleport.hub.state import Hub
from git_teleport.model.status import ENDINGS
from git_teleport.stores.hub import wire

router = APIRouter(include_in_schema=False)
COOKIE = "teleport_login"
_ASSETS = {"hub.css": "text/css", "session.js": "text/javascript"}
_LONGEST_CONVERSATION = 2_000_000  # characters shown
_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("git_teleport.hub.pages"),
    autoescape=True,
    finalize=views.shown,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters |= {
    "age": lambda created: units.format_age(time.time() - created.timestamp()),
    "size": lambda size: units.format_size(min(size, 1 << 60)),
    "counted": units.counted,
}


def _visitor(hub: ThisHub, request: Request) -> Caller:
    with hub.database.reading() as db:
        caller = accounts.caller_with_cookie(db, request.cookies.get(COOKIE, ""))
    if not caller:
        raise Failure("unauthorized", "log in to see this page")
    request.state.user = caller.name
    return caller


Visitor = Annotated[Caller, Depends(_visitor)]


def is_page(request: Request) -> bool:
    return bool(re.fullmatch(r"/|/log(in|out)|/sessions/.*", request.scope["path"], re.S))


def error_page(request: Request, failure: Failure, status: int) -> Response:
    if status == 401:
        return _login_page(request, request.scope["path"], status=status)
    return _page(request, "error.html", status, failure=failure)


@router.get("/")
def list_page(
    hub: ThisHub,
    caller: Visitor,
    request: Request,
    page: Annotated[str | None, Query(pattern=catalog.CURSOR)] = None,
) -> Response:
    rows, next_page, unreadable = catalog.page(hub, caller, (), page, 50)
    items = list(map(views.summary, rows))
    return _page(request, "list.html", items=items, next_page=next_page, unreadable=unreadable)


@router.get("/sessions/{session_id}")
def session_page(hub: ThisHub, caller: Visitor, request: Request, session_id: str) -> Response:
    row = catalog.look_up(hub, caller, session_id)
    item, page = views.summary(row), events.page(hub, row.pk, 0)
    verb = "pull" if item.session.kind == "job" else "resume"
    with hub.database.reading() as db:
        readers = catalog.shared_with(db, row.pk) if row.owner_pk == caller.user_pk else ()
    return _page(
        request,
        "session.html",
        item=item,
        command=shlex.join(["git", "teleport", verb, "--store", base_url(request), row.id]),
        readers=readers,
        entries=views.entries(page.bodies),
        cursor=page.cursor,
        turns=_turns(hub, caller, row) if "transcript" in item.session.metadata else None,
    )


@router.get("/sessions/{session_id}/updates")
async def session_updates(
    hub: ThisHub, caller: Visitor, session_id: str, status: str = "", after: Cursor = 0
) -> Response:
    """A long poll, which unlike a stream gets through any proxy."""
    row = await run_in_threadpool(catalog.look_up, hub, caller, session_id)
    page = await following.next_page(
        hub, row.pk, status, after, wire.LONGEST_WAIT, events.PAGE_LENGTH
    )
    return await run_in_threadpool(_update, hub, row.pk, page)


@router.get("/login")
def login_page(request: Request) -> Response:
    return _login_page(request, "/")


@router.post("/login")
async def log_in(hub: ThisHub, request: Request) -> Response:
    _refuse_other_sites(request)
    body = limited(request, 4 * units.KIB, bad_request("it is too long for a token"))
    async with body.form(max_files=0) as form:
        token, destination = str(form.get("token", "")).strip(), str(form.get("next", ""))
    if not re.fullmatch(r"/sessions/[a-z0-9]{1,8}", destination):
        destination = "/"
    try:
        caller = await run_in_threadpool(authenticate, request, token)
        require_scopes(caller, "read")
    except Failure as failure:
        return _login_page(request, destination, failure.message, STATUSES[failure.code])
    response = RedirectResponse(_root(request) + destination, 303)
    response.set_cookie(
        COOKIE,
        await run_in_threadpool(accounts.log_in, hub.database, caller),
        max_age=accounts.LOGIN_LIFETIME,
        path=_root(request) or "/",
        secure=base_url(request).startswith("https:"),
        httponly=True,
        samesite="lax",
    )
    return response


@router.post("/logout")
def log_out(hub: ThisHub, request: Request) -> Response:
    _refuse_other_sites(request)
    if cookie := request.cookies.get(COOKIE):
        accounts.log_out(hub.database, cookie)
    response = RedirectResponse(f"{_root(request)}/login", 303)
    response.delete_cookie(COOKIE, _root(request) or "/")
    return response


@router.get("/static/{name}")
def asset(name: str) -> Response:
    if name not in _ASSETS:
        raise NotFound("the hub has no such asset")
    content = (resources.files("git_teleport.hub.pages") / "static" / name).read_bytes()
    return Response(content, media_type=_ASSETS[name])


def _update(hub: Hub, session_pk: int, page: events.Page) -> Response:
    with hub.database.reading() as db:
        item = views.summary(catalog.by_pk(db, session_pk))
    entries = views.entries(page.bodies)
    return reply(
        {
            "entries": _templates.get_template("entries.html").render(entries=entries),
            "state": _templates.get_template("state.html").render(item=item),
            "cursor": page.cursor,
            "status": page.status,
            "ended": page.status in ENDINGS and not page.has_more,
        }
    )


def _turns(hub: Hub, caller: Caller, row: Row[Any]) -> Iterator[tuple[str, str]]:
    """Who said what. A conversation that cannot be read says why in its place."""
    room = _LONGEST_CONVERSATION
    try:
        if transcript := catalog.record_of(row).transcript:
            with hub.database.reading() as db:
                file = files.find(db, transcript.file_id, files.readable(caller))
            for turn in conversation.turns(files.content(hub, file)):
                room -= len(turn.text) + 100
                if room < 0:
                    yield "notice", "The rest is too long to show. It arrives with the session."
                    return
                yield turn.role, turn.text
    except Failure as failure:
        yield "notice", f"The conversation cannot be shown: {failure.message}."


def _refuse_other_sites(request: Request) -> None:
    if request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin"):
        raise Failure("forbidden", "another site sent this form", hint="use the hub's own page")


def _login_page(request: Request, destination: str, error: str = "", status: int = 200) -> Response:
    return _page(request, "login.html", status, destination=destination, error=error)


def _page(request: Request, template: str, status: int = 200, **values: object) -> Response:
    values |= {"root": _root(request), "user": getattr(request.state, "user", None)}
    return HTMLResponse(_templates.get_template(template).render(values), status)


def _root(request: Request) -> str:
    """The path that a proxy serves the hub under."""
    return URL(request.app.state.public_url or "").path
