"""Restore the seed, run the command, commit what changed, and write a thin result seed."""

import os
import signal
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import BinaryIO

from git_teleport import disk
from git_teleport.errors import Failure
from git_teleport.jobs.order import Order
from git_teleport.model.result import Result
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.git import unlocated_environment
from git_teleport.runner import process
from git_teleport.runner.changes import Gathering
from git_teleport.runner.folder import Folder
from git_teleport.runner.mirror import HOME_VARIABLE, Mirror
from git_teleport.runner.task import Task
from git_teleport.runner.warm_checkout import Started, Workplace, free_workplace
from git_teleport.seed.bundle import Bundle

# Ours, and no job's business.
PRIVATE_VARIABLES = ("GIT_TELEPORT_TOKEN", "GIT_TELEPORT_KEY", "GIT_TELEPORT_KEY_FILE")
Workplaces = Callable[[Order], AbstractContextManager[Workplace]]


def run(
    folder: Folder,
    variables: Mapping[str, str],
    lender: Checkout | None = None,
    workplaces: Workplaces = free_workplace,
) -> None:
    """Hold `folder.runner_lock`, in a process that does nothing else. SIGTERM cancels the job.

    `lender` has the history that the seed leaves out; by default, this host's mirror does.
    """
    signal.signal(signal.SIGTERM, lambda *_: folder.cancel())
    try:
        result = _run(folder, variables, lender, workplaces)
    except (Failure, OSError) as error:
        result = _failed(error)
    folder.finish(result)


def _run(
    folder: Folder, variables: Mapping[str, str], lender: Checkout | None, workplaces: Workplaces
) -> Result:
    order = folder.order()
    if folder.is_cancelled:
        return Result("cancelled", summary="cancelled before it started")
    with workplaces(order) as workplace, open(folder.output, "ab") as log:
        started = workplace.receive(folder.seed, lender or _mirror_for(folder, order))
        gathering = Gathering(started, order, workplace.rescue)
        ending = _execute(folder, order, started, variables, log)
        try:
            result = gathering.result(ending, folder.result_seed)
        except (Failure, OSError) as error:
            # The next job would wipe what may be the only copy.
            workplace.rescue.whole(workplace.top)
            failed = _failed(error)
            return failed._replace(
                summary=f"its changes could not be gathered: {failed.summary}",
                notes=(f"they are in {workplace.rescue.place}",),
            )
        workplace.vacate(started.checkout)
    for spent in (folder.seed, folder.conversation, folder.history):
        disk.remove(spent)
    return result


def _mirror_for(folder: Folder, order: Order) -> Checkout | None:
    mirror = Mirror(order.repository)
    for seed in sorted(folder.history.glob("*")):
        mirror.take(seed)
    with open(folder.seed, "rb") as file:
        needed = Bundle(disk.read_chunks(file)).header.prerequisites
    if not needed:
        return None
    if not (lender := mirror.checkout()) or len(lender.lookup(needed)) < len(needed):
        mirror.take(folder.seed)  # which fetches them, if the seed says from where
        return mirror.checkout()
    return lender


def _execute(
    folder: Folder, order: Order, started: Started, variables: Mapping[str, str], log: BinaryIO
) -> Result:
    directory = (started.checkout.top / order.directory).resolve()
    if not directory.is_relative_to(started.checkout.top):
        raise Failure("bad_path", f"'{order.directory}' is outside the checkout")
    directory.mkdir(parents=True, exist_ok=True)
    task = Task(order, variables, log)
    if order.agent:
        from git_teleport.runner.agent_turn import AgentTurn

        left = [os.fsdecode(each.path) for each in started.sent.left_behind]
        task = AgentTurn(order, order.agent, variables, log, folder, directory, left)
    deadline = time.monotonic() + (order.timeout or float("inf"))

    def should_stop() -> str | None:
        if folder.is_cancelled:
            return "cancelled"
        return "timed_out" if time.monotonic() > deadline else None

    environment = _environment(order, started, directory) | dict(variables)
    try:
        code, stopped_as = process.supervise(
            task.command, directory, environment, task.write, should_stop
        )
    except OSError as error:
        if error.filename != task.command[0]:
            return task.conclude(_failed(error))
        task.write(os.fsencode(f"cannot run '{task.command[0]}': {error.strerror}\n"))
        code, stopped_as = 127 if isinstance(error, FileNotFoundError) else 126, None
    summary = f"timed out after {order.timeout:g} s" if stopped_as == "timed_out" else ""
    return task.conclude(Result(stopped_as or ("failed" if code else "completed"), code, summary))


def _environment(order: Order, started: Started, directory: Path) -> dict[str, str]:
    told = {
        "GIT_TELEPORT_SESSION": order.id,
        "GIT_TELEPORT_BRANCH": order.branch,
        "GIT_TELEPORT_BASE": started.sent.snapshot.head,
        "GIT_TELEPORT_MODEL": order.model,
        "GIT_TELEPORT_PR": order.pull_request,
        "PWD": str(directory),
    }
    hidden = {*told, *PRIVATE_VARIABLES, HOME_VARIABLE}
    inherited = {k: v for k, v in unlocated_environment().items() if k not in hidden}
    given = {name: value for name, value in told.items() if value}
    return {"PYTHONUNBUFFERED": "1"} | inherited | given | order.settings


def _failed(error: Failure | OSError) -> Result:
    return Result.of_failure(Failure.of(error))
