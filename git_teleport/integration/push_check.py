"""Running the pre-push checks as jobs. Only their verdict counts, so they have no branch."""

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


def configured_checks(config: Config) -> dict[str, RunOptions]:
    """By the key that asks for each."""
    env, checks = config.get("teleport.prePush.env") or "local", {}
    if name := config.get(key := "teleport.prePush.job"):
        checks[key] = RunOptions(env=env, job=name)
    if script := config.get(key := "teleport.prePush.command"):
        checks[key] = RunOptions(("sh", "-c", script), env)
    return checks


@contextlib.contextmanager
def checking(check: RunOptions, commit: str, ref: str, warn: Warn) -> Iterator[list[Job]]:
    """Yield the running jobs, of which a matrix has several. Leaving early cancels them."""
    config = Config.read()
    environment = open_environment(choose.named(check.env, config, chosen_location(None, config)))
    # Unless a worker needs it there, a push waits for no shared store, and needs no key.
    store = None if environment.abilities.queues_in_store else default_location()
    options = check._replace(message=f"Check before pushing {ref}", revision=commit, no_branch=True)
    with contextlib.ExitStack() as watching:
        launched = Launcher(silent, warn, watching).run(options, store, encrypt=False)
        try:
            yield [Job(job, contextlib.nullcontext, warn) for job in launched.jobs]
        finally:
            for job in launched.jobs:
                if not job.has_ended:
                    job.cancel()
                job.mark_read()
                if job.status == Status.COMPLETED:  # a failed one stays, to be looked at
                    with contextlib.suppress(Failure):
                        launched.batch.store.delete_session(job.id)
                    job.delete()
