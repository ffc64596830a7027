"""What a page can do to a session. Each calls what the API does, and then redirects."""

from typing import Any

from fastapi import APIRouter, Request, Response
from sqlalchemy import Row
from starlette.concurrency import run_in_threadpool

from git_teleport.errors import Failure, NotFound
from git_teleport.hub import catalog, deletion, messages, queue, replays, sequels
from git_teleport.hub.accounts import Caller
from git_teleport.hub.api.access import ThisHub, require_scopes
from git_teleport.hub.pages import render, views
from git_teleport.hub.pages.forms import FilledForm, Form
from git_teleport.hub.pages.visitor import Visitor
from git_teleport.hub.rejections import STATUSES
from git_teleport.hub.state import Hub
from git_teleport.model.status import UNFINISHED
from git_teleport.stores.hub import wire

router = APIRouter(prefix="/sessions/{session_id}", include_in_schema=False)


@router.post("/cancel")
def cancel(hub: ThisHub, form: Form, request: Request, session_id: str) -> Response:
    row = queue.cancel(hub, form.caller, session_id)
    done = "stopping" if row.status in UNFINISHED else None
    is_from_queue = "from_queue" in form.fields
    return render.redirect(request, "/workers" if is_from_queue else _page_of(row), done=done)


@router.get("/rerun")
def rerun_page(hub: ThisHub, caller: Visitor, request: Request, session_id: str) -> Response:
    return _question(request, "rerun", _own(hub, caller, session_id))


@router.post("/rerun")
def rerun(hub: ThisHub, form: Form, request: Request, session_id: str) -> Response:
    row = _own(hub, form.caller, session_id)
    try:
        again = sequels.rerun(hub, form.caller, row.id, _variables(form, row), form.key)
    except Failure as failure:
        if failure.code != "variables_needed":
            raise
        return _question(request, "rerun", row, failure)
    return render.redirect(request, _page_of(again))


@router.get("/message")
def message_page(hub: ThisHub, caller: Visitor, request: Request, session_id: str) -> Response:
    return _question(request, "message", _own(hub, caller, session_id), text="")


@router.post("/message")
async def say(hub: ThisHub, form: Form, request: Request, session_id: str) -> Response:
    row, text = await run_in_threadpool(_own, hub, form.caller, session_id), form.fields.get("text")
    message = wire.NextMessage(text or "", "interrupt" in form.fields, _variables(form, row))
    try:
        job = await messages.say(hub, form.caller, row.id, message, form.key)
    except Failure as failure:  # what was typed is kept
        row = await run_in_threadpool(_own, hub, form.caller, row.id)
        return _question(request, "message", row, failure, text=text)
    return render.redirect(request, f"{_page_of(job)}#end")


@router.get("/share")
def share_page(hub: ThisHub, caller: Visitor, request: Request, session_id: str) -> Response:
    return _readers(hub, request, _own(hub, caller, session_id))


@router.post("/share")
def share(hub: ThisHub, form: Form, request: Request, session_id: str) -> Response:
    row, revoked = _own(hub, form.caller, session_id), form.fields.get("revoke")
    name = revoked or form.fields.get("user", "").strip()
    try:
        catalog.set_shared(hub, form.caller, row.id, name, shared=not revoked)
    except NotFound as failure:
        return _readers(hub, request, row, failure)
    return render.redirect(request, f"{_page_of(row)}/share")


@router.get("/delete")
def delete_page(hub: ThisHub, caller: Visitor, request: Request, session_id: str) -> Response:
    row = _own(hub, caller, session_id)
    with hub.database.reading() as db:
        risk, readers = deletion.risk_of(db, row), catalog.shared_with(db, row.pk)
    return _question(request, "delete", row, risk=risk, readers=readers)


@router.post("/delete")
def delete(hub: ThisHub, form: Form, request: Request, session_id: str) -> Response:
    """Only at the risk that the visitor was told of."""
    with hub.database.snapshot() as db:
        if replays.recall(db, form.caller.user_pk, form.key) is not None:
            return render.redirect(request, "/", done="deleted")
        risk = deletion.risk_of(db, row := catalog.find_own(db, form.caller, session_id))
    if risk != form.fields.get("risk"):
        return render.redirect(request, f"{_page_of(row)}/delete", done="changed")
    deletion.remove(hub, form.caller, row, risk, form.key)
    return render.redirect(request, "/", done="deleted")


def _own(hub: Hub, caller: Caller, session_id: str) -> Row[Any]:
    require_scopes(caller, "write")
    return catalog.look_up_own(hub, caller, session_id)


def _page_of(row: Row[Any]) -> str:
    return f"/sessions/{row.id}"


def _variables(form: FilledForm, row: Row[Any]) -> dict[str, str]:
    """A field that was left empty gives no value. They are numbered, as a name may be any text."""
    names = enumerate(catalog.record_of(row).session_context.write_only_names)
    return {name: value for n, name in names if (value := form.fields.get(f"variable-{n}"))}


def _readers(hub: Hub, request: Request, row: Row[Any], failure: Failure | None = None) -> Response:
    with hub.database.reading() as db:
        return _question(request, "share", row, failure, readers=catalog.shared_with(db, row.pk))


def _question(
    request: Request, action: str, row: Row[Any], failure: Failure | None = None, **values: object
) -> Response:
    status = STATUSES.get(failure.code, 400) if failure else 200
    template, item = f"actions/{action}.html", views.summary(row)
    return render.page(request, template, status, item=item, failure=failure, **values)
