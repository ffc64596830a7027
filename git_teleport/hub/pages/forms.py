"""What makes a POST the visitor's own doing, and makes it count once."""

import hmac
import secrets
from typing import Annotated, NamedTuple

from fastapi import Depends, Request
from starlette.datastructures import URL

from git_teleport.errors import Failure
from git_teleport.hub.accounts import Caller
from git_teleport.hub.api.access import require_scopes
from git_teleport.hub.api.bodies import limited
from git_teleport.hub.api.sessions import base_url
from git_teleport.hub.pages.visitor import COOKIE, Visitor
from git_teleport.hub.rejections import bad_request
from git_teleport.hub.state import digest
from git_teleport.units import MIB


class FilledForm(NamedTuple):
    caller: Caller
    fields: dict[str, str]
    key: str  # as the API's Idempotency-Key: the same for the same form, sent twice


def stamp(request: Request) -> str:
    """For a form's hidden field. Only the hub can make one for this login, and no two are alike."""
    return f"{_proof(request)}.{secrets.token_hex(8)}"


def refuse_other_sites(request: Request) -> None:
    """Browsers send Sec-Fetch-Site only to secure origins, and older ones never."""
    if site := request.headers.get("Sec-Fetch-Site"):
        is_own = site in ("none", "same-origin")
    else:
        hosts = (URL(base_url(request)).netloc, request.headers.get("Host"))
        origin = request.headers.get("Origin")
        is_own = origin is None or origin.partition("://")[2] in hosts
    if not is_own:
        raise Failure("forbidden", "another site sent this form", hint="use the hub's own page")


async def fields_of(request: Request, limit: int) -> dict[str, str]:
    body = limited(request, limit, bad_request("the form is too long"))
    async with body.form(max_files=0) as form:
        return {name: str(value).replace("\r\n", "\n") for name, value in form.items()}


async def _filled(request: Request, caller: Visitor) -> FilledForm:
    refuse_other_sites(request)
    require_scopes(caller, "write")
    fields = await fields_of(request, MIB)
    proof = fields.get("stamp", "").partition(".")[0]
    if not hmac.compare_digest(proof.encode(errors="replace"), _proof(request).encode()):
        message = "this form is from another site, or from an earlier login"
        raise Failure("forbidden", message, hint="load its page again")
    return FilledForm(caller, fields, digest(f"{request.scope['path']} {sorted(fields.items())}"))


def _proof(request: Request) -> str:
    return digest(f"form {request.cookies.get(COOKIE, '')}")


Form = Annotated[FilledForm, Depends(_filled)]
