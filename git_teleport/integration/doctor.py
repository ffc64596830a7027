"""The checks of `doctor`. Each says what it found and, if that is not well, the fix."""

import contextlib
import functools
import os
import shutil
from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

from git_teleport import keychain
from git_teleport.environments import choose as environments
from git_teleport.environments.kinds import open_environment
from git_teleport.errors import Failure, NotFound
from git_teleport.integration import git_hook
from git_teleport.integration.manuals import found_manual, manual_folder
from git_teleport.integration.service import installed_manager
from git_teleport.integration.setup.location import lacks_remote
from git_teleport.jobs.schedules import local
from git_teleport.model.schedule import Schedule
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.config import Config
from git_teleport.repo.git import Git
from git_teleport.runner.git_version import git_problems
from git_teleport.session.service.health import (
    START_HINT,
    ServiceHealth,
    is_running,
    service_health,
)
from git_teleport.session.service.problems import Hindrance
from git_teleport.session.surroundings import checkout_if_any
from git_teleport.stores import choose
from git_teleport.stores.encryption import key_storage, spool
from git_teleport.stores.encryption.store import EncryptedStore


class Verdict(NamedTuple):
    state: Literal["ok", "warning", "failed"]
    detail: str
    fix: str | None = None


def diagnose(
    checkout: Checkout | None, config: Config, store_option: str | None
) -> Iterator[tuple[str, Verdict]]:
    location = choose.chosen_location(store_option, config)
    checks: dict[str, Callable[[], Verdict]] = {
        "git": _git,
        "keyring": lambda: _keyring(location, config),
        "key": lambda: _key(location, config),
        "store": lambda: _store(store_option, config),
        "manuals": _manuals,
    }
    if checkout:
        checks["hook"] = lambda: _hook(config)
    if health := service_health(checkout):
        checks["service"] = functools.partial(_service, health)
        for problem in health.problems:
            checks[f"{problem.task} {problem.path}"] = functools.partial(_hindered, problem)
    if schedules := [entry.schedule for entry in local.entries()]:
        checks["schedules"] = functools.partial(_schedules, schedules)
    names = [definition.name for definition in environments.configured(config)]
    for name in filter(None, [*names, *map(config.get, ("teleport.env", "teleport.prePush.env"))]):
        checks[f"env {name}"] = functools.partial(_environment, name, location, config)
    for name, check in checks.items():
        try:
            yield name, check()
        except Failure as error:
            yield name, _failed(error)
        except OSError as error:
            yield name, Verdict("failed", str(error), "check that path, and its permissions")


def _failed(error: Failure) -> Verdict:
    detail = error.message + (f": {' '.join(error.details[:3])}" if error.details else "")
    return Verdict("failed", detail, error.hint)


def _schedules(schedules: list[Schedule]) -> Verdict:
    if any(not each.paused for each in schedules) and not is_running():
        return Verdict("failed", local.UNSERVED, START_HINT)
    for each in schedules:
        if each.paused and each.paused.reason != "requested":
            detail = f"'{each.name}' is paused: {each.paused.message}"
            return Verdict("warning", detail, each.paused.hint)
    return Verdict("ok", f"{len(schedules)} on this machine")


def _git() -> Verdict:
    version = Git(settings={}).text("version")
    for problem in git_problems(version, "this machine"):
        raise problem
    if not shutil.which("git-teleport"):
        return Verdict("failed", "it cannot find git-teleport", "add this program's folder to PATH")
    return Verdict("ok", version.removeprefix("git version "))


def _keyring(location: str, config: Config) -> Verdict:
    if key_storage.key_file(config) and not choose.is_hub(location):
        return Verdict("ok", "not needed, as the key is in a file")
    try:
        keychain.get("doctor")
    except keychain.NoKeyring as error:
        return Verdict(
            "warning",
            error.message,
            "unlock it; or use teleport.keyFile for a key, and GIT_TELEPORT_TOKEN for a hub",
        )
    return Verdict("ok", "it answers")


def _key(location: str, config: Config) -> Verdict:
    if not choose.is_encrypted(location, config):
        return Verdict("ok", "this store needs none")
    file = key_storage.key_file(config)
    detail = f"{key_storage.load_key(file).fingerprint} in {key_storage.describe(file)}"
    if file and file.stat().st_mode & 0o077:
        return Verdict("warning", f"{detail}, which is open to others", "chmod 600 that file")
    return Verdict("ok", detail)


def _store(location: str | None, config: Config) -> Verdict:
    """Only a round trip shows that a remote both accepts our refs and gives them back."""
    chosen = choose.chosen_location(location, config)
    if not location and lacks_remote(chosen, config) and not checkout_if_any():
        return Verdict("ok", f"{chosen} is each repository's own; run this in one to try it")
    store = choose.open_store(location, config)
    with spool.folder() as folder:
        (folder / "probe").write_bytes(probe := os.urandom(32))
        stored = store.upload(folder / "probe")
    returned = None
    with contextlib.suppress(NotFound):
        returned = b"".join(store.read_file(stored.id))
    with contextlib.suppress(Failure):  # sending works even where nothing may be deleted
        store.delete_file(stored.id)
    if returned != probe:
        detail = f"{store.location} accepts a file, but does not give it back"
        return Verdict("failed", detail, "look for hideRefs on the server, or use another store")
    if choose.is_on_this_machine_only(store):
        detail = f"{store.location} is on this machine only"
        return Verdict("warning", detail, "choose a shared one with 'git teleport setup'")
    if isinstance(store, EncryptedStore):
        keys = store.keys_in_use()
        if keys and store.key.fingerprint not in keys:
            return Verdict(
                "warning",
                f"{store.location} has sessions only for other keys: {', '.join(sorted(keys))}",
                "if one is yours, bring it here with 'git teleport key export' and 'key import'",
            )
    return Verdict("ok", f"{store.location} stores a file and gives it back")


def _manuals() -> Verdict:
    if path := found_manual():
        return Verdict("ok", str(path.parent))
    fix = f"run 'git teleport setup', and have {manual_folder()} in MANPATH"
    return Verdict("warning", "man does not find them, so 'git teleport --help' fails", fix)


def _hook(config: Config) -> Verdict:
    if path := git_hook.in_force():
        return Verdict("ok", str(path))
    checks = map(config.get, ("teleport.prePush.command", "teleport.prePush.job"))
    if any(checks) or config.boolean("teleport.prePush.send"):
        detail = "teleport.prePush is set, but our pre-push hook is not installed"
        return Verdict("warning", detail, "run 'git teleport hook install'")
    return Verdict("ok", "not installed, and nothing needs it")


def _service(health: ServiceHealth) -> Verdict:
    if health.running:
        return Verdict("ok", f"it is running, for {', '.join(health.repositories)}")
    if manager := installed_manager():
        fix = f"look in {manager.log}; {START_HINT}"
        return Verdict("failed", "it is installed, but is not running", fix)
    return Verdict("failed", "repositories are to be watched, but it is not running", START_HINT)


def _hindered(problem: Hindrance) -> Verdict:
    return _failed(
        Failure(problem.code, problem.message, hint=problem.hint, details=problem.details)
    )


def _environment(name: str, location: str, config: Config) -> Verdict:
    definition = environments.named(name, config, location)
    with contextlib.closing(open_environment(definition)) as environment:
        faults = [_failed(problem) for problem in environment.check()]
    if not faults:
        return Verdict("ok", "jobs can run there")
    fixes = "; ".join(fault.fix for fault in faults if fault.fix)
    return Verdict("failed", "; ".join(fault.detail for fault in faults), fixes or None)
