"""A watched repository's store, which stays open while its key, token and settings hold."""

import time
from collections.abc import Callable

from git_teleport import caller, keychain
from git_teleport.repo.checkout import Checkout
from git_teleport.session.service.feed import Feed, Feeds, Subscriber, Tidings
from git_teleport.session.service.unattended import unattended_config, with_impatient_ssh
from git_teleport.stores.ahead import FetchedAhead
from git_teleport.stores.base import Store
from git_teleport.stores.choose import open_store

_TRUSTED = 60.0  # seconds for which the key and the token are taken not to have been replaced
_SECTIONS = ("teleport.", "remote.", "url.", "http.", "credential.", "ssh.", "core.sshcommand")


class StoreLink:
    def __init__(self, feeds: Feeds, hear: Callable[[Tidings], None]) -> None:
        self._feeds, self._hear = feeds, hear
        self._open: tuple[Subscriber, Feed] | None = None
        self._settings: dict[str, list[str]] = {}
        self._renewed = 0.0

    @property
    def is_open(self) -> bool:
        return self._open is not None

    @property
    def store(self) -> Store:
        assert self._open
        return self._open[0].store

    @property
    def feed(self) -> Feed:
        assert self._open
        return self._open[1]

    def is_outdated(self, checkout: Checkout) -> bool:
        is_old = self.is_open and time.monotonic() > self._renewed + _TRUSTED
        return is_old or _settings_of(checkout) != self._settings

    def renew(self, checkout: Checkout) -> bool:
        """Returns whether it is another store than before. One that is the same stays connected."""
        earlier, self._settings = self._settings, _settings_of(checkout)
        self._renewed, was = time.monotonic(), self._open
        try:
            with caller.acting_in(checkout.top, with_impatient_ssh(checkout.config)):
                store = open_store(None, unattended_config(checkout.config))
        except BaseException as error:
            # A keyring that has been locked since takes nothing away from us.
            if was and earlier == self._settings and isinstance(error, keychain.NoKeyring):
                return False
            self.close()
            raise
        if was and earlier == self._settings and store.viewer == self.store.viewer:
            return False
        store.use_copies(FetchedAhead(checkout.shared_state))
        subscriber = Subscriber(store, caller.environ(), self._hear)
        name = store.location.removeprefix("remote:")
        address = checkout.config.get(f"remote.{name}.url") or store.location
        if address.startswith("."):  # which is another place for each repository
            address = str(checkout.top / address)
        self._open = subscriber, self._feeds.subscribe(address, subscriber)
        if was:
            was[1].unsubscribe(was[0])
        return not was or was[0].store.location != store.location

    def close(self) -> None:
        if self._open:
            self._open[1].unsubscribe(self._open[0])
        self._open = None


def _settings_of(checkout: Checkout) -> dict[str, list[str]]:
    return {k: checkout.config.get_all(k) for k in checkout.config if k.startswith(_SECTIONS)}
