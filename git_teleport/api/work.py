"""The verbs that move work between checkouts."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from git_teleport import caller
from git_teleport.api.base import Actor, PathName, as_words, require_positive, require_scope

if TYPE_CHECKING:
    from git_teleport.seed.restore.undo import UndoPoint
    from git_teleport.session.destination import Ask
    from git_teleport.session.lines.choice import ChooseLine
    from git_teleport.session.lines.status import StatusReceipt
    from git_teleport.session.receipts import (
        DeliveryReceipt,
        ResumeReceipt,
        SendReceipt,
        UndoReceipt,
    )
    from git_teleport.session.sync.report import SyncReceipt
    from git_teleport.stores.encryption.identities import AskPassphrase


class WorkVerbs(Actor):
    def sync(
        self,
        *,
        untracked: bool | None = None,
        include: PathName | Iterable[PathName] = (),
        exclude: PathName | Iterable[PathName] = (),
        dry_run: bool = False,
    ) -> "SyncReceipt":
        """Exchange every branch, work tree and stash. A line's failure is in the receipt."""
        from git_teleport.session.snapshot import CaptureOptions
        from git_teleport.session.sync.repositories import sync_here

        options = CaptureOptions(untracked, as_words(include), as_words(exclude))
        with self._acting():
            return sync_here(self._store, options, self._progress, self._warn, dry_run=dry_run)

    def sync_all(self, *, dry_run: bool = False) -> Iterator["SyncReceipt"]:
        """Sync each watched repository as it is reached. One's failure is in its receipt."""
        from git_teleport.session.sync.repositories import sync_watched, to_sync

        with self._acting():
            entries = to_sync()
        for entry in entries:
            with self._acting():
                receipt = sync_watched(entry, self._store, self._progress, self._warn, dry_run)
            yield receipt

    def status(self, *, all: bool = False, offline: bool = False) -> "StatusReceipt":
        """Where this checkout stands on each line of work. `offline` goes by what was last seen."""
        from git_teleport.repo.checkout import Checkout
        from git_teleport.session.lines.examination import examining
        from git_teleport.session.surroundings import checkout_if_any

        with self._acting(), examining(checkout_if_any() or Checkout.bare()) as examination:
            from git_teleport.jobs.lists import names_in
            from git_teleport.session.lines.status import status

            also = self._collecting_firings
            receipt = status(examination, self._store, self._warn, also, every=all, offline=offline)
            if not offline and names_in("unsettled"):
                from git_teleport.jobs.follow import settle

                settle(receipt.store, self._warn)
            return receipt

    def send(
        self,
        message: str | None = None,
        *,
        untracked: bool | None = None,
        include: PathName | Iterable[PathName] = (),
        exclude: PathName | Iterable[PathName] = (),
        self_contained: bool = False,
        scope: str | None = None,
        max_size: int | None = None,
        transcript: str | None = None,
        redact: bool = False,
        memory: bool | None = None,
        recipients: PathName | Iterable[PathName] | None = None,
        force: bool = False,
        dry_run: bool = False,
    ) -> "SendReceipt":
        """Put the checkout's commits, index, edits and untracked files in the store.

        With `recipients`, which are public keys or files of them, it is for those people.
        """
        from git_teleport.repo.checkout import Checkout
        from git_teleport.repo.identity import finding_roots
        from git_teleport.session.snapshot import CaptureOptions, take_snapshot
        from git_teleport.stores.choose import open_store

        require_scope(scope)
        with self._acting():
            checkout = Checkout.current()
            options = CaptureOptions(untracked, as_words(include), as_words(exclude))
            asked = (message, self_contained, scope, max_size, transcript, redact)
            if recipients is not None:
                from git_teleport.session.handover.dispatch import hand_over
                from git_teleport.session.send import Sending

                keys, how = as_words(recipients), Sending(*asked, memory=memory)
                reports = self._progress, self._warn
                return hand_over(
                    checkout, keys, self._store, options, how, *reports, dry_run=dry_run
                )
            store = open_store(self._store, checkout.config, purpose=None if dry_run else "send")
            with finding_roots(checkout):
                captured = take_snapshot(checkout, options, store, warn=self._warn)
                from git_teleport.session.already_sent import receipt_if_sent
                from git_teleport.session.send import Sending, receipt_of, rehearse, send

            how = Sending(*asked, memory=memory)
            with store.one_look():
                if not force and (earlier := receipt_if_sent(captured, store, how)):
                    return earlier
                if dry_run:
                    return receipt_of(rehearse(captured, store, how), captured, store, dry_run=True)
                return receipt_of(send(captured, store, how, self._progress), captured, store)

    def resume(
        self,
        id: str | None = None,
        *,
        into: PathName | None = None,
        merge: bool = False,
        allow_conflicts: bool = False,
        stash: bool = False,
        worktree: bool = False,
        require_transcript: bool = False,
        dry_run: bool = False,
        ask: "Ask | None" = None,
        choose: "ChooseLine | None" = None,
        identities: PathName | Iterable[PathName] = (),
        passphrase: "AskPassphrase | None" = None,
    ) -> "ResumeReceipt":
        """Continue sent work, by its id or its branch. By default, whatever is newer than ours."""
        from git_teleport.session.destination import chosen_way
        from git_teleport.session.lines.examination import examining
        from git_teleport.session.surroundings import surroundings

        with self._acting():
            way = chosen_way(
                stash=stash, worktree=worktree, merge=merge, allow_conflicts=allow_conflicts
            )
            directory = None if into is None else caller.path(into).resolve()
            files = [caller.path(each) for each in as_words(identities)]
            here = surroundings(self._store, id, files, passphrase, "take")
            with examining(None if id or into or worktree else here.checkout) as examination:
                from git_teleport.session.resume import ResumeOptions, resume

                asked = (directory, way, allow_conflicts, require_transcript, dry_run, ask, choose)
                options = ResumeOptions(*asked, examination=examination)
                with here.store.one_look():
                    return resume(here, id, options, self._progress, self._warn)

    def send_to(
        self,
        peer: str,
        message: str | None = None,
        *,
        untracked: bool | None = None,
        include: PathName | Iterable[PathName] = (),
        exclude: PathName | Iterable[PathName] = (),
        scope: str | None = None,
        max_size: int | None = None,
        transcript: str | None = None,
        redact: bool = False,
        memory: bool | None = None,
        merge: bool = False,
        allow_conflicts: bool = False,
        stash: bool = False,
        worktree: bool = False,
        force: bool = False,
        dry_run: bool = False,
    ) -> "DeliveryReceipt":
        """Put the work straight into the checkout at `peer`, HOST[:DIR], over ssh."""
        from git_teleport.direct.errand import GiveOptions, TakeOptions
        from git_teleport.direct.near import send_to
        from git_teleport.session.destination import chosen_way

        require_scope(scope)
        way = chosen_way(
            stash=stash, worktree=worktree, merge=merge, allow_conflicts=allow_conflicts
        )
        paths = (*as_words(include),), (*as_words(exclude),)
        giving = GiveOptions(
            message, untracked, *paths, scope, max_size, transcript, redact, force, dry_run, memory
        )
        with self._acting():
            taking = TakeOptions(way, allow_conflicts, force, dry_run)
            return send_to(peer, giving, taking, self._progress, self._warn)

    def resume_from(
        self,
        peer: str,
        *,
        into: PathName | None = None,
        merge: bool = False,
        allow_conflicts: bool = False,
        stash: bool = False,
        worktree: bool = False,
        untracked: bool | None = None,
        include: PathName | Iterable[PathName] = (),
        exclude: PathName | Iterable[PathName] = (),
        transcript: str | None = None,
        redact: bool = False,
        memory: bool | None = None,
        dry_run: bool = False,
        ask: "Ask | None" = None,
    ) -> "ResumeReceipt":
        """Take the work that is in the checkout at `peer`, HOST[:DIR], over ssh."""
        from git_teleport.direct.errand import GiveOptions, TakeOptions
        from git_teleport.direct.near import resume_from
        from git_teleport.session.destination import chosen_way

        way = chosen_way(
            stash=stash, worktree=worktree, merge=merge, allow_conflicts=allow_conflicts
        )
        paths = (*as_words(include),), (*as_words(exclude),)
        giving = GiveOptions(
            None,
            untracked,
            *paths,
            transcript=transcript,
            redact=redact,
            dry_run=dry_run,
            memory=memory,
        )
        with self._acting():
            directory = None if into is None else caller.path(into).resolve()
            taking = TakeOptions(way, allow_conflicts, dry_run=dry_run)
            return resume_from(peer, directory, giving, taking, ask, self._progress, self._warn)

    def undo(
        self, number: int = 1, *, on: str | None = None, dry_run: bool = False
    ) -> "UndoReceipt":
        """Put back what the last arrival replaced, or the `number`th last. `on` is HOST[:DIR]."""
        from git_teleport.repo.checkout import Checkout
        from git_teleport.session.undo import undo_arrival

        require_positive("number", number)
        with self._acting():
            if on is not None:
                from git_teleport.direct.near import undo_on

                return undo_on(on, number, dry_run=dry_run)
            return undo_arrival(Checkout.current_or_bare(), number, dry_run=dry_run)

    def undo_points(self, *, on: str | None = None) -> list["UndoPoint"]:
        """The states that `undo` can put back, newest first."""
        from git_teleport.repo.checkout import Checkout
        from git_teleport.session.undo import undo_points

        with self._acting():
            if on is not None:
                from git_teleport.direct.near import undo_points_on

                return undo_points_on(on)
            return undo_points(Checkout.current_or_bare())

    def drop_undo_point(
        self, number: int, *, on: str | None = None, dry_run: bool = False
    ) -> "UndoPoint":
        """Delete one of those, and any work that only it has."""
        from git_teleport.repo.checkout import Checkout
        from git_teleport.session.undo import drop_undo_point

        require_positive("number", number)
        with self._acting():
            if on is not None:
                from git_teleport.direct.near import drop_undo_point_on

                return drop_undo_point_on(on, number, dry_run=dry_run)
            return drop_undo_point(Checkout.current_or_bare(), number, dry_run=dry_run)
