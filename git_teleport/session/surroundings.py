"""What most verbs start from: the caller's checkout, its configuration, and the store."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from git_teleport.errors import Failure
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.config import Config
from git_teleport.stores.choose import Purpose, open_store

if TYPE_CHECKING:
    from git_teleport.stores.base import Store
    from git_teleport.stores.encryption.identities import AskPassphrase


class Surroundings(NamedTuple):
    checkout: Checkout | None
    config: Config
    store: "Store"


# Entered around a look at the store's lines, so that its own requests need not wait for that.
Companion = Callable[[Surroundings], AbstractContextManager[None]]


def checkout_if_any() -> Checkout | None:
    try:
        return Checkout.current()
    except Failure as error:
        if error.code != "not_a_repository":
            raise
        return None


def surroundings(
    store_location: str | None,
    name: str | None = None,
    identities: Sequence[Path] = (),
    passphrase: "AskPassphrase | None" = None,
    purpose: Purpose | None = None,
) -> Surroundings:
    """For verbs that also work outside a repository. If `name` is a handover's, so is the store."""
    from git_teleport.model.session import HANDOVER_ID  # `status --offline` needs neither
    from git_teleport.stores.ahead import FetchedAhead

    checkout = checkout_if_any()
    config = checkout.config if checkout else Config.read()
    if name and HANDOVER_ID.fullmatch(name):
        from git_teleport.session.handover.places import store_holding
        from git_teleport.stores.encryption.identities import Identities

        keys = Identities(config, identities, passphrase)
        if handovers := store_holding(name, store_location, checkout, config, keys):
            return Surroundings(checkout, config, handovers)
    store = open_store(store_location, config, purpose=purpose)
    if checkout:
        store.use_copies(FetchedAhead(checkout.shared_state))
    return Surroundings(checkout, config, store)
