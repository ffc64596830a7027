"""Running teleport.prePush.command as a job. Only its verdict counts, so no branch is made."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from git_teleport.environments.base import require_ready
from git_teleport.environments.kinds import environment_at, place_named
from git_teleport.errors import Failure
from git_teleport.jobs.launch import Request, launch
from git_teleport.jobs.outcome import reservation as reserving
from git_teleport.jobs.state import Job
from git_teleport.repo.checkout import Checkout
from git_teleport.seed.capture.capture import capture_commit
from git_teleport.stores.choose import chosen_location, default_location, open_store
from git_teleport.stores.directory import DirectoryStore


@contextlib.contextmanager
def checking(checkout: Checkout, script: str, name: str, commit: str, ref: str) -> Iterator[Job]:
    """Yield the running job. Leaving before it has ended cancels it."""
    config = checkout.config
    place = place_named(name, config, chosen_location(None, config))
    request = Request(
        ("sh", "-c", script), message=f"Check before pushing {ref}", is_work_tree=False
    )
    # Unless a worker needs it there, a push waits for no shared store, and needs no key.
    store = (
        open_store(None, config)
        if place.type == "hub"
        else DirectoryStore(Path(default_location()))
    )
    with contextlib.ExitStack() as watching:
        with contextlib.closing(environment_at(place)) as environment:
            environment.begin(checkout)
            captured = capture_commit(checkout, commit)
            require_ready(place.name, environment.check())
            [job] = launch(captured, request, environment, store, watching).jobs
        try:
            yield job
        finally:
            if not job.has_ended:
                job.cancel()
            job.mark_read()
            reserving.release(job)
            if job.status == "completed":  # a failed one stays, to be looked at
                with contextlib.suppress(Failure):
                    store.delete_session(job.id)
                job.delete()
