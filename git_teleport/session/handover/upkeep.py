"""Listing and deleting the handovers that the user has sent. Nothing else ever deletes one."""

from collections.abc import Iterable, Mapping

from git_teleport.errors import Failure, Refusal
from git_teleport.model.session import HANDOVER_ID
from git_teleport.progress import Warn
from git_teleport.session.find import ListedSession, keys_to_search
from git_teleport.session.handover import places
from git_teleport.session.handover.ledger import Ledger
from git_teleport.session.surroundings import Surroundings, checkout_if_any, surroundings
from git_teleport.stores.choose import is_hub, is_on_this_machine_only
from git_teleport.stores.encryption.identities import Identities
from git_teleport.stores.handover.area import open_area
from git_teleport.stores.handover.store import HandoverStore


def sent_handovers(
    here: Surroundings, warn: Warn, *, everywhere: bool, is_store_named: bool
) -> list[ListedSession]:
    """From the user's store, and unless that was named, from others that were sent to from here."""
    checkout, config, store = here
    locations = [] if is_on_this_machine_only(store) and not is_store_named else [store.location]
    if checkout and not is_store_named:
        locations += (
            e.store for e in Ledger(checkout).entries() if not (e.is_taken or e.is_deleted)
        )
    keys = keys_to_search(checkout) if checkout and not everywhere else None
    identities, found = Identities(config), dict[str, ListedSession]()
    for location in {places.as_known_here(each, checkout) for each in {*locations}}:
        try:
            handovers = HandoverStore(open_area(location, config), identities)
            found |= {
                each.id: ListedSession.of(each, handovers) for each in handovers.sessions(keys)
            }
        except Failure as failure:
            warn(f"what was sent for others to '{location}' is not listed: {failure.message}")
    return list(found.values())


def removable_handovers(
    names: Iterable[str], store_option: str | None, *, force: bool
) -> dict[str, HandoverStore]:
    """Those of the names that are handovers, each with its store."""
    found = {}
    for name in filter(HANDOVER_ID.fullmatch, names):
        if not isinstance(store := surroundings(store_option, name).store, HandoverStore):
            continue
        # On a hub, deleting another's session only declines it.
        if not (force or store.is_own(name) or is_hub(store.location)):
            raise Refusal(
                "forbidden",
                f"session {name} was not sent with your key, and others may be waiting for it",
                hint="ask its sender to delete it; or add --force",
            )
        found[name] = store
    return found


def delete_handovers(handovers: Mapping[str, HandoverStore]) -> None:
    """The ledger keeps them, since an answer may yet come."""
    for name, store in handovers.items():
        store.delete_session(name)
        if (checkout := checkout_if_any()) and (entry := Ledger(checkout).get(name)):
            Ledger(checkout).add(entry._replace(is_deleted=True))
