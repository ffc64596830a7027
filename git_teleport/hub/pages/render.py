"""Turning templates into pages, and into the parts that scripts place in them."""

import time

import jinja2
from fastapi import Request, Response
from fastapi.responses import HTMLResponse
from starlette.datastructures import URL

from git_teleport import units
from git_teleport.hub.pages import views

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
}


def part(template: str, **values: object) -> str:
    return _templates.get_template(template).render(values)


def page(request: Request, template: str, status: int = 200, **values: object) -> Response:
    values |= {"root": root(request), "user": getattr(request.state, "user", None)}
    return HTMLResponse(part(template, **values), status)


def root(request: Request) -> str:
    """The path that a proxy serves the hub under."""
    return URL(request.app.state.public_url or "").path
