"""Putting back what an arrival replaced."""

import os
from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from git_teleport.errors import Refusal
from git_teleport.repo.checkout import Checkout
from git_teleport.seed.capture.capture import submodule_names
from git_teleport.seed.manifest import Snapshot
from git_teleport.seed.positions import Positions
from git_teleport.seed.restore.group_reversal import take_back
from git_teleport.seed.restore.journal import (
    Journal,
    retire_pins,
)
from git_teleport.seed.restore.lock import clear_after_kill
from git_teleport.seed.restore.reversal import Undone, return_to
from git_teleport.seed.restore.undo_groups import UndoGroup, UndoGroups, name_of_work_tree

T = TypeVar("T")
_MOST_NAMED = 10


class UndoPoint(NamedTuple):
    """A state that can be put back."""

    number: int
    id: str  # its time in ns
    action: str
    before: Snapshot | None  # None for a group that left this work tree alone
    only_copies: list[str]
    lines: Sequence[str] = ()  # that a group changed, for people


def undo(checkout: Checkout, number: int = 1, *, dry_run: bool = False) -> Undone:
    """Go back to the state before the `number`th newest record."""
    journal = Journal(checkout)
    # An arrival notes on its lock an id that is newer than any record but its own.
    killed, *_ = [None] if dry_run else map(clear_after_kill, with_submodules(checkout))
    if killed and number == 1 and all(each < killed for each in journal.ids()):
        raise Refusal(
            "nothing_to_undo",
            "the last arrival here was killed before it changed anything, and its lock is now gone",
            hint="try it again, or run undo again to take back the one before it",
        )
    if isinstance(entry := numbered(_entries(checkout), number), UndoGroup):
        undone = take_back(checkout, entry, dry_run=dry_run)
    else:
        record = journal.read(entry)
        if number == 1 and record.undoes in journal.ids() and journal.is_unfinished(record):
            record = journal.read(record.undoes or "")  # an undo was cut short, so finish it
        undone = return_to(checkout, record, journal.new_id(), dry_run=dry_run)
    if later := undone.only_copies:
        undone.notes.extend(f"sets aside your later work: {each}" for each in later[:_MOST_NAMED])
        if len(later) > _MOST_NAMED:
            undone.notes.append(f"and {len(later) - _MOST_NAMED} more")
        undone.notes.append("that stays in 'git teleport undo --list' until you take it back")
    return undone


def refuse_if_interrupted(checkout: Checkout) -> None:
    """What half an arrival has left is nobody's work, and must not travel as the newest."""
    journal = Journal(checkout)
    record = next(map(journal.read, journal.ids()), None)
    if not (record and journal.is_unfinished(record)):
        return
    heads = (record.before.snapshot.head, *record.arrived_commits)
    has_travelled_since = Positions(checkout).among(record.positions) != record.positions
    if checkout.resolve("HEAD") in heads and not has_travelled_since:
        raise Refusal(
            "interrupted",
            f"the last {record.action} in '{checkout.top}' stopped half way",
            hint="run 'git teleport undo' there, and try again; "
            "or keep the files as they are with 'git teleport undo --drop 1'",
        )


def undo_points(checkout: Checkout) -> list[UndoPoint]:
    """Newest first."""
    return [_point(checkout, n, entry) for n, entry in enumerate(_entries(checkout), 1)]


def drop_undo_point(checkout: Checkout, point_id: str) -> None:
    for entry in _entries(checkout):
        if isinstance(entry, UndoGroup) and entry.id == point_id:
            UndoGroups(checkout).drop(entry)
        elif entry == point_id:
            for each in with_submodules(checkout):
                Journal(each).drop(point_id)


def clear_leftovers(checkout: Checkout) -> None:
    """Whatever a killed run or the first release left that no undo needs."""
    for each in with_submodules(checkout):
        clear_after_kill(each)
        retire_pins(each)


def point_ids(checkout: Checkout) -> dict[str, bool]:
    """Newest first, each with whether it covers the whole repository."""
    return dict((e, False) if isinstance(e, str) else (e.id, True) for e in _entries(checkout))


def _entries(checkout: Checkout) -> list[str | UndoGroup]:
    """This work tree's own records, by id, and the repository's groups. Newest first."""
    groups, name = UndoGroups(checkout).all(), name_of_work_tree(checkout)
    members = {each for group in groups for each in group.members.get(name, ())}
    entries: dict[str, str | UndoGroup] = {group.id: group for group in groups}
    entries |= {each: each for each in Journal(checkout).ids() if each not in members}
    return [entries[key] for key in sorted(entries, reverse=True)]


def numbered(entries: Sequence[T], number: int) -> T:
    if not entries:
        hint = "undo follows a sync, resume, restore or 'pull --apply'"
        raise Refusal("nothing_to_undo", "there is nothing to undo in this work tree", hint=hint)
    if len(entries) < number:
        hint = "see 'git teleport undo --list'"
        raise Refusal("nothing_to_undo", f"there is no record {number}", hint=hint)
    return entries[number - 1]


def _point(checkout: Checkout, number: int, entry: str | UndoGroup) -> UndoPoint:
    journal = Journal(checkout)
    if isinstance(entry, str):
        record, held = journal.read(entry), journal.only_copies(entry)
        return UndoPoint(number, entry, record.action, record.before.snapshot, held)
    own = [
        each
        for each in entry.members.get(name_of_work_tree(checkout), ())[:1]
        if each in journal.ids()
    ]
    before = journal.read(own[0]).before.snapshot if own else None
    held = UndoGroups(checkout).only_copies(entry)
    return UndoPoint(number, entry.id, entry.action, before, held, entry.lines)


def with_submodules(checkout: Checkout) -> list[Checkout]:
    inner = (Checkout.rooted_at(checkout.top / os.fsdecode(p)) for p in submodule_names(checkout))
    below = (each for each in inner if each and checkout.top in each.top.parents)
    return [checkout, *(found for each in below for found in with_submodules(each))]
