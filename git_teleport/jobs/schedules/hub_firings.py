"""Bringing the jobs that a hub has fired to this machine's inbox, each once."""

import contextlib
import hashlib
from collections.abc import Iterator, Sequence

from git_teleport import disk, shapes
from git_teleport.background import Background, Promised
from git_teleport.errors import Failure, NotFound
from git_teleport.jobs.schedules import local
from git_teleport.model.schedule import Schedule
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


@contextlib.contextmanager
def collecting(here: Surroundings, warn: Warn) -> Iterator[None]:
    """The hub is asked while the block runs, and its answer is acted on afterwards."""
    asked = _ask(here)
    yield
    _collect(asked, here, warn, of_any_repository=False)


def collect_all(store_option: str | None, warn: Warn) -> None:
    """Of every repository. A hub that is away must not hide the results that are here."""
    checkout = checkout_if_any()
    config = checkout.config if checkout else Config.read()
    try:
        here = Surroundings(checkout, config, open_store(store_option, impatient(config)))
    except Failure as failure:
        warn(f"{_INCOMPLETE}: {failure.message}")
    else:
        _collect(_ask(here), here, warn, of_any_repository=True)


def _ask(here: Surroundings) -> Promised[list[Schedule]] | None:
    if not isinstance(here.store, HubStore):  # one that encrypts has no jobs for workers
        return None
    return Background(1).start(HubSchedules(here.store.hub).all)


def _collect(
    asked: Promised[list[Schedule]] | None,
    here: Surroundings,
    warn: Warn,
    *,
    of_any_repository: bool,
) -> None:
    try:
        if asked and (schedules := asked.result()):
            hear_of(schedules, here, of_any_repository=of_any_repository)
    except (Failure, OSError) as error:
        warn(f"{_INCOMPLETE}: {Failure.of(error).message}")


def hear_of(schedules: Sequence[Schedule], here: Surroundings, *, of_any_repository: bool) -> None:
    report_merges(here, schedules)
    with _heard(here.store.location) as heard:
        for schedule in schedules:
            firings = [each.job_ids for each in schedule.history if each.job_ids]
            every = [job_id for each in firings for job_id in each]
            old = [job_id for each in firings[_AT_FIRST_SIGHT:] for job_id in each]
            known = heard.setdefault(schedule.name, old)
            if not (new := [job_id for job_id in every if job_id not in known]):
                continue
            is_ours = _is_of(schedule, here)
            if is_ours or of_any_repository or not here.checkout:
                _adopt(new[::-1], here if is_ours else here._replace(checkout=None))
                heard[schedule.name] = every


def _is_of(schedule: Schedule, here: Surroundings) -> bool:
    from git_teleport.jobs.schedules.fired_jobs import keys_of_repository

    keys = keys_to_search(here.checkout) if here.checkout and schedule.jobs else ()
    return bool(keys and set(keys).intersection(keys_of_repository(schedule)))


def _adopt(job_ids: Sequence[str], here: Surroundings) -> None:
    from git_teleport.jobs.adopt import adopt
    from git_teleport.jobs.follow import catch_up
    from git_teleport.jobs.state import known_job

    jobs = []
    for job_id in job_ids:
        with contextlib.suppress(NotFound):  # it has been deleted
            if not known_job(job_id):
                jobs.append(adopt(here, here.store.session(job_id), is_news=True))
    catch_up(job for job in jobs if job.spec().session.result)


@contextlib.contextmanager
def _heard(hub: str) -> Iterator[dict[str, list[str]]]:
    """For each schedule, the jobs that are no news."""
    path = local.folder() / "heard" / hashlib.sha256(hub.encode()).hexdigest()[:16]
    with disk.locked(path.with_suffix(".lock")):
        before: dict[str, list[str]] = {}
        with contextlib.suppress(FileNotFoundError, ValueError):
            before = shapes.loads(dict[str, list[str]], path.read_bytes())
        yield (after := dict(before))
        if after != before:
            disk.write_file(path, shapes.dumps(after), durable=False)
