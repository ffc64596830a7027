"""The page of a user's schedules."""

from fastapi import APIRouter, Request, Response

from git_teleport.hub.api.access import ThisHub
from git_teleport.hub.pages import render
from git_teleport.hub.pages.forms import Form
from git_teleport.hub.pages.visitor import Visitor
from git_teleport.hub.schedules import operations

router = APIRouter(prefix="/schedules", include_in_schema=False)
_LATEST = 5  # firings


@router.get("")
def schedules_page(hub: ThisHub, caller: Visitor, request: Request) -> Response:
    found = operations.schedules_of(hub, caller)
    shown = [each._replace(history=each.history[:_LATEST]) for each in found]
    kept = operations.kept_jobs(hub, caller, (f for each in shown for f in each.history))
    return render.page(request, "schedules.html", schedules=shown, kept=kept)


@router.post("/{name}/pause")
def pause(hub: ThisHub, form: Form, request: Request, name: str) -> Response:
    operations.pause(hub, form.caller, name)
    return render.redirect(request, "/schedules")


@router.post("/{name}/resume")
def resume(hub: ThisHub, form: Form, request: Request, name: str) -> Response:
    operations.resume(hub, form.caller, name)
    return render.redirect(request, "/schedules")


@router.post("/{name}/run")
def run_now(hub: ThisHub, form: Form, request: Request, name: str) -> Response:
    match operations.run_now(hub, form.caller, name, form.key).history:
        case [firing, *_] if len(firing.job_ids) == 1:
            return render.redirect(request, f"/sessions/{firing.job_ids[0]}")
    return render.redirect(request, "/schedules")
