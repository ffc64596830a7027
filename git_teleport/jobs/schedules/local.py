"""This machine's own schedules. No store has them, since no record there may start a job.

Light, since the service and `doctor` read them.
"""

import contextlib
import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from git_teleport import disk, keychain, shapes
from git_teleport.errors import Failure
from git_teleport.model.schedule import Schedule, check_name, name_taken, no_such_schedule
from git_teleport.repo.checkout import Checkout
from git_teleport.session import watched

_FORMAT = 1
UNSERVED = "no service is running, so this machine's schedules do not fire"


class LocalSchedule(NamedTuple):
    schedule: Schedule
    checkout: str = "/"  # whose configuration, remotes and objects it uses
    git_dir: str = ""
    variables: dict[str, str] = {}  # noqa: RUF012 (never mutated) as in `Watched`
    keyring_entry: str | None = None  # that has its write-only variables
    format: int = _FORMAT
    home: str = "/"  # these two as `path` and `stamp` in `Watched`, for when the checkout has gone
    stamp: str = ""

    def in_checkout(self, checkout: Checkout) -> "LocalSchedule":
        home, stamp = str(watched.home_of(checkout)), watched.stamped(checkout)
        top, git_dir = str(checkout.top), str(checkout.git_dir)
        return self._replace(checkout=top, git_dir=git_dir, home=home, stamp=stamp)

    def save(self) -> None:
        disk.write_file(_file_of(self.schedule.name), shapes.dumps(self))


def folder() -> Path:
    return disk.data_home() / "schedules"


def stamps() -> dict[str, tuple[int, int]]:
    """By name. Each changes when that schedule does."""
    found = {}
    for entry in os.scandir(folder()) if folder().is_dir() else ():
        if entry.name.endswith(".json") and not entry.name.startswith("."):
            with contextlib.suppress(FileNotFoundError):
                found[entry.name.removesuffix(".json")] = entry.inode(), entry.stat().st_mtime_ns
    return found


def entries() -> list[LocalSchedule]:
    return [entry for entry in map(find, sorted(stamps())) if entry]


def find(name: str) -> LocalSchedule | None:
    try:
        entry = shapes.loads(LocalSchedule, _file_of(name).read_bytes())
        if entry.format != _FORMAT:
            raise ValueError("a newer git-teleport wrote it")
        if entry.schedule.name.lower() != name.lower() or not entry.schedule.jobs:
            raise ValueError("it has another name, or no job")
        _ = entry.schedule.next_time
    except (FileNotFoundError, Failure):
        return None
    except ValueError as error:
        return LocalSchedule(Schedule.damaged(name, error))
    return entry


@contextlib.contextmanager
def held(name: str) -> Iterator[LocalSchedule]:
    """Nobody else changes or fires it meanwhile."""
    with _locked(name):
        if not (entry := find(name)):
            raise no_such_schedule(name)
        yield entry


def add(entry: LocalSchedule, secrets: Mapping[str, str], *, replace: bool) -> LocalSchedule:
    with _locked(name := entry.schedule.name):
        if earlier := find(name):
            if not replace:
                raise name_taken(name)
            history = earlier.schedule.history
            entry = entry._replace(schedule=entry.schedule._replace(history=history))
        if secrets:
            entry = entry._replace(keyring_entry=(key := f"schedule {name} {os.urandom(4).hex()}"))
            try:
                keychain.put(key, json.dumps(secrets))
            except keychain.NoKeyring as failure:
                failure.hint = "a schedule's variables are kept there; let the job read a file"
                raise
        entry.save()
        if earlier:
            _forget_secrets(earlier)
    return entry


def remove(name: str) -> None:
    with held(name) as entry:
        _file_of(name).unlink()
        _forget_secrets(entry)


def _forget_secrets(entry: LocalSchedule) -> None:
    try:
        if entry.keyring_entry:
            keychain.delete(entry.keyring_entry)
    except keychain.NoKeyring as failure:
        failure.message = f"its old variables are still kept, since {failure.message}"
        failure.hint = f"delete the entry '{entry.keyring_entry}' there"
        raise


def _locked(name: str) -> contextlib.AbstractContextManager[object]:
    return disk.locked(folder() / "locks" / check_name(name))


def _file_of(name: str) -> Path:
    return folder() / f"{check_name(name)}.json"
