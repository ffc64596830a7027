"""/v1/schedules"""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from git_teleport.hub import sessions
from git_teleport.hub.api.access import Editor, Reader, RequestKey, ThisHub, Writer
from git_teleport.hub.api.bodies import Document, parsed, reply
from git_teleport.hub.api.openapi import gives, schema_of, takes
from git_teleport.hub.schedules import operations
from git_teleport.model.schedule import SCHEDULE_NAME, Schedule
from git_teleport.shapes import Json
from git_teleport.stores.hub import wire

router = APIRouter(prefix="/v1/schedules", tags=["schedules"])


def _request_schema(*names: str) -> Json:
    known = schema_of(Schedule)
    fields = {name: known["properties"][name] for name in (*names, "timezone", "line")}
    context = fields["jobs"]["items"]["properties"]["session_context"]
    context["properties"] |= schema_of(sessions.Variables)["properties"]
    return known | {"title": "NewSchedule", "properties": fields, "required": list(names)}


@router.post("", **takes(_request_schema("name", "cron", "jobs"), gives=Schedule))
def create_schedule(hub: ThisHub, caller: Writer, key: RequestKey, body: Document) -> Response:
    """Each of `jobs` is as `POST /v1/sessions` takes it. Their input is their source, or `line`.

    It fires for as long as this token is good. `environment_variables` are never given back.
    """
    schedule = operations.create(hub, caller, parsed(Json, body), key)
    return reply(schedule)


@router.get("", **gives(wire.SchedulePage))
def list_schedules(
    hub: ThisHub,
    caller: Reader,
    limit: Annotated[int, Query(ge=1, le=operations.MOST_SCHEDULES)] = 20,
    page: Annotated[str | None, Query(pattern=f"^{SCHEDULE_NAME.pattern}$")] = None,
) -> Response:
    """The caller's own, by name."""
    found = operations.schedules_of(hub, caller, page or "", limit + 1)
    next_page = found[limit - 1].name if len(found) > limit else None
    return reply(wire.SchedulePage(tuple(found[:limit]), next_page))


@router.get("/{name}", **gives(Schedule))
def get_schedule(hub: ThisHub, caller: Reader, name: str) -> Response:
    return reply(operations.look_up(hub, caller, name))


@router.put("/{name}", **takes(_request_schema("cron", "jobs"), gives=Schedule))
def replace_schedule(hub: ThisHub, caller: Editor, name: str, body: Document) -> Response:
    """Create it, or replace all of it but its history. Variables must be given again."""
    return reply(operations.create(hub, caller, parsed(Json, body) | {"name": name}, replace=True))


@router.delete("/{name}", **gives(wire.Deleted))
def delete_schedule(hub: ThisHub, caller: Writer, name: str, key: RequestKey) -> Response:
    """Its jobs stay."""
    operations.remove(hub, caller, name, key)
    return reply(wire.Deleted(name, "schedule_deleted"))


@router.post("/{name}/pause", **gives(Schedule))
def pause_schedule(hub: ThisHub, caller: Editor, name: str) -> Response:
    return reply(operations.pause(hub, caller, name))


@router.post("/{name}/resume", **gives(Schedule))
def resume_schedule(hub: ThisHub, caller: Editor, name: str) -> Response:
    """From its next time on, and for as long as this token is good."""
    return reply(operations.resume(hub, caller, name))


@router.post("/{name}/merged", **takes(schema_of(wire.MergedWork), gives=Schedule))
def note_merged(hub: ThisHub, caller: Editor, name: str, body: Document) -> Response:
    """The default branch has all that these sessions hold, so it no longer fires on them."""
    session_ids = parsed(wire.MergedWork, body).session_ids
    return reply(operations.note_merged(hub, caller, name, session_ids))


@router.post("/{name}/run", **gives(Schedule))
def run_schedule(hub: ThisHub, caller: Editor, name: str, key: RequestKey) -> Response:
    """Fire it now, even if it is paused. The first entry of `history` names the new jobs."""
    return reply(operations.run_now(hub, caller, name, key))
