"""Which store a handover goes to, and in which one it is looked for."""

import contextlib
from collections.abc import Iterator

from git_teleport.errors import Failure, NotFound
from git_teleport.repo import remotes, urls
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.config import Config
from git_teleport.session.handover.ledger import Ledger
from git_teleport.stores.choose import chosen_location, default_location, location_of, open_store
from git_teleport.stores.encryption.identities import Identities
from git_teleport.stores.handover.area import open_area
from git_teleport.stores.handover.store import HandoverStore


def destination(option: str | None, checkout: Checkout) -> str:
    if found := next(_usual(option, checkout, checkout.config), None):
        return found
    raise Failure(
        "no_shared_store",
        "the store is on this machine only, and the repository has no remote",
        hint="add a remote that you both use; or name a store that they can read with --store",
    )


def store_holding(
    session_id: str,
    option: str | None,
    checkout: Checkout | None,
    config: Config,
    identities: Identities,
) -> HandoverStore | None:
    """None if the name is a branch's, or that of a session of the usual kind."""
    entry = checkout and Ledger(checkout).get(session_id)
    places = [option] if option else [entry.store] if entry else _usual(None, checkout, config)
    searched, failure = [], None
    for location in places:
        store = HandoverStore(open_area(as_known_here(location, checkout), config), identities)
        try:
            if store.has(session_id):
                return store
            searched.append(f"'{store.location}'")
        except Failure as error:
            failure = failure or error
    if checkout and not entry and checkout.resolve(f"refs/heads/{session_id}"):
        return None
    with contextlib.suppress(Failure):  # a script may give a session any id
        open_store(option, config).session(session_id)
        return None
    raise failure or NotFound(
        f"there is no session '{session_id}' in {' or '.join(searched) or 'this store'}",
        hint="name the store that it was sent to with --store; or ask if it has been deleted",
    )


def as_known_here(location: str, checkout: Checkout | None) -> str:
    """The user may reach the same remote by another protocol, or with settings of its own."""
    if checkout and location.startswith("remote:"):
        url = location.removeprefix("remote:")
        for remote in remotes.remotes_of(checkout):
            is_same = urls.address(remote.url) == urls.address(url)
            if is_same and _pushes_to(checkout, remote) == urls.address(url):
                return f"remote:{remote.name}"
    return location


def as_known_elsewhere(location: str, checkout: Checkout) -> str:
    """A remote's name means nothing in another clone, or outside one."""
    for remote in remotes.remotes_of(checkout):
        if location == f"remote:{remote.name}":
            if _pushes_to(checkout, remote) == urls.address(remote.url):
                return f"remote:{remote.url}"
            return location_of(f"remote:{checkout.config.get(f'remote.{remote.name}.pushurl')}")
    return location


def _pushes_to(checkout: Checkout, remote: remotes.Remote) -> urls.Address:
    return urls.address(checkout.config.get(f"remote.{remote.name}.pushurl") or remote.url)


def _usual(option: str | None, checkout: Checkout | None, config: Config) -> Iterator[str]:
    """The user's store, unless nobody else can read it, and then the repository's remote."""
    location = chosen_location(option, config)
    if option or location != default_location():
        yield location
    names = [remote.name for remote in remotes.remotes_of(checkout)] if checkout else []
    name = "origin" if "origin" in names else next(iter(names), None)
    if name and location != f"remote:{name}":
        yield f"remote:{name}"
