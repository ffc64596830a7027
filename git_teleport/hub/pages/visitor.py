"""Who a browser is logged in as."""

from typing import Annotated

from fastapi import Depends, Request

from git_teleport.errors import Failure
from git_teleport.hub import accounts
from git_teleport.hub.accounts import Caller
from git_teleport.hub.api.access import ThisHub

COOKIE = "teleport_login"


def visitor_of(hub: ThisHub, request: Request) -> Caller | None:
    with hub.database.reading() as db:
        caller = accounts.caller_with_cookie(db, request.cookies.get(COOKIE, ""))
    request.state.visitor, request.state.user = caller, caller and caller.name
    return caller


def logged_in(hub: ThisHub, request: Request) -> Caller:
    if caller := visitor_of(hub, request):
        return caller
    raise Failure("unauthorized", "log in to see this page")


Visitor = Annotated[Caller, Depends(logged_in)]
