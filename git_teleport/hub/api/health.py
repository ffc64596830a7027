"""How the hub is doing, and who it takes the caller for."""

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST
from sqlalchemy import select

from git_teleport import __version__
from git_teleport.hub.api.access import Anyone, GivenToken, ThisHub, authenticate
from git_teleport.hub.api.bodies import reply
from git_teleport.hub.api.openapi import content, documented, gives
from git_teleport.stores.hub import wire
from git_teleport.stores.hub.address import is_loopback

router = APIRouter(tags=["hub"])


@router.get("/v1/me", **gives(wire.Identity))
def identify(caller: Anyone) -> Response:
    return reply(wire.Identity(caller.name, caller.scopes, __version__))


@router.get("/healthz", **gives(dict[str, str]))
def check_health(hub: ThisHub) -> Response:
    """200 if the database and the blob store answer, else 503."""
    with hub.database.reading() as db:
        db.execute(select(1))
    hub.blobs.check()
    return reply({"status": "ok", "version": __version__})


@router.get("/metrics", response_class=Response, **documented(content(str, "text/plain")))
def read_metrics(request: Request, token: GivenToken) -> Response:
    """Totals for Prometheus. Only a request from another machine needs a token."""
    is_local = request.client and is_loopback(request.client.host)
    if not is_local or "X-Forwarded-For" in request.headers:
        authenticate(request, token)
    return Response(request.app.state.metrics.exposition(), media_type=CONTENT_TYPE_LATEST)
