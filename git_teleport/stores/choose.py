"""Finding the store that a command should use. Each kind is imported only when it is chosen."""

import importlib
import os
from typing import TYPE_CHECKING, Literal

from git_teleport import caller, disk
from git_teleport.repo import urls
from git_teleport.repo.config import Config

if TYPE_CHECKING:
    from git_teleport.stores.base import Store

Purpose = Literal["send", "take"]
RESUMED_FROM = "teleport.resumedFrom"  # see session/way_back.py
ENCRYPTION_MARK = "encrypted"  # in a folder, so that no machine goes on sending in the clear


def default_location() -> str:
    return str(disk.data_home() / "store")


def chosen_location(option: str | None, config: Config) -> str:
    return (
        option
        or caller.environ().get("GIT_TELEPORT_STORE")
        or config.get("teleport.store")
        or config.get(RESUMED_FROM)
        or default_location()
    )


def is_on_this_machine_only(store: "Store") -> bool:
    return store.location == default_location()


def location_of(location: str) -> str:
    """As the store itself would give it, without the cost of opening that."""
    if location.startswith("remote:"):
        return f"remote:{urls.without_credentials(location.removeprefix('remote:'))}"
    return location.rstrip("/") if is_hub(location) else str(caller.path(location))


def is_hub(location: str) -> bool:
    return location.lower().startswith(("http://", "https://"))


def encryption_setting(location: str) -> str:
    """For that store alone, so that a repository which uses another still reads its sessions."""
    if is_hub(location):
        from git_teleport.stores.hub.address import hub_url

        location = hub_url(location)
    return f"teleport.{location_of(location)}.encrypt"


def is_encrypted(location: str, config: Config) -> bool:
    if location.startswith("remote:"):
        return True
    is_marked = not is_hub(location) and os.path.exists(caller.path(location) / ENCRYPTION_MARK)
    is_chosen = is_marked or config.boolean(encryption_setting(location))
    return config.boolean("teleport.encrypt", is_chosen)


def open_store(
    option: str | None,
    config: Config,
    *,
    encrypt: bool | None = None,
    purpose: Purpose | None = None,
) -> "Store":
    """`encrypt` overrides `teleport.encrypt`.

    With a `purpose` it is sure to be used, so it starts to connect while the caller gets ready.
    """
    location = chosen_location(option, config)
    if location.startswith("remote:"):
        from git_teleport.stores.remote.route import route_to

        name = location.removeprefix("remote:")
        route = route_to(name, config)
        if purpose:
            route.open("push" if purpose == "send" else "fetch")
        from git_teleport.stores.remote.store import open_remote_store

        is_named = bool(option or caller.environ().get("GIT_TELEPORT_STORE"))
        is_named |= not config.get("teleport.store")  # it is where this repository's work came from
        is_doubtful = not is_named and bool(config.get(f"remote.{name}.url"))
        return open_remote_store(
            route, config, is_doubtful=is_doubtful, is_taking=purpose == "take"
        )
    store = _open_plain(location, config, purpose)
    if is_encrypted(location, config) if encrypt is None else encrypt:
        from git_teleport.stores.encryption.store import encrypted

        return encrypted(store, config)
    return store


def preload(location: str) -> None:
    """For a caller with time to spare before it opens that store."""
    kind = (
        "remote" if location.startswith("remote:") else "hub" if is_hub(location) else "directory"
    )
    importlib.import_module(f"{__package__}.{kind}.store")


def _open_plain(location: str, config: Config, purpose: Purpose | None) -> "Store":
    if is_hub(location):
        from git_teleport.stores.hub.dialling import dial

        dialled = dial(location, config) if purpose else None
        from git_teleport.stores.hub.store import open_hub_store

        return open_hub_store(location, config, dialled=dialled, is_taking=purpose == "take")
    from git_teleport.stores.directory import DirectoryStore

    is_configured = location == config.get("teleport.store")
    return DirectoryStore(caller.path(location), is_configured=is_configured)


def impatient(config: Config) -> Config:
    """For what is only a look."""
    config = config.with_value("teleport.retries", "0")
    return config.with_value("teleport.httpTimeout", config.get("teleport.httpTimeout") or "5")
