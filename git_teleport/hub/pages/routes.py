"""The pages, and logging a browser in. The cookie opens only these, and they change no data."""

import re
from importlib import resources
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import RedirectResponse
from starlette.concurrency import run_in_threadpool

from git_teleport import units
from git_teleport.errors import Failure, NotFound
from git_teleport.hub import accounts, catalog
from git_teleport.hub.api.access import ThisHub, authenticate, require_scopes
from git_teleport.hub.api.bodies import limited
from git_teleport.hub.api.sessions import base_url
from git_teleport.hub.pages import render, views
from git_teleport.hub.pages.visitor import COOKIE, Visitor
from git_teleport.hub.rejections import STATUSES, bad_request

router = APIRouter(include_in_schema=False)
_ASSET_TYPES = {"css": "text/css", "js": "text/javascript"}


def is_page(request: Request) -> bool:
    return bool(re.fullmatch(r"/|/log(in|out)|/sessions/.*", request.scope["path"], re.S))


def error_page(request: Request, failure: Failure, status: int) -> Response:
    if status == 401:
        return _login_page(request, request.scope["path"], status=status)
    return render.page(request, "error.html", status, failure=failure)


@router.get("/")
def list_page(
    hub: ThisHub,
    caller: Visitor,
    request: Request,
    page: Annotated[str | None, Query(pattern=catalog.CURSOR)] = None,
) -> Response:
    rows, next_page, unreadable = catalog.page(hub, caller, (), page, 50)
    items = list(map(views.summary, rows))
    return render.page(
        request, "list.html", items=items, next_page=next_page, unreadable=unreadable
    )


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
    response = RedirectResponse(render.root(request) + destination, 303)
    response.set_cookie(
        COOKIE,
        await run_in_threadpool(accounts.log_in, hub.database, caller),
        max_age=accounts.LOGIN_LIFETIME,
        path=render.root(request) or "/",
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
    response = RedirectResponse(f"{render.root(request)}/login", 303)
    response.delete_cookie(COOKIE, render.root(request) or "/")
    return response


@router.get("/static/{name}")
def asset(name: str) -> Response:
    named = re.fullmatch(r"[a-z]{1,40}\.(css|js)", name)
    file = resources.files("git_teleport.hub.pages") / "static" / name
    if not (named and file.is_file()):
        raise NotFound("the hub has no such asset")
    return Response(file.read_bytes(), media_type=_ASSET_TYPES[named[1]])


def _refuse_other_sites(request: Request) -> None:
    if request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin"):
        raise Failure("forbidden", "another site sent this form", hint="use the hub's own page")


def _login_page(request: Request, destination: str, error: str = "", status: int = 200) -> Response:
    return render.page(request, "login.html", status, destination=destination, error=error)
