"""`watch --install` and `--uninstall`: one service for all of a user's watched repositories."""

import contextlib
import shlex
import sys
from pathlib import Path
from typing import NamedTuple

from git_teleport import caller, disk
from git_teleport.errors import Failure, NotFound
from git_teleport.integration.service_managers import MANAGERS, ServiceManager
from git_teleport.repo.checkout import Checkout
from git_teleport.session import watched
from git_teleport.stores.ahead import FetchedAhead
from git_teleport.stores.choose import chosen_location, is_hub, open_store

# Those that all repositories have in common. The rest are kept with each.
_VARIABLES = ("HOME", "PATH", "PYTHONPATH", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME")


class ServiceReceipt(NamedTuple):
    repository: str | None  # that was added or removed
    follow: bool
    repositories: list[str]  # all that are watched now
    manager: str | None  # "systemd" or "launchd"; None if neither runs the service
    unit: str | None  # the manager's file
    command: str  # what a manager runs, or else the user must


def install(
    checkout: Checkout,
    terms: watched.WatchTerms | None = None,
    store: str | None = None,
    *,
    dry_run: bool = False,
) -> ServiceReceipt:
    """Watch this repository, and see that the service runs. `terms` amend any earlier ones."""
    if not (checkout.is_bare or (checkout.top / ".git").exists()):
        raise Failure(
            "not_a_repository",
            f"no .git leads from '{checkout.top}' to its repository, so a service cannot find it",
            hint="run 'git teleport watch' there instead",
        )
    open_store(store, checkout.config)  # a missing key or token is best heard of now
    manager = next((each for each in MANAGERS if each.answers()), None)
    variables = {name: caller.environ()[name] for name in _VARIABLES if caller.environ().get(name)}
    definition = manager.definition(_command(), variables) if manager else b""
    earlier, path = watched.entry_of(checkout), str(watched.home_of(checkout))
    terms = (terms or watched.WatchTerms()).over(earlier.terms if earlier else watched.WatchTerms())
    others = [each.path for each in watched.entries() if each != earlier]
    if not dry_run:
        if manager:
            _keep_token(chosen_location(store, checkout.config))
        watched.add(checkout, terms, store)
        if manager:
            manager.start(is_changed=_write(manager.unit, definition))
    return _receipt(path, bool(terms.follow), [*others, path], manager)


def uninstall(checkout: Checkout | None, *, every: bool, dry_run: bool = False) -> ServiceReceipt:
    """Stop watching this repository, or `every` one. The service goes with the last.

    Outside a repository, those that are no longer there are meant.
    """
    listed = watched.entries()
    if every:
        gone = listed
    elif checkout:
        gone = [each for each in (watched.entry_of(checkout),) if each]
    else:
        gone = [each for each in listed if each.is_missing]
    if listed and not gone:
        raise NotFound(
            "this repository is not watched" if checkout else "this is no watched repository",
            hint="run this in one that is, or run 'git teleport watch --uninstall --all'",
        )
    left, manager = [each.path for each in listed if each not in gone], installed_manager()
    if not dry_run:
        if manager and not left:
            manager.remove()
        for each in gone:
            watched.remove(each.path)
        if checkout and not watched.entry_of(checkout):
            disk.remove(FetchedAhead(checkout.shared_state).folder)
    return _receipt(gone[0].path if len(gone) == 1 else None, False, left, manager)


def installed_manager() -> ServiceManager | None:
    return next((each for each in MANAGERS if each.unit.exists()), None)


def _receipt(
    repository: str | None, follow: bool, repositories: list[str], manager: ServiceManager | None
) -> ServiceReceipt:
    name, unit = (manager.name, str(manager.unit)) if manager else (None, None)
    return ServiceReceipt(repository, follow, repositories, name, unit, shlex.join(_command()))


def _command() -> list[str]:
    """By a link on PATH if one leads to this copy, since an upgrade may move the copy itself."""
    script = Path(sys.executable).with_name("git-teleport")
    for folder in caller.environ().get("PATH", "").split(":"):
        with contextlib.suppress(OSError):
            if (link := Path(folder, script.name)).is_absolute() and link.samefile(script):
                return [str(link), "watch", "--all"]
    return [sys.executable, "-P", "-m", "git_teleport", "watch", "--all"]


def _write(unit: Path, definition: bytes) -> bool:
    """Whether that changed one that was there."""
    before = unit.read_bytes() if unit.exists() else None
    if before != definition:
        unit.parent.mkdir(parents=True, exist_ok=True)
        with disk.replacing(unit, mode=0o644) as file:
            file.write(definition)
    return before not in (None, definition)


def _keep_token(location: str) -> None:
    """The service will not have this shell's variables, and a unit is no place for a secret."""
    if not is_hub(location):
        return
    from git_teleport.stores.hub import token_storage
    from git_teleport.stores.hub.address import hub_url

    url, name = hub_url(location), token_storage.TOKEN_VARIABLE
    token, without = token_storage.find_token(url), {**caller.environ(), name: ""}
    with caller.acting_in(caller.named_directory(), without), contextlib.suppress(Failure):
        token_storage.find_token(url)
        return
    try:
        token_storage.keep_in_keyring(url, token)
    except Failure as failure:
        raise Failure(
            failure.code,
            f"the service will not have {name}, and {failure.message}",
            hint=f"keep the token in a private file: 'git teleport login --plaintext {url}'",
        ) from None
