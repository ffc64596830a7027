"""A checkout remembers the store that its work came from, as a clone remembers its origin."""

import shlex
from pathlib import Path

from git_teleport import caller
from git_teleport.repo import urls
from git_teleport.repo.config import Config
from git_teleport.repo.git import Git, GitFailed
from git_teleport.seed.marks import Mark
from git_teleport.session.surroundings import Surroundings
from git_teleport.stores.base import Store
from git_teleport.stores.choose import RESUMED_FROM, default_location


def remember_store(here: Surroundings, directory: Path) -> list[str]:
    """Note in the checkout at `directory` that its work came from our store. Returns notes."""
    git, store = Git(directory), here.store
    config = here.config if here.checkout and here.checkout.top == directory else Config.read(git)
    configured = config.get("teleport.store")
    location: str | None = _as_seen_from(config, here)
    if location == caller.expand_user(configured or default_location()):
        location = None
    if location == config.get(RESUMED_FROM):
        return []
    try:
        if not location:
            git.run("config", "--local", "--unset-all", RESUMED_FROM, ok=(0, 5))
            return []
        # First, since what came encrypted must never go back in the clear.
        if store.encrypted and not (configured or location.startswith("remote:")):
            git.run("config", "--local", "--replace-all", "teleport.encrypt", "true")
        git.run("config", "--local", "--replace-all", RESUMED_FROM, location)
    except GitFailed:  # the work has arrived all the same
        return [f"the store could not be remembered; send back with {_flag(store.location)}"]
    is_chosen = not (configured or caller.environ().get("GIT_TELEPORT_STORE"))
    return [f"this repository now sends to {location} too"] if is_chosen else []


def notes_on_sending(config: Config, store: Store, parent: Mark | None) -> list[str]:
    """For the first send after a resume, if it goes somewhere else."""
    source = config.get(RESUMED_FROM)
    if source in (None, store.location) or not parent or parent.lineage != parent.received:
        return []
    return [f"this work came from another store; add {_flag(str(source))} to send it back there"]


def _as_seen_from(config: Config, here: Surroundings) -> str:
    """Another checkout may not know a remote by the same name."""
    location = here.store.location
    key = f"remote.{location.removeprefix('remote:')}.url"
    if (url := here.config.get(key)) and url != config.get(key):
        return f"remote:{urls.without_credentials(url)}"
    return location


def _flag(location: str) -> str:
    return f"--store {shlex.quote(location)}"
