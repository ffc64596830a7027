"""Reaching a remote as the checkout would, from a repository that is not the checkout."""

import re
from pathlib import Path
from typing import NamedTuple

from git_teleport import caller
from git_teleport.errors import Failure
from git_teleport.repo import urls
from git_teleport.repo.commits import Person
from git_teleport.repo.config import Config, without_hooks
from git_teleport.repo.git import Git, unlocated_environment

REMOTE = "git-teleport-store"  # its name in our own repository, which keeps URLs out of arguments

_TRANSPORT_KEY = re.compile(
    r"(credential|http|protocol|ssh|url)\..*|core\.(askpass|gitproxy|sshcommand)", re.S
)
_LIST_KEY = re.compile(r"credential\.(.*\.)?helper|http\.(.*\.)?extraheader", re.S)
_REMOTE_OPTIONS = ("proxy", "proxyAuthMethod", "receivepack", "serverOption", "uploadpack", "vcs")
_SETTINGS = {
    # Ciphertext is read once, and neither compresses nor has deltas.
    "core.packedGitLimit": "64m",
    "core.packedGitWindowSize": "16m",
    "pack.compression": "0",
    "pack.window": "0",
    # The repository is new, and is thrown away.
    "core.fsync": "none",
    "core.logAllRefUpdates": "false",
    "fetch.negotiationAlgorithm": "noop",
    "fetch.unpackLimit": "1",
    "fetch.writeCommitGraph": "false",
    "maintenance.auto": "false",
    "pack.writeReverseIndex": "false",
    # The user's wishes for their own pushes and fetches.
    "fetch.bundleURI": "",
    "fetch.prune": "false",
    "push.followTags": "false",
    "push.gpgSign": "false",
    "push.negotiate": "false",
    "push.pushOption": "",
    "push.recurseSubmodules": "no",
    "fetch.recurseSubmodules": "no",
}


class Route(NamedTuple):
    name: str  # fit to be shown
    git: Git  # still needs a GIT_DIR
    urls: tuple[str, ...]
    user: Person | None  # for a remote that refuses other authors


def route_to(name_or_url: str, config: Config) -> Route:
    """This only reads configuration. Nothing is contacted until something is asked for."""
    entries = _transport_entries(config)
    if configured := config.get_all(f"remote.{name_or_url}.url"):
        name = name_or_url
        places = _places(configured[0], config.get_all(f"remote.{name}.pushurl"))
        for option in _REMOTE_OPTIONS:
            values = config.get_all(f"remote.{name}.{option}")
            entries += [(f"remote.{REMOTE}.{option}", value) for value in values]
    else:
        places = {"url": _as_url(name_or_url, config)}
        name = urls.without_credentials(places["url"])
    entries += [(f"remote.{REMOTE}.{key}", url) for key, url in places.items()]

    # English, because we have to tell git's complaints apart.
    environment = unlocated_environment() | {"LC_ALL": "C", "GIT_CONFIG_COUNT": str(len(entries))}
    environment.pop("GIT_CONFIG_PARAMETERS", None)  # `config` has them already
    for number, (key, value) in enumerate(entries):
        environment |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    git = Git(_top(), environment, without_hooks(config) | _SETTINGS)
    return Route(name, git, tuple(places.values()), _user(config))


def _user(config: Config) -> Person | None:
    """Only as configured: git's own guess would give the host's name away."""
    name, email = (
        caller.environ().get(f"GIT_COMMITTER_{part.upper()}")
        or config.get(f"committer.{part}")
        or config.get(f"user.{part}")
        for part in Person._fields
    )
    return Person(name or "", email) if email else None


def _transport_entries(config: Config) -> list[tuple[str, str]]:
    """From every scope, since an includeIf may apply to the checkout alone."""
    keys = list(filter(_TRANSPORT_KEY.fullmatch, config))
    # Git reads the user's own file again. An empty value stops a list from being doubled.
    resets = [(key, "") for key in keys if _LIST_KEY.fullmatch(key)]
    return resets + [(key, value) for key in keys for value in config.get_all(key)]


def _places(url: str, push_urls: list[str]) -> dict[str, str]:
    """Sessions go to one repository, and must be read from the one that they went to."""
    for push_url in push_urls:
        if urls.address(push_url) == urls.address(url):
            return {"url": url, "pushurl": push_url}
    return {"url": push_urls[0], "pushurl": push_urls[0]} if push_urls else {"url": url}


def _as_url(text: str, config: Config) -> str:
    aliases = [
        a for url in config.subsections("url") for a in config.get_all(f"url.{url}.insteadOf")
    ]
    if ":" in text.partition("/")[0] or text.startswith(tuple(aliases)):
        return text
    path = caller.path(text)
    if text and ("/" in text or (path / "HEAD").exists() or (path / ".git").exists()):
        return str(path.resolve())
    hint = "run this in a checkout that has it; or give its URL: --store remote:URL"
    if _top():
        hint = (
            f"add it with 'git remote add {text} URL'; or give this repository another store "
            "with 'git teleport setup --local --store STORE'"
        )
    message = f"the store is remote:{text}, but there is no remote '{text}' here"
    raise Failure("no_remote", message, hint=hint)


def _top() -> Path | None:
    """Git takes relative paths in URLs and commands from the top of the work tree."""
    top = Git(None, caller.environ()).text("rev-parse", "--show-toplevel", ok=(0, 128))
    return Path(top) if top else None
