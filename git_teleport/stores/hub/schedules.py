"""The schedules that a hub keeps for a user."""

from collections.abc import Mapping, Sequence
from typing import Literal

from git_teleport import shapes
from git_teleport.errors import Failure, NotFound
from git_teleport.model.schedule import Schedule, check_name
from git_teleport.stores.hub import wire
from git_teleport.stores.hub.connection import Connection

_PATH = "/v1/schedules"


class HubSchedules:
    def __init__(self, hub: Connection) -> None:
        self._hub, self.url = hub, hub.url

    def add(self, schedule: Schedule, variables: Mapping[str, str], *, replace: bool) -> Schedule:
        body = shapes.to_json(schedule)
        for job in body["jobs"]:
            job["session_context"]["environment_variables"] = dict(variables)
        request = ("PUT", _path_of(schedule.name)) if replace else ("POST", _PATH)
        try:
            return self._hub.call(Schedule, *request, body)
        except NotFound:
            message = f"{self.url} is too old to keep schedules"
            raise Failure("unsupported", message, hint="ask its operator to upgrade it") from None

    def all(self) -> list[Schedule]:
        found: list[Schedule] = []
        query: dict[str, object] = {"limit": 50}
        while True:
            try:
                page = self._hub.call(wire.SchedulePage, "GET", _PATH, params=query)
            except NotFound:  # it is too old to have any
                return []
            found += page.data
            if page.next_page in (None, query.get("page")):
                return found
            query["page"] = page.next_page

    def get(self, name: str) -> Schedule:
        return self._hub.call(Schedule, "GET", _path_of(name))

    def act(self, name: str, action: Literal["pause", "resume", "run"]) -> Schedule:
        return self._hub.call(Schedule, "POST", f"{_path_of(name)}/{action}")

    def note_merged(self, name: str, session_ids: Sequence[str]) -> Schedule:
        body = shapes.to_json(wire.MergedWork(tuple(session_ids)))
        return self._hub.call(Schedule, "POST", f"{_path_of(name)}/merged", body)

    def remove(self, name: str) -> None:
        self._hub.call(wire.Deleted, "DELETE", _path_of(name))


def _path_of(name: str) -> str:
    return f"{_PATH}/{check_name(name)}"
