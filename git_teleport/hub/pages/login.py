"""Logging a browser in and out. The cookie opens only the pages."""

import re

from fastapi import APIRouter, Request, Response
from starlette.concurrency import run_in_threadpool

from git_teleport.errors import Failure
from git_teleport.hub import accounts
from git_teleport.hub.api.access import ThisHub, authenticate, require_scopes
from git_teleport.hub.api.sessions import base_url
from git_teleport.hub.pages import forms, render
from git_teleport.hub.pages.visitor import COOKIE, visitor_of
from git_teleport.units import KIB

router = APIRouter(include_in_schema=False)
_OWN_PAGE = re.compile(r"/([a-z0-9]+(/[a-z0-9]+)*)?(\?[!-~]{0,3000})?")
_REFUSALS = {
    "unauthorized": "the hub does not accept this token; it may have expired or been revoked",
    "too_many_failed_logins": "the hub does not accept this token, and too many have been tried",
    "forbidden": "this token does not have the 'read' scope",
}


def instead_of(request: Request) -> Response:
    """For a page that needs a login, to which it then leads. A form leads to the form's page."""
    path, query = request.scope["path"], request.scope["query_string"].decode("latin-1")
    if request.method == "POST":
        path, query = re.sub(r"^(/sessions/\w+|/\w+).*", r"\1", path), ""
    destination = _checked(f"{path}?{query}" if query else path)
    return render.page(request, "login.html", 401, destination=destination, error=None)


@router.get("/login")
def login_page(hub: ThisHub, request: Request, next: str = "/", error: str = "") -> Response:
    """One who comes back to it after logging in is not redirected, so can go further back."""
    visitor_of(hub, request)
    reason = _REFUSALS.get(error)
    return render.page(request, "login.html", destination=_checked(next), error=reason)


@router.post("/login")
async def log_in(hub: ThisHub, request: Request) -> Response:
    """It always redirects, so that no history keeps a token to be sent again."""
    forms.refuse_other_sites(request)
    fields = await forms.fields_of(request, 16 * KIB)
    destination = _checked(fields.get("next", ""))
    try:
        caller = await run_in_threadpool(authenticate, request, fields.get("token", "").strip())
        require_scopes(caller, "read")
    except Failure as failure:
        if failure.code not in _REFUSALS:
            raise
        request.state.error = failure.code
        return render.redirect(request, "/login", error=failure.code, next=destination)
    response = render.redirect(request, destination)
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
    forms.refuse_other_sites(request)
    if cookie := request.cookies.get(COOKIE):
        accounts.log_out(hub.database, cookie)
    response = render.redirect(request, "/login")
    response.delete_cookie(COOKIE, render.root(request) or "/")
    return response


def _checked(destination: str) -> str:
    return destination if _OWN_PAGE.fullmatch(destination) else "/"
