"""All of a user's schedules: this machine's, and those of the hub that is their store."""

import contextlib
import functools
from collections.abc import Sequence
from datetime import UTC, datetime

from git_teleport.environments import choose
from git_teleport.errors import Failure, NotFound
from git_teleport.jobs.launch import Launcher
from git_teleport.jobs.options import RunOptions
from git_teleport.jobs.schedules import local, rules
from git_teleport.jobs.schedules.local import LocalSchedule
from git_teleport.jobs.state import JobState
from git_teleport.model.schedule import Schedule, check_name, name_taken, no_such_schedule
from git_teleport.progress import Progress, Warn
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.config import Config
from git_teleport.session import watched
from git_teleport.session.service import health
from git_teleport.session.surroundings import surroundings
from git_teleport.shapes import Json
from git_teleport.stores.choose import chosen_location, is_hub
from git_teleport.stores.hub.schedules import HubSchedules


class ListedSchedule(Schedule):
    """A schedule as the verbs give it, with what fires it."""

    hub: str | None = None
    directory: str | None = None  # of the checkout, if this machine fires it
    served: bool = True  # False while this machine's service is not running

    def _asdict(self) -> Json:
        names = ("environment", "variable_names", "hub", "directory", "served")
        return super()._asdict() | {name: getattr(self, name) for name in names}


class Agenda:
    """A name is looked for here first."""

    def __init__(self, store_option: str | None, progress: Progress, warn: Warn) -> None:
        self._store_option, self._warn = store_option, warn
        self._launcher = Launcher(progress, warn)

    def add(self, wanted: Schedule, options: RunOptions, *, replace: bool) -> ListedSchedule:
        from git_teleport.jobs.schedules.description import described

        name, checkout = check_name(wanted.name), Checkout.current()
        here = surroundings(self._store_option)
        place = choose.named(options.env, here.config, here.store.location)
        place = choose.with_assignments(place, options.settings)
        own, on_hub = local.find(name), self._on_hub(name)
        if (old := own.schedule if own else on_hub) and not replace:
            raise name_taken(name, old.repository_name)
        schedule = described(wanted, options, place, here.store, self._warn)
        if old and (dropped := [n for n in old.variable_names if n not in options.secrets]):
            self._warn(f"the new schedule does without the old one's {', '.join(dropped)}")
        if place.kind == "hub":
            if not options.dry_run:
                schedule = self._hub_for(name).add(schedule, options.secrets, replace=replace)
                self._hear_of_firings(name)
                if own:
                    local.remove(name)
            return self._of_hub(schedule)
        variables = watched.present_variables()
        if self._store_option:
            variables["GIT_TELEPORT_STORE"] = watched.anchored(self._store_option)
        entry = LocalSchedule(schedule, str(checkout.top), variables=variables)
        if not options.dry_run:
            entry = local.add(entry.in_checkout(checkout), options.secrets, replace=replace)
            if on_hub:
                self._hub_for(name).remove(name)
        return self._of_machine([entry])[0]

    def all(self) -> list[ListedSchedule]:
        found = self._of_machine(local.entries())
        try:
            found += map(self._of_hub, self._hub.all() if self._hub else ())
        except Failure as failure:
            if not found:
                raise
            self._warn(f"the hub's schedules are not listed: {failure.message}")
        return sorted(found, key=lambda each: each.name)

    def get(self, name: str) -> ListedSchedule:
        if entry := local.find(name):
            return self._of_machine([entry])[0]
        return self._of_hub(self._hub_for(name).get(name))

    def pause(self, name: str) -> ListedSchedule:
        if not local.find(name):
            return self._of_hub(self._hub_for(name).act(name, "pause"))
        with local.held(name) as entry:
            if not entry.schedule.paused:
                entry._replace(schedule=rules.paused(entry.schedule)).save()
        return self.get(name)

    def unpause(self, name: str) -> ListedSchedule:
        from git_teleport.jobs.schedules.local_steward import steward_of

        if not local.find(name):
            return self._of_hub(self._hub_for(name).act(name, "resume"))
        with steward_of(name, self._launcher, is_attended=True) as steward:
            steward.secrets()
            steward.save(rules.resumed(steward.entry.schedule, datetime.now(UTC)))
        return self.get(name)

    def run(self, name: str) -> tuple[str, ...]:
        """The ids of its new jobs."""
        from git_teleport.jobs.schedules.local_steward import steward_of

        if local.find(name):
            with steward_of(name, self._launcher, is_attended=True) as steward:
                schedule = rules.fire_now(steward.entry.schedule, steward, datetime.now(UTC))
        else:
            schedule = self._hub_for(name).act(name, "run")
            self._hear_of_firings(name)
        if note := schedule.history[0].note:
            self._warn(note)
        return schedule.history[0].job_ids

    def remove(self, name: str) -> None:
        if local.find(name):
            local.remove(name)
        else:
            self._hub_for(name).remove(name)

    @functools.cached_property
    def _hub(self) -> HubSchedules | None:
        from git_teleport.stores.hub.store import open_hub_store

        config = Config.read()
        location = chosen_location(self._store_option, config)
        return HubSchedules(open_hub_store(location, config).hub) if is_hub(location) else None

    def _hub_for(self, name: str) -> HubSchedules:
        if not self._hub:
            raise no_such_schedule(name)
        return self._hub

    def _on_hub(self, name: str) -> Schedule | None:
        with contextlib.suppress(NotFound):
            return self._hub_for(name).get(name)
        return None

    def _hear_of_firings(self, name: str) -> None:
        from git_teleport.jobs.schedules.hub_firings import hear_of

        with contextlib.suppress(Failure):  # the next `status` or `inbox` tries again
            here = surroundings(self._store_option)
            hear_of(self._hub_for(name).all(), here, also=lambda each: each == name)

    def _of_hub(self, schedule: Schedule) -> ListedSchedule:
        listed = ListedSchedule(*schedule)
        listed.hub = self._hub_for(schedule.name).url
        return listed

    def _of_machine(self, entries: list[LocalSchedule]) -> list[ListedSchedule]:
        found = [ListedSchedule(*rules.up_to_date(each.schedule, _statuses)) for each in entries]
        is_served = health.is_running()
        for listed, entry in zip(found, entries, strict=True):
            listed.directory, listed.served = entry.checkout, is_served
        if not is_served and any(not each.paused for each in found):
            self._warn(f"{local.UNSERVED}; {health.START_HINT}")
        return found


def _statuses(job_ids: Sequence[str]) -> list[str]:
    return [job.status for job in map(JobState, job_ids) if job.exists]
