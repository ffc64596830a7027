"""The verbs that look at sessions, delete them, or write and read seed files."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, BinaryIO

from git_teleport import caller
from git_teleport.api.base import Actor, PathName, as_words, require_positive, require_scope

if TYPE_CHECKING:
    from git_teleport.jobs.gc import GcReceipt
    from git_teleport.session.destination import Ask
    from git_teleport.session.diff import DiffReceipt, ReadPatch
    from git_teleport.session.find import ListedSession
    from git_teleport.session.receipts import (
        RestoreReceipt,
        SeedReceipt,
    )
    from git_teleport.stores.encryption.identities import AskPassphrase


class StoredVerbs(Actor):
    def sessions(
        self,
        *,
        all: bool = False,
        limit: int | None = None,
        search: str | None = None,
        states: str | Iterable[str] = (),
    ) -> list["ListedSession"]:
        """This repository's sessions, or `all` that the store has. Newest first.

        Each word of `search` must be in the id, title, repository or branch.
        """
        from git_teleport.jobs.follow import settle
        from git_teleport.model.search import Search
        from git_teleport.session.find import matching_sessions, recent_sessions
        from git_teleport.session.handover.upkeep import sent_handovers

        require_positive("limit", limit)
        wanted = Search.checked(search, as_words(states))
        with self._acting():
            checkout, _, store = here = self._surroundings()
            settle(store.location, self._warn)
            scope = None if all else checkout
            if wanted.narrows:
                found = matching_sessions(store, scope, wanted, limit, self._warn)
            else:
                found = recent_sessions(store, scope, limit, self._warn)
            handovers = sent_handovers(
                here, self._warn, everywhere=all, is_store_named=bool(self._store)
            )
            found += filter(wanted.matches, handovers)
            return sorted(found, key=lambda each: each.created, reverse=True)[:limit]

    def diff(
        self,
        id: str | None = None,
        paths: PathName | Iterable[PathName] = (),
        *,
        stat: bool = False,
        uncommitted: bool = False,
        here: bool = False,
        binary: bool = False,
        job: bool = False,
        read: "ReadPatch | None" = None,
        identities: PathName | Iterable[PathName] = (),
        passphrase: "AskPassphrase | None" = None,
    ) -> "DiffReceipt":
        """A session's work as one patch. `read` is given its lines as they come, instead."""
        from git_teleport.session.diff import DiffOptions, diff
        from git_teleport.session.surroundings import surroundings

        options = DiffOptions(as_words(paths), stat, uncommitted, here, binary, job)
        with self._acting():
            if id is None:
                from git_teleport.jobs.latest import latest_job

                id = latest_job().id
            files = [caller.path(each) for each in as_words(identities)]
            around = surroundings(self._store, id, files, passphrase)
            return diff(around, id, options, read, self._progress)

    def gc(
        self,
        older_than: float | None = None,
        *,
        all: bool = False,
        force: bool = False,
        dry_run: bool = False,
    ) -> "GcReceipt":
        """Delete what is superseded or closed, and sessions `older_than` so many seconds."""
        from git_teleport.jobs.gc import collect

        with self._acting():
            here = self._surroundings()
            return collect(
                here, older_than, self._warn, everywhere=all, force=force, dry_run=dry_run
            )

    def remove(self, *ids: str, force: bool = False, dry_run: bool = False) -> list[str]:
        """Delete sessions, whole lines, or uploaded files. Returns their whole ids."""
        from git_teleport.jobs.gc import remove
        from git_teleport.session.handover.upkeep import delete_handovers, removable_handovers

        with self._acting():
            handovers, removed = removable_handovers(ids, self._store, force=force), []
            if others := [name for name in ids if name not in handovers]:
                here = self._surroundings()
                removed = remove(here, others, self._warn, force=force, dry_run=dry_run)
            if not dry_run:
                delete_handovers(handovers)
            return [*removed, *handovers]

    def create_seed(
        self,
        file: PathName | BinaryIO,
        *,
        scope: str | None = None,
        max_size: int | None = None,
        since: str | Iterable[str] = (),
        untracked: bool | None = None,
        include: PathName | Iterable[PathName] = (),
        exclude: PathName | Iterable[PathName] = (),
        force: bool = False,
        dry_run: bool = False,
    ) -> "SeedReceipt":
        """Write the checkout's history, index, edits and untracked files to `file`."""
        from git_teleport.session.seed_file import SeedFile, SeedOptions, create
        from git_teleport.session.snapshot import CaptureOptions

        require_scope(scope)
        chosen = CaptureOptions(untracked, as_words(include), as_words(exclude))
        options = SeedOptions(chosen, scope, max_size, as_words(since), force, dry_run)
        with self._acting():
            return create(SeedFile(file), options, self._progress, self._warn)

    def restore_seed(
        self,
        file: PathName | BinaryIO,
        into: PathName | None = None,
        *,
        stash: bool = False,
        worktree: bool = False,
        dry_run: bool = False,
        ask: "Ask | None" = None,
    ) -> "RestoreReceipt":
        """Recreate the work in `file` in a new directory, or in the checkout."""
        from git_teleport.session.destination import chosen_way
        from git_teleport.session.seed_file import SeedFile, restore

        way = chosen_way(stash=stash, worktree=worktree)
        with self._acting():
            directory = None if into is None else caller.path(into).resolve()
            return restore(SeedFile(file), directory, way, ask, self._progress, dry_run=dry_run)
