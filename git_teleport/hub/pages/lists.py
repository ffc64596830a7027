"""The front page, searches, and the workers with their queues."""

from typing import Annotated, NamedTuple

from fastapi import APIRouter, Query, Request, Response

from git_teleport.hub import environments, listing, queue
from git_teleport.hub.accounts import Caller
from git_teleport.hub.api.access import ThisHub
from git_teleport.hub.listing import Criteria
from git_teleport.hub.pages import render, views
from git_teleport.hub.pages.views import ShownSession
from git_teleport.hub.pages.visitor import Visitor
from git_teleport.hub.state import Hub
from git_teleport.model.course import FILE_QUEUE
from git_teleport.model.search import Search
from git_teleport.model.sections import FileRequest, Sealed, name_of
from git_teleport.model.status import ENDINGS, UNFINISHED

router = APIRouter(include_in_schema=False)
PAGE_LENGTH = 50
_FEW = 5
_LONGEST_QUEUE = 200
_EVERYTHING = Criteria(hides_endings=True)
_FILTERS = {
    "all": _EVERYTHING,
    "open": Criteria(is_open=True),
    "unfinished": Criteria(search=Search(states=UNFINISHED)),
    "ended": Criteria(search=Search(states=ENDINGS)),
    "shared": Criteria(is_shared=True),
}


class Excerpt(NamedTuple):
    """The newest of a filter's sessions."""

    items: list[ShownSession]
    has_more: bool


@router.get("/")
def list_page(
    hub: ThisHub,
    caller: Visitor,
    request: Request,
    q: str = "",
    state: str | None = None,
    page: Annotated[str | None, Query(pattern=listing.CURSOR)] = None,
) -> Response:
    if not (q.strip() or state or page):
        return _front_page(hub, caller, request)
    wanted = _FILTERS.get(state := state or "all") or Criteria(search=Search(states=(state,)))
    wanted = wanted._replace(search=Search.checked(q, wanted.search.states))
    found = listing.page(hub, caller, wanted, page, PAGE_LENGTH)
    items = list(map(views.summary, found.rows))
    return render.page(request, "list.html", q=q, state=state, page=page, found=found, items=items)


@router.get("/workers")
def workers_page(hub: ThisHub, caller: Visitor, request: Request) -> Response:
    """A queue that holds jobs is shown even if no worker has ever served it."""
    known = environments.visible(hub, caller).data
    workers = {each.id: each for each in known if not FILE_QUEUE.fullmatch(each.name)}
    queues: dict[str, list[ShownSession]] = {name: [] for name in workers}
    jobs = queue.unfinished(hub, caller, _LONGEST_QUEUE + 1)
    for name, row in jobs[:_LONGEST_QUEUE]:
        if not FILE_QUEUE.fullmatch(name.partition("/")[2]):
            queues.setdefault(name.removeprefix(f"{caller.name}/"), []).append(views.summary(row))
    has_more = len(jobs) > _LONGEST_QUEUE
    return render.page(request, "workers.html", workers=workers, queues=queues, has_more=has_more)


def _front_page(hub: Hub, caller: Caller, request: Request) -> Response:
    def newest(name: str, limit: int) -> Excerpt:
        found = listing.page(hub, caller, _FILTERS[name], None, limit)
        items = map(views.summary, found.rows)
        shown = [each for each in items if name_of(FileRequest) not in each.session.metadata]
        return Excerpt(shown, bool(found.next_page))

    jobs, tips = newest("unfinished", PAGE_LENGTH), newest("open", 2 * PAGE_LENGTH)
    repositories: dict[str, list[ShownSession]] = {}
    for item in (*jobs.items, *tips.items):
        repositories.setdefault(item.repository, []).append(item)
    latest = newest("all", _FEW)
    return render.page(
        request,
        "front.html",
        repositories=repositories,
        jobs=jobs,
        tips=tips,
        ended=newest("ended", _FEW),
        shared=newest("shared", _FEW),
        is_empty=not (latest.items or latest.has_more),
        has_encrypted=any(name_of(Sealed) in each.session.metadata for each in latest.items),
    )
