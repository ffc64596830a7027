"""Finding the store that a command should use. Each kind is imported only when it is chosen."""

from typing import TYPE_CHECKING

from git_teleport import caller, disk
from git_teleport.repo import urls
from git_teleport.repo.config import Config

if TYPE_CHECKING:
    from git_teleport.stores.base import Store

RESUMED_FROM = "teleport.resumedFrom"  # see session/way_back.py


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


def open_store(option: str | None, config: Config, *, encrypt: bool | None = None) -> "Store":
    """`encrypt` overrides `teleport.encrypt`."""
    location = chosen_location(option, config)
    if location.startswith("remote:"):
        from git_teleport.stores.remote.store import open_remote_store

        return open_remote_store(location.removeprefix("remote:"), config)
    store = _open_plain(location, config)
    if config.boolean("teleport.encrypt") if encrypt is None else encrypt:
        from git_teleport.stores.encryption.store import encrypted

        return encrypted(store, config)
    return store


def _open_plain(location: str, config: Config) -> "Store":
    if is_hub(location):
        from git_teleport.stores.hub.store import open_hub_store

        return open_hub_store(location, config)
    from git_teleport.stores.directory import DirectoryStore

    is_configured = location == config.get("teleport.store")
    return DirectoryStore(caller.path(location), is_configured=is_configured)
