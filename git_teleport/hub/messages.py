"""An agent's next message: for its own job while that runs, or else for a new one.

The hub owes delivery of those that it took. Whatever a job ends without having heard becomes one
next turn, whose id follows from the job's, so that it starts once whoever notices first.
"""

import contextlib
import hashlib
import json
import secrets
import time
from collections.abc import Mapping
from typing import Any

from sqlalchemy import Row
from starlette.concurrency import run_in_threadpool

from git_teleport.agents.base import check_prompt
from git_teleport.errors import Failure, NotFound
from git_teleport.hub import catalog, events, following, replays, sequels
from git_teleport.hub.accounts import Caller
from git_teleport.hub.state import Hub, digest
from git_teleport.model.events import Output, Say, bytes_of, dump_event, parse_event
from git_teleport.model.session import session_id_from
from git_teleport.model.status import UNFINISHED, Status
from git_teleport.runner.steering import check_recordable, is_acknowledged, not_an_agent
from git_teleport.stores.hub import wire

_OURS = "hub"  # starts a message's id; any other is its sender's to deliver


async def say(
    hub: Hub, caller: Caller, prefix: str, given: wire.NextMessage, request: str | None
) -> Row[Any]:
    """The job that has it, as far as that is known within the wait."""
    label = digest(request)[:12] if request else secrets.token_hex(6)
    message, variables = (
        Say(given.text, given.interrupt, _OURS + label),
        given.environment_variables,
    )
    row, cursor = await run_in_threadpool(_leave, hub, caller, prefix, message, request)
    if cursor is None:
        key = request and digest(f"{request} turn")
        return await run_in_threadpool(
            sequels.next_turn, hub, caller, row, given.text, variables, key
        )
    deadline = time.monotonic() + wire.LONGEST_WAIT
    while True:
        row, is_heard = await run_in_threadpool(_look, hub, row.pk, message, cursor)
        # An agent that has yet to start finds the message when it does.
        is_pending = time.monotonic() >= deadline or hub.bell.is_closing
        if is_heard or row.status == Status.QUEUED or (row.status in UNFINISHED and is_pending):
            return row
        if row.status == Status.CANCELLED:
            told = f"job {row.id} was cancelled before its agent had the message"
            raise Failure("job_finished", told, hint="send it again to start another turn")
        if row.status not in UNFINISHED:
            return await run_in_threadpool(_pass_on, hub, caller, row, variables)
        wait = deadline - time.monotonic()
        await following.next_page(hub, row.pk, row.status, row.event_count, wait, 1)


def settle(hub: Hub, caller: Caller, row: Row[Any]) -> None:
    """Of a job that has just ended. What cannot be passed on is left for its page to show."""
    if row.status != Status.CANCELLED and unheard(hub, row):
        with contextlib.suppress(Failure):
            _pass_on(hub, caller._replace(job_pk=None), row, {})


def unheard(hub: Hub, row: Row[Any]) -> str:
    """All that the job's log has not acknowledged, as one message."""
    job = catalog.record_of(row)
    if not (job.is_for_workers and not job.session_context.command):
        return ""
    return "\n\n".join(
        said.text
        for cursor, body in events.containing(hub, row.pk, f'"id":"{_OURS}')
        if isinstance(said := parse_event(json.loads(body)), Say)
        and not _is_heard(hub, row.pk, said, cursor)
    )


def successor(hub: Hub, caller: Caller, row: Row[Any]) -> str | None:
    """The job that was given what is `unheard`."""
    with contextlib.suppress(NotFound):
        return str(catalog.look_up(hub, caller, _successor_id(row)).id)
    return None


def _pass_on(hub: Hub, caller: Caller, row: Row[Any], variables: Mapping[str, str]) -> Row[Any]:
    prompt = unheard(hub, row)
    return sequels.next_turn(hub, caller, row, prompt, variables, None, _successor_id(row))


def _successor_id(row: Row[Any]) -> str:
    return session_id_from(hashlib.sha256(f"after {row.id}".encode()).digest())


def _leave(
    hub: Hub, caller: Caller, prefix: str, message: Say, request: str | None
) -> tuple[Row[Any], int | None]:
    """The job, and the message's place among its events unless it had ended."""
    check_prompt(message.text)
    check_recordable(message.text)
    with hub.database.writing(caller.user_pk) as db:
        job = catalog.record_of(row := catalog.find_own(db, caller, prefix))
        sequels.require_workers(job, f"git teleport say {job.id} MESSAGE")
        if job.session_context.command:
            raise not_an_agent(job.id)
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
    return row, _is_heard(hub, session_pk, message, cursor)


def _is_heard(hub: Hub, session_pk: int, message: Say, cursor: int) -> bool:
    said = map(parse_event, events.each_after(hub, session_pk, cursor))
    return is_acknowledged(message, (bytes_of(e.text) for e in said if isinstance(e, Output)))
