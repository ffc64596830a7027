"""Every page, what they load, and what a browser is shown when one fails."""

import re
from importlib import resources

from fastapi import APIRouter, Request, Response

from git_teleport.errors import Failure, NotFound
from git_teleport.hub.pages import actions, lists, login, render, schedules

router = APIRouter(include_in_schema=False)
_ASSET_TYPES = {"css": "text/css", "js": "text/javascript"}
for _module in (login, lists, actions, schedules):
    router.include_router(_module.router)


def is_page(request: Request) -> bool:
    """A program that has the wrong address is still answered in JSON."""
    path = request.scope["path"]
    is_known = re.fullmatch(r"/(log(in|out)|workers|schedules.*|sessions/.*)?", path, re.S)
    is_browser = "text/html" in request.headers.get("Accept", "")
    return bool(is_known or (is_browser and not path.startswith("/v1/")))


def error_page(request: Request, failure: Failure, status: int) -> Response:
    if status == 401:
        return login.instead_of(request)
    is_action = request.method == "POST"
    return render.page(request, "error.html", status, failure=failure, is_action=is_action)


@router.get("/static/{name}")
def asset(name: str) -> Response:
    named = re.fullmatch(r"[a-z]{1,40}\.(css|js)", name)
    file = resources.files("git_teleport.hub.pages") / "static" / name
    if not (named and file.is_file()):
        raise NotFound("the hub has no such asset")
    return Response(file.read_bytes(), media_type=_ASSET_TYPES[named[1]])
