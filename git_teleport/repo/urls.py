"""Remote URLs: what is safe to pass on, and when two name the same repository."""

import re
from typing import NamedTuple

_WITH_SCHEME = re.compile(
    r"(?P<scheme>[a-z][a-z0-9+.-]*)://(?:(?P<user>[^/]*)@)?(?P<host>[^/?#]*)(?P<path>.*)",
    re.I | re.S,
)
_SCP_LIKE = re.compile(r"(?:(?P<user>[^/]*)@)?(?P<host>\[[^/\]]+\]|[^/:]+):(?P<path>.*)", re.S)
_SAFE_SCHEMES = {"file", "git", "git+ssh", "http", "https", "ssh", "ssh+git"}
_SAFE_HOST = re.compile(r"(\w[\w.-]*|\[[0-9a-fA-F:.]+\])(:\d*)?")


class Address(NamedTuple):
    """A repository's place, less what does not tell two apart. Local paths have no host."""

    host: str
    path: str

    @property
    def key(self) -> str:
        """As one of a session's `repository_keys`."""
        return f"url:{self.host}/{self.path}"


def address(url: str) -> Address:
    match = _WITH_SCHEME.fullmatch(url) or _SCP_LIKE.fullmatch(url)
    host, path = (re.sub(r":\d*$", "", match["host"]), match["path"]) if match else ("", url)
    return Address(host.lower(), path.lower().strip("/").removesuffix(".git").rstrip("/"))


def without_credentials(url: str) -> str:
    """Drop passwords, queries, and user names outside ssh, where they are often tokens."""
    helper, separator, inner = url.partition("::")
    if separator and re.fullmatch(r"[\w+.-]+", helper):
        return f"{helper}::{without_credentials(inner)}"
    if match := _WITH_SCHEME.fullmatch(url):
        scheme = match["scheme"]
        if scheme.lower() == "file":
            return url
        user = match["user"].partition(":")[0] if match["user"] and "ssh" in scheme.lower() else ""
        rest = match["host"] + match["path"]
        if scheme.lower().startswith("http") and not _SAFE_HOST.fullmatch(match["host"]):
            rest = rest.rpartition("@")[2]  # a password with a "/" in it
        return f"{scheme}://{user}{'@' if user else ''}{re.split('[?#]', rest)[0]}"
    return re.sub(r"^([^/:@]+):[^/@]*@(?=[^/]+:)", r"\1@", url)


def is_safe(url: str) -> bool:
    """Whether git can be given this URL from someone else without running a program of theirs."""
    if not url.isprintable():
        return False
    if url.startswith("/"):
        return True
    match = _WITH_SCHEME.fullmatch(url)
    if match and match["scheme"] not in _SAFE_SCHEMES:
        return False
    if match and match["scheme"] == "file":
        return not match["host"]
    match = match or _SCP_LIKE.fullmatch(url)
    return bool(
        match
        and _SAFE_HOST.fullmatch(match["host"])
        and re.fullmatch(r"(\w[\w.+-]*)?", match["user"] or "")
        and not match["path"].startswith(("-", ":"))
    )
