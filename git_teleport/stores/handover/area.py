"""Where each kind of store keeps handovers, so that no listing or pruning comes across them."""

import contextlib
import os
import stat
from pathlib import Path

from git_teleport import caller
from git_teleport.repo.config import Config
from git_teleport.stores.base import Store
from git_teleport.stores.choose import is_hub

_NAME = "shared"


def open_area(location: str, config: Config) -> Store:
    """It needs no key, and holds only what is encrypted already."""
    if location.startswith("remote:"):
        from git_teleport.stores.remote.store import open_shared_refs

        return open_shared_refs(location.removeprefix("remote:"), config)
    if is_hub(location):
        from git_teleport.stores.hub.store import open_hub_store

        return open_hub_store(location, config)
    from git_teleport.stores.directory import DirectoryStore

    root = caller.path(location)
    with contextlib.suppress(PermissionError):  # the rest of it may be for its owner alone
        DirectoryStore(root, is_configured=location == config.get("teleport.store")).check_mounted()
    area = DirectoryStore(root / _NAME)
    area.location = str(root)
    return area


def open_to_others(area: Store) -> None:
    """A directory's files are for the user alone. These get the rights of the store's folder."""
    if not os.path.isabs(area.location):
        return
    mode = stat.S_IMODE(os.stat(area.location).st_mode)
    for folder, _, names in os.walk(Path(area.location, _NAME)) if mode & 0o077 else ():
        for path in (folder, *(os.path.join(folder, name) for name in names)):
            with contextlib.suppress(OSError):  # a colleague's
                if not os.path.islink(path):
                    os.chmod(path, mode if path == folder else mode & 0o666)
