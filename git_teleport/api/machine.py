"""The verbs that set a machine up, and watch its repositories."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from git_teleport.api.base import Actor

if TYPE_CHECKING:
    from git_teleport.integration.service import ServiceReceipt
    from git_teleport.integration.setup.questions import Questions, SetupOptions
    from git_teleport.integration.setup.setup import SetupReceipt
    from git_teleport.session.service.errands import WatchEvent
    from git_teleport.session.watched import WatchTerms
    from git_teleport.stores.encryption.identities import PublicKey


class MachineVerbs(Actor):
    def setup(
        self, options: "SetupOptions | None" = None, questions: "Questions | None" = None
    ) -> "SetupReceipt":
        """Make this instance's store the machine's. What `options` leave open is asked."""
        from git_teleport.integration.setup.questions import SetupOptions
        from git_teleport.integration.setup.setup import set_up

        with self._acting():
            return set_up(self._store, options or SetupOptions(), questions)

    def pairing_line(self) -> str:
        """The secret that `setup` takes as `line` on another machine."""
        from git_teleport.integration.setup.pairing import pairing_line

        with self._acting():
            return pairing_line(self._store)

    def undo_setup(self) -> list[str]:
        """Returns what was taken back."""
        from git_teleport.integration.setup_changes import SetupChanges

        with self._acting():
            return list(SetupChanges().undo())

    def public_keys(self) -> list["PublicKey"]:
        """What others can send for. If the user has no key of any kind, one is made."""
        from git_teleport.repo.config import Config
        from git_teleport.stores.encryption.identities import Identities

        with self._acting():
            return Identities(Config.read()).public_keys()

    def watch(
        self,
        hear: "Callable[[WatchEvent], None]" = lambda _: None,
        *,
        all: bool = False,
        once: bool = False,
        until: Callable[[], bool] = lambda: False,
        terms: "WatchTerms | None" = None,
    ) -> None:
        """Send this work tree's work, or `all` that are watched, whenever it has settled.

        `hear` is told what happens, and `until` is asked every second whether to stop.
        With `all`, this machine's schedules fire too.
        """
        from git_teleport.repo.checkout import Checkout
        from git_teleport.session.service.service import Watch
        from git_teleport.session.watched import WatchTerms

        with self._acting():
            if all:
                from git_teleport.jobs.schedules.clock import ScheduleClock

                terms, collect = terms or WatchTerms(), self._collecting_firings
                watch = Watch(terms, self._store, hear, self._warn, collect)
                with ScheduleClock(hear, self._warn) as clock:
                    if not once:
                        return watch.everything(until, clock.tick)
                    watch.all_once()
                    clock.tick()
                    return clock.finish(None)
            checkout = Checkout.current()
            watch = Watch((terms or WatchTerms()).typed_in(checkout), self._store, hear, self._warn)
            return watch.once(checkout) if once else watch.work_tree(checkout, until)

    def install_service(
        self, terms: "WatchTerms | None" = None, *, dry_run: bool = False
    ) -> "ServiceReceipt":
        """Add this repository to those that are watched, and have systemd or launchd watch them."""
        from git_teleport.integration.service import install
        from git_teleport.repo.checkout import Checkout

        with self._acting():
            checkout = Checkout.bare() or Checkout.current()
            return install(
                checkout, terms and terms.typed_in(checkout), self._store, dry_run=dry_run
            )

    def uninstall_service(self, *, all: bool = False, dry_run: bool = False) -> "ServiceReceipt":
        """Stop watching this repository, or `all`. The service goes with the last."""
        from git_teleport.integration.service import uninstall
        from git_teleport.jobs.schedules import local
        from git_teleport.repo.checkout import Checkout
        from git_teleport.session.surroundings import checkout_if_any

        with self._acting():
            receipt = uninstall(checkout_if_any() or Checkout.bare(), every=all, dry_run=dry_run)
            if not receipt.repositories and any(e.schedule.next_at for e in local.entries()):
                self._warn("without the service, this machine's schedules do not fire")
            return receipt
