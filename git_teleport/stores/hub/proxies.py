"""Choosing a proxy as git would. requests would ask the process's environment, not the caller's."""

import contextlib
import ipaddress
import os
import sys

from git_teleport import caller
from git_teleport.errors import Failure
from git_teleport.repo.config import Config
from git_teleport.stores.hub.address import endpoint_of, is_loopback

_SCHEMES = ("http", "https", "socks4", "socks4a", "socks5", "socks5h")


def proxies_for(url: str, config: Config) -> dict[str, str]:
    """requests is imported only if there may be one."""
    protocol, host, port = endpoint_of(url)
    exempt = _variable("no_proxy").lower().replace(",", " ").split()
    if any(_covers(pattern, host, port) for pattern in exempt):
        return {}
    proxy = config.get("http.proxy")
    if proxy is None:
        proxy = _variable(f"{protocol}_proxy") or _variable("all_proxy") or _system_proxy(url)
    if not proxy:
        return {}
    scheme, _, address = proxy.rpartition("://")
    scheme = {"": "http", "socks": "socks4"}.get(scheme.lower(), scheme.lower())  # as in curl
    proxy = f"{scheme}://{address}"
    # A proxy elsewhere would read the token of a plain request, and has a loopback of its own.
    is_near = is_loopback(_host_of(proxy))
    return {"all": proxy} if is_near or not is_loopback(host) else {}


def _host_of(proxy: str) -> str:
    """Checked here because requests would quote a malformed URL, with its password."""
    import requests

    with contextlib.suppress(ValueError):
        parts = requests.compat.urlparse(proxy)
        if parts.scheme in _SCHEMES and parts.hostname and parts.port != 0:
            return str(parts.hostname)
    raise Failure(
        "bad_config",
        "the proxy in http.proxy, https_proxy, http_proxy or all_proxy is malformed",
        hint=f"write it as SCHEME://[USER:PASSWORD@]HOST:PORT, with one of {', '.join(_SCHEMES)}",
    )


def _variable(name: str) -> str:
    return caller.environ().get(name, caller.environ().get(name.upper(), ""))


def _covers(pattern: str, host: str, port: int) -> bool:
    """Whether an entry of no_proxy does: `*`, a network, a host or domain, or one with a port."""
    with contextlib.suppress(ValueError):
        return ipaddress.ip_address(host) in ipaddress.ip_network(pattern.strip("[]"), strict=False)
    domain = pattern.removesuffix(f":{port}").lstrip("*.").strip("[]")
    return pattern == "*" or f".{host}".endswith(f".{domain}")


def _system_proxy(url: str) -> str | None:
    """From macOS's settings, which is where requests looks while the process names no proxy."""
    if sys.platform != "darwin" or any(name.lower().endswith("_proxy") for name in os.environ):
        return None
    import requests

    return requests.utils.select_proxy(url, requests.utils.get_environ_proxies(url))
