"""Who is asking, and whether their token allows it."""

import threading
import time
from collections import OrderedDict
from typing import Annotated, Any

from fastapi import Depends, Header, Request, Security
from fastapi.security import APIKeyHeader, HTTPAuthorizationCredentials, HTTPBearer

from git_teleport.errors import Failure
from git_teleport.hub import accounts, queue
from git_teleport.hub.accounts import Caller
from git_teleport.hub.settings import SCOPES
from git_teleport.hub.state import Hub, digest
from git_teleport.stores.hub import wire

FAILED_LOGIN_WINDOW = 60  # seconds
_MOST_ADDRESSES = 10_000


class FailedLogins:
    """Counts bad tokens by address, in this process.

    A good token is never refused for a neighbour's mistakes: none can be guessed, and a whole
    office may share an address.
    """

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._lock = threading.Lock()
        self._windows: OrderedDict[str, tuple[float, int]] = OrderedDict()

    def refusal(self, request: Request) -> Failure:
        address, now = request.client.host if request.client else "", time.monotonic()
        with self._lock:
            start, count = self._windows.pop(address, (now, 0))
            if now - start > FAILED_LOGIN_WINDOW:
                start, count = now, 0
            self._windows[address] = (start, count + 1)
            if len(self._windows) > _MOST_ADDRESSES:
                self._windows.popitem(last=False)
        if count >= self._limit:
            message = "the hub does not accept this token, and too many have been tried from here"
            return Failure("too_many_failed_logins", message, hint="check the token")
        message = "the hub does not accept this token; it may have expired or been revoked"
        return Failure("unauthorized", message, hint="ask the hub's operator for a new one")


async def _hub(request: Request) -> Hub:
    hub: Hub = request.app.state.hub
    return hub


async def _token(
    bearer: Annotated[HTTPAuthorizationCredentials | None, Security(HTTPBearer(auto_error=False))],
    key: Annotated[str | None, Security(APIKeyHeader(name="x-api-key", auto_error=False))],
) -> str | None:
    return bearer.credentials if bearer else key


async def _request_key(
    request: Request, key: Annotated[str | None, Header(alias="Idempotency-Key")] = None
) -> str | None:
    return digest(f"{request.method} {request.scope['path']} {key}") if key else None


ThisHub = Annotated[Hub, Depends(_hub)]
GivenToken = Annotated[str | None, Depends(_token)]
RequestKey = Annotated[str | None, Depends(_request_key)]


def authenticate(request: Request, token: str | None, lease: str | None = None) -> Caller:
    if not token:
        hint = "send it as 'Authorization: Bearer TOKEN'"
        raise Failure("unauthorized", "the hub needs a token", hint=hint)
    with request.app.state.hub.database.reading() as db:
        if not (caller := accounts.caller_with_token(db, token)):
            raise request.app.state.failed_logins.refusal(request)
        request.state.user = caller.name
        if lease is None:
            return caller
        require_scopes(caller, "worker")
        return queue.under_lease(db, caller, lease)


def require_scopes(caller: Caller, *scopes: str) -> None:
    for scope in scopes:
        if scope not in caller.scopes:
            needed = ",".join(each for each in SCOPES if each in (*scopes, *caller.scopes))
            raise Failure(
                "forbidden",
                f"this token does not have the '{scope}' scope",
                hint=f"ask for one made with 'git teleport token create --scope {needed}'",
            )


def _with(*scopes: str) -> Any:
    def user(request: Request, token: GivenToken) -> Caller:
        caller = authenticate(request, token)
        if wire.LEASE_HEADER in request.headers:
            hint = "make this request without the lease"
            raise Failure("forbidden", "a lease reaches only its own job", hint=hint)
        require_scopes(caller, *scopes)
        return caller

    return Depends(user)


def _with_lease_or(*scopes: str) -> Any:
    def user_or_worker(
        request: Request,
        token: GivenToken,
        lease: Annotated[str | None, Header(alias=wire.LEASE_HEADER)] = None,
    ) -> Caller:
        caller = authenticate(request, token, lease)
        require_scopes(caller, *scopes)
        return caller

    return Depends(user_or_worker)


Anyone = Annotated[Caller, _with()]
Reader = Annotated[Caller, _with("read")]
Writer = Annotated[Caller, _with("write")]
Editor = Annotated[Caller, _with("read", "write")]  # for changes that answer with the record
Worker = Annotated[Caller, _with("worker")]
# These also admit a worker, to the job that it holds the lease of.
JobCaller = Annotated[Caller, _with_lease_or()]
JobReader = Annotated[Caller, _with_lease_or("read")]
JobWriter = Annotated[Caller, _with_lease_or("write")]
JobEditor = Annotated[Caller, _with_lease_or("read", "write")]
