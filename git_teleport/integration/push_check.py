"""Running teleport.prePush.command as a job. Only its verdict counts, so it has no branch."""

import contextlib
from collections.abc import Iterator

from git_teleport.environments import choose
from git_teleport.environments.kinds import open_environment
from git_teleport.errors import Failure
from git_teleport.jobs.job import Job
from git_teleport.jobs.launch import Launcher
from git_teleport.jobs.options import RunOptions
from git_teleport.model.status import Status
from git_teleport.progress import Warn, silent
from git_teleport.repo.config import Config
from git_teleport.stores.choose import chosen_location, default_location


@contextlib.contextmanager
def checking(script: str, name: str, commit: str, ref: str, warn: Warn) -> Iterator[Job]:
    """Yield the running job. Leaving before it has ended cancels it."""
    config = Config.read()
    environment = open_environment(choose.named(name, config, chosen_location(None, config)))
    # Unless a worker needs it there, a push waits for no shared store, and needs no key.
    store = None if environment.abilities.queues_in_store else default_location()
    message = f"Check before pushing {ref}"
    options = RunOptions(
        ("sh", "-c", script), name, message=message, revision=commit, no_branch=True
    )
    with contextlib.ExitStack() as watching:
        launched = Launcher(silent, warn, watching).run(options, store, encrypt=False)
        [job] = launched.jobs
        try:
            yield Job(job, contextlib.nullcontext, warn)
        finally:
            if not job.has_ended:
                job.cancel()
            job.mark_read()
            if job.status == Status.COMPLETED:  # a failed one stays, to be looked at
                with contextlib.suppress(Failure):
                    launched.batch.store.delete_session(job.id)
                job.delete()
