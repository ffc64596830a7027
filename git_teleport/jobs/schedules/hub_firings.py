"""Bringing the jobs that a hub has fired to this machine's inbox, each once."""

import contextlib
import hashlib
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import NamedTuple, Self

from git_teleport import disk, shapes
from git_teleport.background import Background, Promised
from git_teleport.errors import Failure
from git_teleport.jobs.schedules import local
from git_teleport.model.schedule import Schedule
from git_teleport.model.session import timestamp
from git_teleport.progress import Warn
from git_teleport.repo.config import Config
from git_teleport.session.find import keys_to_search
from git_teleport.session.lines.scheduled import report_merges
from git_teleport.session.surroundings import Surroundings, checkout_if_any
from git_teleport.stores.choose import impatient, open_store
from git_teleport.stores.hub.schedules import HubSchedules
from git_teleport.stores.hub.store import HubStore

_INCOMPLETE = "the hub's schedules may have more results"
_AT_FIRST_SIGHT = 2  # firings: a new machine has no use for all that the others have heard
_Choice = Callable[[str], bool]  # among schedules, by name


class _Heard(NamedTuple):
    """How far this machine has followed a schedule. It outlives the schedule by one look."""

    created_at: str  # which tells it from another of that name
    keys: tuple[str, ...]  # of its repository
    job_ids: tuple[str, ...]  # all that its history had
    until: str  # when the newest of them was fired

    @classmethod
    def of(cls, schedule: Schedule, *, but_for: int = 0) -> Self:
        """Of its whole history, `but_for` the newest few firings."""
        firings = [each for each in schedule.history if each.job_ids][but_for:]
        job_ids = tuple(job_id for each in firings for job_id in each.job_ids)
        until = firings[0].at if firings else schedule.created_at or timestamp()
        return cls(schedule.created_at, schedule.repository_keys, job_ids, until)

    def covers(self, schedule: Schedule) -> bool:
        """Also if another look has got further meanwhile."""
        newest = next((each.job_ids for each in schedule.history if each.job_ids), ())
        return schedule.created_at == self.created_at and {*newest} <= {*self.job_ids}

    def start_of_news(self, schedule: Schedule | None) -> datetime:
        """Before `until`, if the hub's clock has been set back."""
        history = schedule.history if schedule else ()
        times = (each.at for each in history if not {*each.job_ids} <= {*self.job_ids})
        return min(map(datetime.fromisoformat, (self.until, *times)))


@contextlib.contextmanager
def collecting(here: Surroundings, warn: Warn) -> Iterator[None]:
    """The hub is asked while the block runs, and its answer is acted on afterwards."""
    asked = _ask(here)
    yield
    _collect(asked, here, warn, also=lambda _: False)


def collect_all(store_option: str | None, warn: Warn) -> None:
    """Of every repository. A hub that is away must not hide the results that are here."""
    checkout = checkout_if_any()
    config = checkout.config if checkout else Config.read()
    try:
        here = Surroundings(checkout, config, open_store(store_option, impatient(config)))
    except Failure as failure:
        warn(f"{_INCOMPLETE}: {failure.message}")
    else:
        _collect(_ask(here), here, warn, also=lambda _: True)


def _ask(here: Surroundings) -> Promised[list[Schedule]] | None:
    if not isinstance(here.store, HubStore):  # one that encrypts has no jobs for workers
        return None
    return Background(1).start(HubSchedules(here.store.hub).all)


def _collect(
    asked: Promised[list[Schedule]] | None, here: Surroundings, warn: Warn, also: _Choice
) -> None:
    try:
        if asked:
            hear_of(asked.result(), here, also)
    except (Failure, OSError) as error:
        warn(f"{_INCOMPLETE}: {Failure.of(error).message}")


def hear_of(schedules: Sequence[Schedule], here: Surroundings, also: _Choice) -> None:
    """Among all that the hub has: of this repository's, and `also` of some others."""
    hub = hashlib.sha256(here.store.location.encode()).hexdigest()[:16]
    if not ((path := local.folder() / "heard" / hub).exists() or schedules):
        return
    report_merges(here, schedules)
    present, failures = {each.name: each for each in schedules}, []
    with contextlib.ExitStack() as afterwards, _editing(path) as heard:
        for each in schedules:
            heard.setdefault(each.name, _Heard.of(each, but_for=_AT_FIRST_SIGHT))
        for name, before in list(heard.items()):
            schedule = present.get(name)  # or else it has been removed
            if schedule and before.covers(schedule):
                continue
            keys = {*before.keys, *(schedule.repository_keys if schedule else ())}
            if here.checkout and not also(name) and keys.isdisjoint(keys_to_search(here.checkout)):
                continue
            from git_teleport.jobs.schedules.hub_results import bring

            try:
                bring(name, before.start_of_news(schedule), before.job_ids, here, afterwards)
            except Failure as failure:  # which must not hide another schedule's results
                failures.append(failure)
                continue
            if schedule:
                heard[name] = _Heard.of(schedule)
            else:
                del heard[name]
    if failures:
        raise failures[0]


@contextlib.contextmanager
def _editing(path: Path) -> Iterator[dict[str, _Heard]]:
    with disk.locked(path.with_suffix(".lock")):
        before: dict[str, _Heard] = {}
        with contextlib.suppress(FileNotFoundError, ValueError):
            before = shapes.loads(dict[str, _Heard], path.read_bytes())
        yield (after := dict(before))
        if after != before:
            disk.write_file(path, shapes.dumps(after), durable=False)
