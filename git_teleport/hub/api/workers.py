"""/v1/environments, and the claims and heartbeats of the workers that serve them."""

import time
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from starlette.concurrency import run_in_threadpool

from git_teleport.errors import Failure
from git_teleport.hub import environments, queue
from git_teleport.hub.api.access import (
    Anyone,
    JobCaller,
    RequestKey,
    ThisHub,
    Worker,
    require_scopes,
)
from git_teleport.hub.api.bodies import Document, parsed, reply
from git_teleport.hub.api.openapi import gives, takes
from git_teleport.hub.api.sessions import Wait
from git_teleport.hub.rejections import bad_request
from git_teleport.stores.hub import wire

router = APIRouter(prefix="/v1", tags=["workers"])


@router.get("/environments", **gives(wire.WorkersPage))
def list_environments(hub: ThisHub, caller: Anyone) -> Response:
    """The caller's own, and those of others that name the caller."""
    return reply(environments.visible(hub, caller))


@router.post("/environments", **takes(wire.Registration, gives=wire.Workers))
def register_environment(hub: ThisHub, caller: Worker, body: Document) -> Response:
    return reply(environments.register(hub, caller, parsed(wire.Registration, body)))


@router.delete("/environments/{name}", **gives(wire.Deleted))
def remove_environment(hub: ThisHub, caller: Anyone, name: str, key: RequestKey) -> Response:
    if "worker" not in caller.scopes:
        require_scopes(caller, "write")
    environments.remove(hub, caller, name, key)
    return reply(wire.Deleted(name, "environment_deleted"))


@router.post("/environments/{name}/claim", **takes(wire.ClaimRequest, gives=wire.ClaimReply))
async def claim_job(
    hub: ThisHub, caller: Worker, request: Request, name: str, body: Document
) -> Response:
    """Start the oldest queued job, waiting up to `wait` seconds for one.

    From then on, requests with the lease in `Teleport-Lease` act on that job.
    """
    claim = await run_in_threadpool(parsed, wire.ClaimRequest, body)
    if not 16 <= len(claim.lease) <= 128:
        raise bad_request("'lease' is not 16 to 128 random characters")
    users = environments.checked_users(claim.users)
    deadline = time.monotonic() + max(0, min(claim.wait, wire.LONGEST_WAIT))
    served = await run_in_threadpool(environments.attend, hub, caller, name)
    job = None
    while not await request.is_disconnected():  # a worker that has left must not take a job along
        current = hub.bell.round(served)
        job = await run_in_threadpool(queue.claim, hub, caller, served, claim.lease, users)
        if job or hub.bell.is_closing or time.monotonic() >= deadline:
            break
        await current.over.wait()
        await run_in_threadpool(environments.require_registered, hub, served)
    return reply(wire.ClaimReply(job))


@router.post("/sessions/{session_id}/heartbeat", **gives(wire.Heartbeat))
async def heartbeat(
    hub: ThisHub,
    caller: JobCaller,
    session_id: str,
    wait: Wait = 0,
    after: Annotated[int | None, Query(ge=0, le=1 << 53)] = None,
) -> Response:
    """Renew the lease, then wait up to `wait` seconds for the job to be cancelled.

    With `after`, also for `control_request` events past that cursor. Input up to it is erased.
    """
    if caller.job_pk is None:
        hint = f"send the claim's lease in {wire.LEASE_HEADER}"
        raise Failure("forbidden", "only a job's worker sends heartbeats", hint=hint)
    deadline = time.monotonic() + min(wait, wire.LONGEST_WAIT, hub.limits.lease / 2)
    job_pk, erased = await run_in_threadpool(queue.renew, hub, caller, session_id, after or 0)
    while True:
        current = hub.bell.round(job_pk)
        news = await run_in_threadpool(queue.news, hub, job_pk, after)
        is_due = hub.bell.is_closing or time.monotonic() >= deadline
        if news.cancel_requested or news.controls or is_due:
            if erased and not news.controls:  # at a pause, so that no key waits for it
                await run_in_threadpool(hub.database.scrub)
            return reply(news)
        after = None if after is None else news.cursor
        await current.over.wait()
