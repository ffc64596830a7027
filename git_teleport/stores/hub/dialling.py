"""Reaching a hub's port. Light, so that the first round trip passes while requests is imported."""

import socket

from git_teleport.background import Background, Promised
from git_teleport.repo.config import Config
from git_teleport.stores.hub.address import endpoint_of, hub_url
from git_teleport.stores.hub.proxies import proxies_for

CONNECT_TIMEOUT = 10
Dialled = Promised[socket.socket]


def http_timeout(config: Config) -> float:
    return config.duration("teleport.httpTimeout", 60) or 60


def dial(location: str, config: Config) -> Dialled | None:
    """Returns at once. None if the way is through a proxy."""
    if proxies_for(url := hub_url(location), config):
        return None
    _, host, port = endpoint_of(url)
    timeout = min(CONNECT_TIMEOUT, http_timeout(config))
    return Background(1).start(lambda: socket.create_connection((host, port), timeout))
