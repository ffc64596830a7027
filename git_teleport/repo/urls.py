"""Remote URLs: what is safe to pass on, and when two name the same repository."""

import re
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from git_teleport.repo.config import Config

_WITH_SCHEME = re.compile(
    r"(?P<scheme>[a-z][a-z0-9+.-]*)://(?:(?P<user>[^/]*)@)?(?P<host>[^/?#]*)(?P<path>.*)",
    re.I | re.S,
)
_SCP_LIKE = re.compile(r"(?:(?P<user>[^/]*)@)?(?P<host>\[[^/\]]+\]|[^/:]+):(?P<path>.*)", re.S)
_SAFE_SCHEMES = {"file", "git", "git+ssh", "http", "https", "ssh", "ssh+git"}
_SAFE_HOST = re.compile(r"(\w[\w.-]*|\[[0-9a-fA-F:.]+\])(:\d*)?")
_SSH_HOST = r"(?P<host>(\w[\w.+-]*@)?\w[\w.-]*)"
_SSH_URL = re.compile(rf"(ssh|git\+ssh|ssh\+git)://{_SSH_HOST}(:(?P<port>\d+))?/")
_SSH_PATH = re.compile(rf"{_SSH_HOST}:(?!:|//|.*://)")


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


def rewritten(url: str, config: "Config", key: str) -> str | None:
    """As git has it, by the longest `url.BASE.KEY` that it starts with, if there is one."""
    matches = [
        (short, base)
        for base in config.subsections("url")
        for short in config.get_all(f"url.{base}.{key}")
        if url.startswith(short)
    ]
    short, base = max(matches, key=lambda match: len(match[0]), default=("", None))
    return None if base is None else base + url.removeprefix(short)


def ssh_destination(url: str) -> tuple[str, ...]:
    """The arguments by which git names the host to ssh. None, unless they are beyond doubt."""
    if "[" in url or not (match := _SSH_URL.match(url) or _SSH_PATH.match(url)):
        return ()
    port = match.groupdict().get("port")
    return ("-p", port, match["host"]) if port else (match["host"],)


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
