"""The web application: routes, and what surrounds every request."""

import errno
import logging
import re
import secrets
import time
from http import HTTPMethod

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from git_teleport import __version__
from git_teleport.errors import Failure, NotFound
from git_teleport.hub import rejections
from git_teleport.hub.api import access, files, health, schedules, session_ids, sessions, workers
from git_teleport.hub.api.bodies import reply
from git_teleport.hub.metrics import Metrics
from git_teleport.hub.pages import routes as pages
from git_teleport.hub.pages.session import routes as session_page
from git_teleport.hub.state import Hub
from git_teleport.stores.hub import wire

_log = logging.getLogger(__name__)
_POLICY = (
    b"default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    b"img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_HEADERS = [
    (b"content-security-policy", _POLICY),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
    (b"cache-control", b"no-store"),
]
_ERROR_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
}


def create_app(hub: Hub, public_url: str | None = None) -> FastAPI:
    app = FastAPI(
        title="git-teleport hub",
        version=__version__,
        docs_url=None,  # these two pages would load scripts from elsewhere
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.hub = hub
    app.state.public_url = public_url
    app.state.metrics = Metrics(hub)
    app.state.failed_logins = access.FailedLogins(hub.limits.failed_logins)
    for module in (files, sessions, session_ids, schedules, workers, health, pages, session_page):
        app.include_router(module.router)
    for kind in (HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _error_response)
    app.add_middleware(_Surroundings, metrics=app.state.metrics)
    return app


class _Surroundings:
    """Names, counts and logs each request, and turns what it raises into an answer."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, started, status = Request(scope), time.monotonic(), 0
        request.state.id = f"req_{secrets.token_hex(8)}"

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                named = (b"request-id", request.state.id.encode())
                message["headers"] = [*message["headers"], *_HEADERS, named]
            await send(message)

        try:
            with self._metrics.open_requests.track_inprogress():
                await self._app(scope, receive, send_with_headers)
        except Exception as error:
            response = _error_response(request, error)
            if not status:  # otherwise the connection is cut, which is all that can still be said
                await response(scope, receive, send_with_headers)
        finally:
            self._record(request, status, time.monotonic() - started)

    def _record(self, request: Request, status: int, seconds: float) -> None:
        method = request.method if request.method in HTTPMethod.__members__ else "other"
        route = getattr(request.scope.get("route"), "path", "other")
        self._metrics.requests.labels(method, route, status).inc()
        self._metrics.seconds.labels(method, route).observe(seconds)
        fields = {
            "request_id": request.state.id,
            "method": method,
            "path": re.sub(r"gtp_[\w-]+", "gtp_...", request.scope["path"])[:200],
            "status": status,
            "ms": round(seconds * 1000, 1),
            "user": getattr(request.state, "user", None),
            "client": request.client and request.client.host,
            "error": getattr(request.state, "error", None),
        }
        _log.log(
            logging.ERROR if status >= 500 else logging.INFO, "request", extra={"fields": fields}
        )


def _error_response(request: Request, error: Exception) -> Response:
    failure = _as_failure(request, error)
    status = rejections.STATUSES.get(failure.code, 400)
    request.state.error = failure.code
    headers = dict(getattr(error, "headers", None) or {})
    if status < 500 and status != 408:
        headers["x-should-retry"] = "false"
    if status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    if status == 429:
        headers["Retry-After"] = str(access.FAILED_LOGIN_WINDOW)
    if pages.is_page(request):
        return pages.error_page(request, failure, status)
    kind = _ERROR_TYPES.get(status, "invalid_request_error" if status < 500 else "api_error")
    problem = wire.Problem(failure.message, kind, failure.code, failure.hint, (*failure.details,))
    return reply(wire.ErrorReply(problem, request.state.id), status, headers)


def _as_failure(request: Request, error: Exception) -> Failure:
    match error:
        case Failure():
            return error
        case RequestValidationError():
            first = error.errors()[0]
            return rejections.bad_request(f"'{first['loc'][1]}': {first['msg'].lower()}")
        case HTTPException(status_code=404):
            return NotFound("the hub has nothing at this address", hint="check the URL")
        case HTTPException(status_code=405):
            hint = "see the hub's /openapi.json"
            return Failure("method_not_allowed", "this address takes other methods", hint=hint)
        case HTTPException():
            return rejections.bad_request(error.detail)
        case ClientDisconnect():
            return Failure("request_timeout", "the request's body stopped", hint="send it again")
        case OSError(errno=errno.ENOSPC | errno.EDQUOT):
            return rejections.disk_full()
    _log.error("bug", exc_info=error, extra={"fields": {"request_id": request.state.id}})
    hint = f"this is a bug; its log has more under {request.state.id}"
    return Failure("internal", "the hub failed unexpectedly", hint=hint)
