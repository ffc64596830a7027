"""Telling a hub's schedules that their lines have been merged, which only a repository can see."""

import contextlib
from collections.abc import Sequence
from typing import TYPE_CHECKING

from git_teleport.errors import Failure
from git_teleport.session.lines.tips import last_sighting
from git_teleport.session.surroundings import Surroundings
from git_teleport.stores.choose import is_hub

if TYPE_CHECKING:
    from git_teleport.model.schedule import Schedule


def report_merges(here: Surroundings, schedules: "Sequence[Schedule] | None" = None) -> None:
    """As last seen. The hub is asked for its `schedules` only if anything has been merged."""
    checkout, _, store = here
    if not (checkout and is_hub(store.location)):
        return
    seen = last_sighting(checkout, store.location)
    merged = (
        [tip for tip in seen.tips if tip.id in seen.closed and not tip.is_empty] if seen else []
    )
    from git_teleport.stores.hub.schedules import HubSchedules
    from git_teleport.stores.hub.store import HubStore

    if not (merged and isinstance(store, HubStore)):  # it fires nothing on encrypted work
        return
    kept = HubSchedules(store.hub)
    with contextlib.suppress(Failure):  # the next look tries again
        for schedule in kept.all() if schedules is None else schedules:
            ids = {tip.id for tip in merged if tip.line == f"refs/heads/{schedule.line}"}
            if schedule.line is not None and ids.difference(schedule.merged):
                kept.note_merged(schedule.name, sorted(ids))
