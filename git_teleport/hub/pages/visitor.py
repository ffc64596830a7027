"""Who a browser is logged in as."""

from typing import Annotated

from fastapi import Depends, Request

from git_teleport.errors import Failure
from git_teleport.hub import accounts
from git_teleport.hub.accounts import Caller
from git_teleport.hub.api.access import ThisHub

COOKIE = "teleport_login"


def _visitor(hub: ThisHub, request: Request) -> Caller:
    with hub.database.reading() as db:
        caller = accounts.caller_with_cookie(db, request.cookies.get(COOKIE, ""))
    if not caller:
        raise Failure("unauthorized", "log in to see this page")
    request.state.user = caller.name
    return caller


Visitor = Annotated[Caller, Depends(_visitor)]
