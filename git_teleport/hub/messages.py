"""An agent's next message: for its own job while that runs, or else for a new one."""

import secrets
import time
from typing import Any

from sqlalchemy import Row
from starlette.concurrency import run_in_threadpool

from git_teleport.agents.base import check_prompt
from git_teleport.errors import Failure
from git_teleport.hub import catalog, events, following, replays, sequels
from git_teleport.hub.accounts import Caller
from git_teleport.hub.state import Hub, digest
from git_teleport.model.events import Output, Say, bytes_of, dump_event, parse_event
from git_teleport.model.status import UNFINISHED, Status
from git_teleport.runner.steering import is_acknowledged
from git_teleport.seed.secrets import find_secrets
from git_teleport.stores.hub import wire


async def say(
    hub: Hub, caller: Caller, prefix: str, given: wire.NextMessage, request: str | None
) -> Row[Any]:
    """The job that has it. One that ends without having heard passes it on to a next turn."""
    message = Say(given.text, given.interrupt, request[:16] if request else secrets.token_hex(4))
    row, cursor = await run_in_threadpool(_leave, hub, caller, prefix, message, request)
    deadline = time.monotonic() + wire.LONGEST_WAIT
    while cursor is not None:
        row, is_heard = await run_in_threadpool(_look, hub, row.pk, message, cursor)
        # An agent that has yet to start finds the message when it does.
        is_pending = time.monotonic() >= deadline or hub.bell.is_closing
        if is_heard or row.status == Status.QUEUED or (row.status in UNFINISHED and is_pending):
            return row
        if row.status == Status.CANCELLED:
            told = f"job {row.id} was cancelled before its agent had the message"
            raise Failure("job_finished", told, hint="send it again to start another turn")
        if row.status not in UNFINISHED:
            break
        wait = deadline - time.monotonic()
        await following.next_page(hub, row.pk, row.status, row.event_count, wait, 1)
    variables, key = given.environment_variables, request and digest(f"{request} turn")
    return await run_in_threadpool(sequels.next_turn, hub, caller, row, given.text, variables, key)


def _leave(
    hub: Hub, caller: Caller, prefix: str, message: Say, request: str | None
) -> tuple[Row[Any], int | None]:
    """The job, and the message's place among its events unless it had ended."""
    check_prompt(message.text)
    if secret := next(find_secrets(message.text.encode()), None):
        told = f"the message would be recorded with {secret.kind}"
        raise Failure("secret_found", told, hint="leave that out")
    with hub.database.writing(caller.user_pk) as db:
        job = catalog.record_of(row := catalog.find_own(db, caller, prefix))
        sequels.require_workers(job, f"git teleport say {job.id} MESSAGE")
        if job.session_context.command:
            hint = "start one with 'git teleport run --agent NAME -p PROMPT'"
            raise Failure("bad_status", f"no agent ran in job {job.id}", hint=hint)
        if earlier := replays.recall(db, caller.user_pk, request):
            return row, int(earlier)
        if row.status not in UNFINISHED:
            return row, None
        cursor = events.add(hub, db, row, events.encoded([dump_event(message)]))
        replays.remember(db, caller.user_pk, request, str(cursor))
    hub.bell.ring(row.pk)
    return row, cursor


def _look(hub: Hub, session_pk: int, message: Say, cursor: int) -> tuple[Row[Any], bool]:
    """The record is read first, so that the log of one that has ended is whole."""
    with hub.database.reading() as db:
        row = catalog.by_pk(db, session_pk)
    said = map(parse_event, events.each_after(hub, session_pk, cursor))
    return row, is_acknowledged(message, (bytes_of(e.text) for e in said if isinstance(e, Output)))
