"""Turning templates into pages, and into the parts that scripts place in them."""

import time
from collections.abc import Mapping
from datetime import datetime

import jinja2
from fastapi import Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from starlette.datastructures import URL, QueryParams

from git_teleport import units
from git_teleport.hub.api.sessions import base_url
from git_teleport.hub.pages import forms, views


def _query(values: Mapping[str, str | None]) -> str:
    return str(QueryParams({name: value for name, value in values.items() if value}))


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
    "moment": datetime.fromisoformat,
    "query": _query,
}


def part(template: str, **values: object) -> str:
    return _templates.get_template(template).render(values)


def page(request: Request, template: str, status: int = 200, **values: object) -> Response:
    visitor = getattr(request.state, "visitor", None)
    values |= {
        "root": root(request),
        "hub_url": base_url(request),
        "path": request.scope["path"],
        "done": request.query_params.get("done"),
        "user": visitor and visitor.name,
        "can_write": visitor and "write" in visitor.scopes,
        "stamp": forms.stamp(request),
    }
    return HTMLResponse(part(template, **values), status)


def redirect(request: Request, path: str, **query: str | None) -> Response:
    return RedirectResponse("?".join(filter(None, (root(request) + path, _query(query)))), 303)


def root(request: Request) -> str:
    """The path that a proxy serves the hub under."""
    return URL(request.app.state.public_url or "").path
