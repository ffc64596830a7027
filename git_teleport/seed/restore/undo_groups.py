"""Changes to a whole repository that one undo takes back: those of a sync.

A group names the undo records that it left in the work trees, and itself holds what it changed
outside them.
"""

import contextlib
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from git_teleport import disk, shapes
from git_teleport.errors import Failure
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.refnames import short_name
from git_teleport.repo.stashes import StashEntry, edit_stash_list, stash_list
from git_teleport.seed.manifest import Snapshot
from git_teleport.seed.positions import Position, Positions
from git_teleport.seed.restore import undo_packs
from git_teleport.seed.restore.journal import KEPT_RECORDS, Journal, group_folder
from git_teleport.seed.restore.ref_changes import update_refs

_DELETIONS_LAST = 30 * 86400 * 10**9  # ns, as ids are


class Shelf(NamedTuple):
    """Part of what a repository holds outside its work trees. None is what does not exist."""

    refs: dict[str, str | None]
    config: dict[str, str | None]
    positions: dict[str, Position | None]
    stashes: list[StashEntry] | None = None  # the whole list, if it changes

    @property
    def stash_ids(self) -> set[str]:
        return {entry.oid for entry in self.stashes or ()}


class UndoGroup(NamedTuple):
    id: str
    action: str
    before: Shelf
    after: Shelf
    # For each work tree, by its git directory's path in the repository's: its records, oldest first
    members: dict[str, tuple[str, ...]]
    is_finished: bool = True
    lines: tuple[str, ...] = ()  # that it changed, for people

    @property
    def has_deleted(self) -> bool:
        return None in self.after.refs.values() or not self.before.stash_ids <= self.after.stash_ids


def nothing_shelved() -> Shelf:
    return Shelf({}, {}, {})


def changed_lines(before: Shelf, after: Shelf) -> list[str]:
    branches = [short_name(name) for name in after.refs if name.startswith("refs/heads/")]
    return [*branches, *["the stash list"] * (before.stash_ids != after.stash_ids)]


def name_of_work_tree(tree: Checkout) -> str:
    return str(tree.git_dir.relative_to(tree.common_dir))


class UndoGroups:
    def __init__(self, checkout: Checkout) -> None:
        self._checkout, self._folder = checkout, group_folder(checkout)

    def all(self) -> list[UndoGroup]:
        """Newest first."""
        return list(map(self._read, sorted(self._folder.glob("[0-9]*.json"), reverse=True)))

    def save(self, group: UndoGroup) -> None:
        disk.write_file(self._file(group.id, "json"), shapes.dumps(group))

    def pack(self, group_id: str) -> Path:
        """Of the commits that it took the refs off."""
        return self._file(group_id, "pack")

    def only_copies(self, group: UndoGroup) -> list[str]:
        return [
            line for journal, name in self._members(group) for line in journal.only_copies(name)
        ]

    def drop(self, group: UndoGroup) -> None:
        for journal, record_id in self._members(group):
            journal.drop(record_id)
        self._file(group.id, "json").unlink(missing_ok=True)
        undo_packs.remove(self.pack(group.id))

    def expire(self) -> None:
        for group in self.all()[KEPT_RECORDS:]:
            is_recent = time.time_ns() - int(group.id) < _DELETIONS_LAST
            if not ((group.has_deleted and is_recent) or self.only_copies(group)):
                self.drop(group)

    def recover(self) -> None:
        """After a kill, a branch that has moved must not be taken for new work."""
        for group in (each for each in self.all()[:1] if not each.is_finished):
            now, after = self._checkout.lookup(group.after.refs), group.after
            done = (name for name, oid in after.refs.items() if now.get(name) == oid)
            positions = {line: after.positions[line] for line in done if line in after.positions}
            Positions(self._checkout).put(positions)
            self.save(group._replace(is_finished=True))

    def _members(self, group: UndoGroup) -> Iterator[tuple[Journal, str]]:
        for name, record_ids in group.members.items():
            journal = Journal(self._checkout, self._checkout.common_dir / name)
            yield from ((journal, record_id) for record_id in record_ids)

    def _read(self, path: Path) -> UndoGroup:
        try:
            return shapes.loads(UndoGroup, path.read_bytes())
        except ValueError as error:
            message = f"the undo record '{path}' cannot be read: {error}"
            raise Failure("bad_record", message, hint="delete that file") from None

    def _file(self, group_id: str, suffix: str) -> Path:
        return self._folder / f"{group_id}.{suffix}"


class OpenGroup:
    """It leaves no record until something has changed. Hold `sole_group` meanwhile."""

    def __init__(self, checkout: Checkout, action: str) -> None:
        self._checkout, self._groups = checkout, UndoGroups(checkout)
        self.id = Journal(checkout).new_id()
        self._group = UndoGroup(self.id, action, nothing_shelved(), nothing_shelved(), {})
        self.is_recorded = False

    @contextlib.contextmanager
    def including(self, tree: Checkout, line: str) -> Iterator[None]:
        """The undo records that the block leaves in that work tree become part of it."""
        journal, members = Journal(tree), self._group.members
        earlier = set(journal.ids())
        try:
            yield
        finally:
            if new := sorted(set(journal.ids()) - earlier):
                name = name_of_work_tree(tree)
                members[name] = (*members.get(name, ()), *new)
                self._name([line])
                self._save()

    def change(self, before: Shelf, after: Shelf) -> None:
        """Raises GitFailed, with no branch moved, if one of the refs is not as `before` has it."""
        checkout, is_visible = self._checkout, after.refs or after.stashes is not None
        if is_visible:
            self._keep_commits(before, after)
            self._name(changed_lines(before, after))
            self._group = self._group._replace(before=before, after=after, is_finished=False)
            self._save()
        try:
            # Apart, since a new branch may need the name of an old one for its folder.
            for is_deleting in (True, False):
                refs = {n: oid for n, oid in after.refs.items() if (oid is None) == is_deleting}
                update_refs(checkout, before.refs, refs, self._group.action)
        except Failure:
            self._groups.recover()
            raise
        checkout.configure(after.config)
        if after.stashes is not None:
            present = {entry.oid for entry in stash_list(checkout)}
            staying = [
                e for e in after.stashes if e.oid in present or e.oid not in before.stash_ids
            ]
            edit_stash_list(checkout, staying, before.stash_ids - after.stash_ids)
        if after.positions:
            Positions(checkout).put(after.positions)
        if is_visible:
            self._group = self._group._replace(is_finished=True)
            self._save()

    def _keep_commits(self, before: Shelf, after: Shelf) -> None:
        dropped = {oid: oid for oid in before.stash_ids - after.stash_ids}
        empty = self._checkout.empty_tree
        disk.private_directory(group_folder(self._checkout))
        undo_packs.save_commits(
            self._checkout,
            Snapshot(None, None, empty, empty, empty),
            before.refs | dropped,
            self._groups.pack(self._group.id),
            moving=before.refs,
            arriving=[*filter(None, after.refs.values())],
        )

    def _name(self, lines: Iterable[str]) -> None:
        self._group = self._group._replace(lines=(*dict.fromkeys([*self._group.lines, *lines]),))

    def _save(self) -> None:
        self._groups.save(self._group)
        if not self.is_recorded:
            self.is_recorded = True
            self._groups.expire()


def sole_group(
    checkout: Checkout, *, wait: bool = True
) -> contextlib.AbstractContextManager[object]:
    return disk.locked(checkout.shared_state / "sync.lock", wait=wait)
