"""The repositories that this user has asked to have watched, and on what terms."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from git_teleport import caller, disk, shapes
from git_teleport.errors import Failure
from git_teleport.repo.checkout import Checkout
from git_teleport.stores.choose import is_hub

_FORMAT = 1
_STAMP = "seed/watched"  # in the repository
# What decides where work goes and how it gets there. A service manager passes none of these on.
_VARIABLES = (
    *("GIT_TELEPORT_STORE", "GIT_TELEPORT_KEY_FILE", "PYTHON_KEYRING_BACKEND", "PATH"),
    *("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM"),
    *("GIT_SSH", "GIT_SSH_COMMAND", "GIT_SSH_VARIANT", "SSH_AUTH_SOCK"),
    *("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "SSL_CERT_FILE"),
    *("http_proxy", "https_proxy", "all_proxy", "no_proxy"),
    *("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"),
    *("CLAUDE_CONFIG_DIR", "CODEX_HOME", "KUBECONFIG"),
)


class WatchTerms(NamedTuple):
    """The options of `watch`. None means as it was, or else as configured."""

    follow: bool | None = None
    settle: float | None = None
    keep: int | None = None
    untracked: bool | None = None
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()

    def typed_in(self, checkout: Checkout) -> "WatchTerms":
        """Its pathspecs are the caller's, and are to mean the same in any work tree."""
        from git_teleport.seed.capture.pathspecs import from_top

        if self.keep is not None and self.keep < 1:
            raise Failure("usage", f"keep must be 1 or more, not {self.keep}")
        include, exclude = (
            [from_top(checkout, p) for p in each] for each in (self.include, self.exclude)
        )
        return self._replace(include=tuple(include), exclude=tuple(exclude))

    def over(self, earlier: "WatchTerms") -> "WatchTerms":
        """What these leave open is as it was."""
        pairs = zip(self, earlier, strict=True)
        chosen: list[Any] = [old if new in (None, ()) else new for new, old in pairs]
        return WatchTerms(*chosen)


class Watched(NamedTuple):
    path: str  # the main work tree's top, or a bare repository
    terms: WatchTerms = WatchTerms()
    variables: dict[str, str] = {}  # noqa: RUF012 (never mutated)
    stamp: str = ""  # by which it is known again after a move

    @property
    def is_missing(self) -> bool:
        return not (has_work_tree(path := Path(self.path)) or is_bare_repository(path))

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


def entry_of(checkout: Checkout) -> Watched | None:
    """Of its repository, whichever work tree that was added from, and wherever it was then."""
    return next((each for each in entries() if _is_for(each, checkout)), None)


def add(checkout: Checkout, terms: WatchTerms | None = None, store: str | None = None) -> Watched:
    """Adding it again replaces its variables, and those of its terms that are given."""
    variables = present_variables() | ({"GIT_TELEPORT_STORE": anchored(store)} if store else {})
    with _editing() as listed:
        earlier = next((each for each in listed if _is_for(each, checkout)), None)
        if earlier:
            listed.remove(earlier)
        terms = (terms or WatchTerms()).over(earlier.terms if earlier else WatchTerms())
        entry = Watched(str(home_of(checkout)), terms, variables, stamped(checkout))
        listed.append(entry)
    return entry


def remove(path: str | Path) -> bool:
    """By the path that it is listed under. False if it was not."""
    with _editing() as listed:
        count = len(listed)
        listed[:] = [each for each in listed if each.path != str(path)]
        return len(listed) < count


def amend(path: str, new_path: Path, **variables: str) -> None:
    with _editing() as listed:
        for number, each in enumerate(listed):
            if each.path == path:
                listed[number] = each._replace(
                    path=str(new_path), variables=each.variables | variables
                )


def present_variables() -> dict[str, str]:
    found = {name: caller.environ()[name] for name in _VARIABLES if name in caller.environ()}
    places = ("GIT_TELEPORT_STORE", "GIT_TELEPORT_KEY_FILE")
    return found | {name: anchored(found[name]) for name in places if found.get(name)}


def anchored(location: str) -> str:
    """A file or a store, named so that it means the same in any directory."""
    kind, name = ("remote:", location[7:]) if location.startswith("remote:") else ("", location)
    is_path = name.startswith(("./", "../")) if kind else not is_hub(name)
    return f"{kind}{caller.path(name)}" if is_path else location


def home_of(checkout: Checkout) -> Path:
    """What stands for a repository in the list."""
    if checkout.git_dir == checkout.common_dir:
        return checkout.top
    is_plain = checkout.common_dir.name == ".git" and not checkout.config.boolean("core.bare")
    return checkout.common_dir.parent if is_plain else checkout.common_dir


def has_work_tree(path: Path) -> bool:
    """Not just a .git folder, which a write that was under way during a move may have made."""
    return os.path.isfile(path / ".git") or os.path.isfile(path / ".git/HEAD")


def is_bare_repository(path: Path) -> bool:
    return os.path.isfile(path / "HEAD")


def stamped(checkout: Checkout) -> str:
    """What its repository will be known by after a move."""
    if not _stamp_in(checkout.common_dir):
        disk.write_file(checkout.common_dir / _STAMP, os.urandom(8).hex().encode())
    return _stamp_in(checkout.common_dir)


def has_moved_to(entry: Watched, git_dir: Path) -> bool:
    """A copy has the same stamp file, but under another inode."""
    return bool(entry.stamp) and _stamp_in(git_dir) == entry.stamp


def _is_for(entry: Watched, checkout: Checkout) -> bool:
    if entry.path == str(home_of(checkout)):
        return True
    return has_moved_to(entry, checkout.common_dir) and not has_work_tree(Path(entry.path))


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
