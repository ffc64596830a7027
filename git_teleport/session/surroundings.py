"""What most verbs start from: the caller's checkout, its configuration, and the store."""

from typing import TYPE_CHECKING, NamedTuple

from git_teleport.errors import Failure
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.config import Config
from git_teleport.stores.ahead import FetchedAhead
from git_teleport.stores.choose import open_store

if TYPE_CHECKING:
    from git_teleport.stores.base import Store


class Surroundings(NamedTuple):
    checkout: Checkout | None
    config: Config
    store: "Store"


def checkout_if_any() -> Checkout | None:
    try:
        return Checkout.current()
    except Failure as error:
        if error.code != "not_a_repository":
            raise
        return None


def surroundings(store_location: str | None) -> Surroundings:
    """For verbs that also work outside a repository."""
    checkout = checkout_if_any()
    config = checkout.config if checkout else Config.read()
    store = open_store(store_location, config)
    if checkout:
        store.use_copies(FetchedAhead(checkout.shared_state))
    return Surroundings(checkout, config, store)
