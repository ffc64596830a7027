"""The repositories that this user has asked to have watched, and on what terms."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from git_teleport import caller, disk, shapes
from git_teleport.errors import Failure
from git_teleport.repo.checkout import Checkout

_FORMAT = 1
_STAMP = "seed/watched"  # in the repository
# What decides where work goes and how it gets there. A service manager passes none of these on.
_VARIABLES = (
    *("GIT_TELEPORT_STORE", "GIT_TELEPORT_KEY_FILE", "PYTHON_KEYRING_BACKEND", "PATH"),
    *("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM", "GIT_EXEC_PATH"),
    *("GIT_SSH", "GIT_SSH_COMMAND", "GIT_SSH_VARIANT", "SSH_AUTH_SOCK"),
    *("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "SSL_CERT_FILE"),
    *("http_proxy", "https_proxy", "all_proxy", "no_proxy"),
    *("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"),
    *("CLAUDE_CONFIG_DIR", "CODEX_HOME"),
)


class WatchTerms(NamedTuple):
    """None means as configured. Pathspecs start at `prefix`, in each work tree."""

    follow: bool = False
    settle: float | None = None
    keep: int | None = None
    untracked: bool | None = None
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    prefix: str = ""


class Watched(NamedTuple):
    path: str  # the main work tree's top, or a bare repository
    terms: WatchTerms = WatchTerms()
    variables: dict[str, str] = {}  # noqa: RUF012 (never mutated)
    stamp: str = ""  # by which it is known again after a move

    def environment(self) -> dict[str, str]:
        """The caller's, with the store and the way to it as they were when it was added."""
        present = caller.environ()
        environment = {**present, **self.variables}
        if not os.path.exists(environment.get("SSH_AUTH_SOCK", "")) and "SSH_AUTH_SOCK" in present:
            environment["SSH_AUTH_SOCK"] = present["SSH_AUTH_SOCK"]  # that login has ended
        return environment


class _WatchList(NamedTuple):
    format: int
    repositories: list[Watched]


def folder() -> Path:
    return disk.data_home() / "watch"


def list_file() -> Path:
    return folder() / "repositories.json"


def entries() -> list[Watched]:
    try:
        found = shapes.loads(_WatchList, list_file().read_bytes())
        if found.format != _FORMAT:
            raise ValueError("a newer git-teleport wrote it")
    except FileNotFoundError:
        return []
    except ValueError as error:
        raise Failure(
            "bad_watch_list",
            f"cannot read '{list_file()}': {error}",
            hint="upgrade git-teleport; or delete it, and run 'git teleport watch --install' again",
        ) from None
    return found.repositories


def watched_repositories() -> list[Path]:
    """A work tree's top, or a bare repository, for each. Some may have gone."""
    return [Path(each.path) for each in entries()]


def entry_of(checkout: Checkout) -> Watched | None:
    """Of its repository, whichever work tree that was added from, and wherever it was then."""
    return next((each for each in entries() if _is_for(each, checkout)), None)


def add(checkout: Checkout, terms: WatchTerms | None = None, store: str | None = None) -> Watched:
    """Adding it again replaces its variables, and its terms if any are given."""
    variables = {name: caller.environ()[name] for name in _VARIABLES if name in caller.environ()}
    if store:
        variables["GIT_TELEPORT_STORE"] = store
    for name in ("GIT_TELEPORT_STORE", "GIT_TELEPORT_KEY_FILE"):
        value = variables.get(name, "")
        if value and not value.lower().startswith(("remote:", "http://", "https://")):
            variables[name] = str(caller.path(value))
    with _editing() as listed:
        earlier = next((each for each in listed if _is_for(each, checkout)), None)
        if earlier:
            listed.remove(earlier)
        disk.write_file(checkout.common_dir / _STAMP, os.urandom(8).hex().encode())
        terms = terms or (earlier.terms if earlier else WatchTerms())
        entry = Watched(str(home_of(checkout)), terms, variables, _stamp_in(checkout.common_dir))
        listed.append(entry)
    return entry


def remove(path: str | Path) -> bool:
    """By the path that it is listed under. False if it was not."""
    with _editing() as listed:
        count = len(listed)
        listed[:] = [each for each in listed if each.path != str(path)]
        return len(listed) < count


def replace(old: Watched, new: Watched) -> None:
    with _editing() as listed:
        listed[:] = [new if each == old else each for each in listed]


def home_of(checkout: Checkout) -> Path:
    """What stands for a repository in the list."""
    if checkout.git_dir == checkout.common_dir:
        return checkout.top
    is_plain = checkout.common_dir.name == ".git" and not checkout.config.boolean("core.bare")
    return checkout.common_dir.parent if is_plain else checkout.common_dir


def has_moved_to(entry: Watched, git_dir: Path) -> bool:
    """A copy has the same stamp file, but under another inode."""
    return bool(entry.stamp) and _stamp_in(git_dir) == entry.stamp


def _is_for(entry: Watched, checkout: Checkout) -> bool:
    return entry.path == str(home_of(checkout)) or has_moved_to(entry, checkout.common_dir)


def _stamp_in(git_dir: Path) -> str:
    try:
        return f"{(git_dir / _STAMP).stat().st_ino}-{(git_dir / _STAMP).read_bytes().hex()}"
    except OSError:
        return ""


@contextlib.contextmanager
def _editing() -> Iterator[list[Watched]]:
    with disk.locked(folder() / "repositories.lock"):
        before = entries()
        yield (after := list(before))
        if after != before:
            disk.write_file(list_file(), shapes.dumps(_WatchList(_FORMAT, after)))
