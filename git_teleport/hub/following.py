"""Waiting for a session's next events. Followers at the same place share each query."""

import functools
import time
from collections.abc import AsyncIterator

from starlette.concurrency import run_in_threadpool

from git_teleport.hub import events
from git_teleport.hub.state import Hub
from git_teleport.model.status import ENDINGS


async def pages(
    hub: Hub, session_pk: int, after: int, seconds: float, limit: int = events.PAGE_LENGTH
) -> AsyncIterator[events.Page]:
    """What there is now, then a page, often empty, whenever there may be more.

    It ends after `seconds`, with the session's job, or with this hub process.
    """
    deadline = time.monotonic() + seconds
    current = hub.bell.round(session_pk)
    # Not shared, since a query made earlier in this round may have missed another hub's write.
    page = await run_in_threadpool(events.page, hub, session_pk, after, limit)
    while True:
        yield page
        has_ended = page.status in ENDINGS and not page.has_more
        if has_ended or hub.bell.is_closing or time.monotonic() >= deadline:
            return
        if not page.has_more:
            await current.over.wait()
        current = hub.bell.round(session_pk)
        query = functools.partial(events.page, hub, session_pk, page.cursor, limit)
        page = await current.read((page.cursor, limit), query)


async def next_page(
    hub: Hub, session_pk: int, status: str, after: int, seconds: float, limit: int
) -> events.Page:
    """The first page with events or another status than `status`, or else an empty one."""
    async for page in pages(hub, session_pk, after, seconds, limit):
        if page.bodies or page.status != status:
            break
    return page
