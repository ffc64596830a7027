"""Reaching a remote as the checkout would, from a repository that is not the checkout."""

import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from git_teleport import caller
from git_teleport.errors import Failure
from git_teleport.repo import urls
from git_teleport.repo.commits import Person
from git_teleport.repo.config import Config, without_hooks
from git_teleport.repo.git import Git, GitFailed, unlocated_environment, with_config
from git_teleport.repo.shared_ssh import (
    PERSIST_SETTING,
    USUAL_PERSIST,
    SharedConnection,
    SshCall,
    shared_connection,
    ssh_command,
)

Direction = Literal["fetch", "push"]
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
    ssh: dict[Direction, SshCall]  # where that is the way
    persist: float

    def connection(self, direction: Direction) -> SharedConnection | None:
        if not (call := self.ssh.get(direction)):
            return None
        with caller.acting_in(self.git.cwd, self.git.environment):
            return shared_connection(call, self.persist)

    def open(self, direction: Direction) -> None:
        """Start connecting, and return at once."""
        if connection := self.connection(direction):
            with caller.acting_in(self.git.cwd, self.git.environment):
                connection.open()

    def connected(self, direction: Direction) -> Git:
        if not (connection := self.connection(direction)):
            return self.git
        if said := connection.wait():
            raise GitFailed(direction, 128, "\n".join(said).encode())
        command = f"{self.ssh[direction].command} {shlex.join(connection.options)}"
        return self.git.with_environment(GIT_SSH_COMMAND=command)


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
    environment = unlocated_environment() | {"LC_ALL": "C"}
    for variable in ("GIT_CONFIG_COUNT", "GIT_CONFIG_PARAMETERS"):
        environment.pop(variable, None)  # `config` has their entries already
    git = Git(_top(), with_config(environment, entries), without_hooks(config) | _SETTINGS)
    is_own_helper = config.get(f"remote.{name}.vcs")
    calls = {} if is_own_helper else dict(_ssh_calls(places, git, config))
    persist = config.duration(PERSIST_SETTING, USUAL_PERSIST)
    return Route(name, git, tuple(places.values()), _user(config), calls, persist)


def _ssh_calls(
    places: dict[str, str], git: Git, config: Config
) -> Iterator[tuple[Direction, SshCall]]:
    variant = git.environment.get("GIT_SSH_VARIANT") or config.get("ssh.variant") or "auto"
    command = ssh_command(config.get("core.sshCommand"))
    fetching = urls.rewritten(places["url"], config, "insteadOf") or places["url"]
    if pushing := places.get("pushurl"):
        pushing = urls.rewritten(pushing, config, "insteadOf") or pushing
    else:
        pushing = urls.rewritten(places["url"], config, "pushInsteadOf") or fetching
    ways: dict[Direction, str] = {"fetch": fetching, "push": pushing}
    for direction, url in ways.items() if variant in ("auto", "ssh") else ():
        if destination := urls.ssh_destination(url):
            yield direction, SshCall(command, destination, git.cwd)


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
    if ":" in text.partition("/")[0] or urls.rewritten(text, config, "insteadOf"):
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
