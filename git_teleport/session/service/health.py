"""Whether the service is running, and what stops it. Light, since `status` asks."""

import contextlib
import fcntl
import os
import time
from collections.abc import Iterator
from typing import NamedTuple

from git_teleport import caller, disk
from git_teleport.errors import Failure, Refusal
from git_teleport.repo.checkout import Checkout
from git_teleport.session import watched
from git_teleport.session.service.problems import Hindrance, hindrances

START_HINT = "start it with 'git teleport watch --install', or run 'git teleport watch --all'"


class ServiceHealth(NamedTuple):
    running: bool
    watched: bool  # this repository
    follow: bool
    repositories: list[str]
    problems: list[Hindrance]


def service_health(checkout: Checkout | None) -> ServiceHealth | None:
    """None if no repository is watched."""
    try:
        entry = checkout and watched.entry_of(checkout)
        if checkout and entry:
            _update(entry, checkout)
        paths = [each.path for each in watched.entries()]
    except Failure as failure:
        path, said = str(watched.list_file()), (failure.code, failure.message, failure.hint)
        problem = Hindrance(path, path, "watch", *said, [], time.time())
        return ServiceHealth(is_running(), False, False, [], [problem])
    if not paths:
        return None
    problems = [each for each in hindrances() if each.repository in paths]
    follows = bool(entry and entry.terms.follow)
    return ServiceHealth(is_running(), bool(entry), follows, paths, problems)


def is_running() -> bool:
    try:
        with open(watched.folder() / "service.lock", "rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


@contextlib.contextmanager
def sole_service() -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for _ in range(10):  # `is_running` holds the lock for a moment
            with contextlib.suppress(BlockingIOError):
                stack.enter_context(disk.locked(watched.folder() / "service.lock", wait=False))
                break
            time.sleep(0.05)
        else:
            hint = "see 'git teleport status'"
            raise Refusal("already_watched", "the service is running already", hint=hint)
        yield


def _update(entry: watched.Watched, checkout: Checkout) -> None:
    """Pass on what only someone in the repository knows: where it is, and this login's agent."""
    name, home = "SSH_AUTH_SOCK", watched.home_of(checkout)
    old, new = entry.variables.get(name, ""), caller.environ().get(name, "")
    variables = {name: new} if os.path.exists(new) and not os.path.exists(old) else {}
    if variables or str(home) != entry.path:
        with contextlib.suppress(OSError):
            watched.amend(entry.path, home, **variables)
