"""A hub's URL: its one spelling, and whether a token may be sent to it."""

import ipaddress
import re

from git_teleport.errors import Failure
from git_teleport.repo import urls

_URL = re.compile(
    r"(?P<scheme>https?)://(?P<host>\w[\w.-]*|\[[0-9a-f:.]+\])(?::(?P<port>\d{1,5}))?"
    r"(?P<path>(?:/[\w.~%-]*)*)",
    re.I,
)
_DEFAULT_PORTS = {"http": 80, "https": 443}


def hub_url(location: str) -> str:
    """The name that a hub's token is kept under, and that its requests start with."""
    match = _URL.fullmatch(location.strip())
    if not match or int(match["port"] or 0) > 65535:
        raise Failure(
            "bad_url",
            f"'{urls.without_credentials(location)}' is not a hub's URL",
            hint="write it as https://HOST[:PORT][/PATH], with no user, password or query",
        )
    scheme, host = match["scheme"].lower(), match["host"].lower()
    port = int(match["port"] or _DEFAULT_PORTS[scheme])
    if scheme == "http" and not is_loopback(host):
        raise Failure(
            "insecure_url",
            f"a token would cross the network unencrypted to '{host}'",
            hint=f"use https://, or a tunnel: ssh -L {port}:127.0.0.1:{port} {host}",
        )
    suffix = "" if port == _DEFAULT_PORTS[scheme] else f":{port}"
    return f"{scheme}://{host}{suffix}{match['path'].rstrip('/')}"


def endpoint_of(url: str) -> tuple[str, str, int]:
    """The scheme, host and port in what `hub_url` gave."""
    match = _URL.fullmatch(url)
    assert match
    scheme = match["scheme"]
    return scheme, match["host"].strip("[]"), int(match["port"] or _DEFAULT_PORTS[scheme])


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"
