"""Which store `setup` chooses, and for which repositories."""

import os
import re
import shlex
from pathlib import Path

from git_teleport import caller
from git_teleport.errors import Failure
from git_teleport.integration.setup.questions import Questions
from git_teleport.repo import urls
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.config import Config
from git_teleport.stores import choose
from git_teleport.stores.directory.replica import is_store
from git_teleport.stores.hub.address import hub_url
from git_teleport.stores.remote.route import route_to

USUAL = "remote:origin"


def offer(config: Config) -> str:
    if (present := choose.chosen_location(None, config)) != choose.default_location():
        return present
    remotes = [name for name in config.subsections("remote") if config.get(f"remote.{name}.url")]
    remotes.sort(key=lambda name: (name != config.get("remote.pushDefault"), name != "origin"))
    return f"remote:{remotes[0]}" if remotes else USUAL


def is_remote_name(location: str) -> bool:
    """As opposed to a URL: it means another place in each repository."""
    return bool(re.fullmatch(r"remote:[^:/]+", location))


def lacks_remote(location: str, config: Config) -> bool:
    name = location.removeprefix("remote:")
    return is_remote_name(location) and not config.get(f"remote.{name}.url")


def lasting(location: str, config: Config, *, may_lack_remote: bool) -> str:
    """A form that means the same from any directory, and is fit for a configuration file."""
    if choose.is_hub(location):
        return hub_url(urls.without_credentials(location))
    if not location.startswith("remote:"):
        _refuse_remote_as_folder(location, config)
        return os.path.normpath(caller.path(location))
    try:
        return f"remote:{route_to(location.removeprefix('remote:'), config).name}"
    except Failure:
        if may_lack_remote and is_remote_name(location):
            return location
        raise


def _refuse_remote_as_folder(location: str, config: Config) -> None:
    """It would become a folder of that name, which no other machine sees."""
    is_remote = re.match(r"[^/]+:", location) or config.get(f"remote.{location}.url")
    if is_remote and not caller.path(location).is_dir():
        name = urls.without_credentials(location)
        hint = f"use {shlex.quote(f'remote:{name}')}; for a folder, start with ./"
        raise Failure("usage", f"'{name}' looks like a git remote", hint=hint)


def joined_folder(elsewhere: str, named: str | None, questions: Questions | None) -> str:
    """It must be the store already: a new one at a mistyped path would never be in step."""
    if not (named or is_store(caller.path(elsewhere))) and questions:
        named = questions.folder(elsewhere)
    path = caller.path(named or elsewhere)
    for candidate in (path, path / Path(elsewhere).name):
        if is_store(candidate):
            return str(candidate)
    raise Failure(
        "store_missing",
        f"the other machine's store is '{elsewhere}', and there is none at '{path}' here",
        hint="let the folder finish syncing; or add --store PATH to say where this machine has it",
    )


def scopes(location: str, checkout: Checkout | None, machine: Config, *, is_new: bool) -> set[str]:
    """Where to write it, if the user did not say. Other repositories keep the store they have."""
    present = machine.get("teleport.store")
    if not checkout:
        return {"global"}
    has_own = checkout.git.succeeds("config", "--local", "teleport.store")
    if not present:
        return {"global", "local"} if has_own and is_new else {"global"}
    if has_own or (is_remote_name(location) and location != present):
        return {"local"}
    return {"global"}
