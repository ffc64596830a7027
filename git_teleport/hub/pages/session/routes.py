"""A session's page, and the parts of it that are loaded later."""

import shlex
from collections.abc import Iterator
from typing import Any

from fastapi import APIRouter, Request, Response
from sqlalchemy import Row
from starlette.concurrency import run_in_threadpool

from git_teleport.agents import conversation
from git_teleport.errors import Failure
from git_teleport.hub import catalog, events, files, following
from git_teleport.hub.accounts import Caller
from git_teleport.hub.api.access import ThisHub
from git_teleport.hub.api.bodies import reply
from git_teleport.hub.api.sessions import Cursor, base_url
from git_teleport.hub.pages import render, views
from git_teleport.hub.pages.session import entries
from git_teleport.hub.pages.visitor import Visitor
from git_teleport.hub.state import Hub
from git_teleport.model.status import ENDINGS
from git_teleport.stores.hub import wire

router = APIRouter(include_in_schema=False)
_LONGEST_CONVERSATION = 2_000_000  # characters shown


@router.get("/sessions/{session_id}")
def session_page(hub: ThisHub, caller: Visitor, request: Request, session_id: str) -> Response:
    row = catalog.look_up(hub, caller, session_id)
    item, page = views.summary(row), events.page(hub, row.pk, 0)
    verb = "pull" if item.session.kind == "job" else "resume"
    with hub.database.reading() as db:
        readers = catalog.shared_with(db, row.pk) if row.owner_pk == caller.user_pk else ()
    return render.page(
        request,
        "session/page.html",
        item=item,
        command=shlex.join(["git", "teleport", verb, "--store", base_url(request), row.id]),
        readers=readers,
        entries=entries.entries(page.bodies),
        cursor=page.cursor,
        turns=_turns(hub, caller, row) if "transcript" in item.session.metadata else None,
    )


@router.get("/sessions/{session_id}/updates")
async def session_updates(
    hub: ThisHub, caller: Visitor, session_id: str, status: str = "", after: Cursor = 0
) -> Response:
    """A long poll, which unlike a stream gets through any proxy."""
    row = await run_in_threadpool(catalog.look_up, hub, caller, session_id)
    page = await following.next_page(
        hub, row.pk, status, after, wire.LONGEST_WAIT, events.PAGE_LENGTH
    )
    return await run_in_threadpool(_update, hub, row.pk, page)


def _update(hub: Hub, session_pk: int, page: events.Page) -> Response:
    with hub.database.reading() as db:
        item = views.summary(catalog.by_pk(db, session_pk))
    shown = entries.entries(page.bodies)
    return reply(
        {
            "entries": render.part("session/entries.html", entries=shown),
            "state": render.part("session/state.html", item=item),
            "cursor": page.cursor,
            "status": page.status,
            "ended": page.status in ENDINGS and not page.has_more,
        }
    )


def _turns(hub: Hub, caller: Caller, row: Row[Any]) -> Iterator[tuple[str, str]]:
    """Who said what. A conversation that cannot be read says why in its place."""
    room = _LONGEST_CONVERSATION
    try:
        if transcript := catalog.record_of(row).transcript:
            with hub.database.reading() as db:
                file = files.find(db, transcript.file_id, files.readable(caller))
            for turn in conversation.turns(files.content(hub, file)):
                room -= len(turn.text) + 100
                if room < 0:
                    yield "notice", "The rest is too long to show. It arrives with the session."
                    return
                yield turn.role, turn.text
    except Failure as failure:
        yield "notice", f"The conversation cannot be shown: {failure.message}."
