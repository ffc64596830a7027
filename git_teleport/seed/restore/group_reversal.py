"""Taking back a group, and those after it. That is a group too, so it can be taken back."""

from collections.abc import Sequence

from git_teleport.model.descent import STASHES
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.refnames import short_name
from git_teleport.repo.stashes import StashEntry, in_order, stash_list
from git_teleport.repo.work_trees import work_trees
from git_teleport.seed.manifest import Snapshot
from git_teleport.seed.positions import Positions, line_of
from git_teleport.seed.restore import undo_packs
from git_teleport.seed.restore.branches import branches_in_use
from git_teleport.seed.restore.journal import Journal, Record
from git_teleport.seed.restore.local import Local
from git_teleport.seed.restore.reversal import Undone, return_to
from git_teleport.seed.restore.undo_groups import (
    OpenGroup,
    Shelf,
    UndoGroup,
    UndoGroups,
    changed_lines,
    name_of_work_tree,
    nothing_shelved,
    sole_group,
)


def take_back(checkout: Checkout, group: UndoGroup, *, dry_run: bool) -> Undone:
    with sole_group(checkout):
        groups, trees = UndoGroups(checkout), work_trees(checkout)
        since = [each for each in reversed(groups.all()) if each.id >= group.id]
        records, notes = _first_records(trees, since)
        # Any of them may refuse, and then none must have changed.
        undone = [return_to(tree, record, "", dry_run=True) for tree, record in records]
        undoing = OpenGroup(checkout, "undo")
        for number, (tree, record) in enumerate([] if dry_run else records):
            with undoing.including(tree, _line_of(record)):
                undone[number] = return_to(tree, record, Journal(tree).new_id())
        now, wanted = _reverted(checkout, trees, since, notes)
        if not dry_run:
            for pack in (groups.pack(each.id) for each in since):
                if pack.exists():
                    undo_packs.load(checkout, pack)
            undoing.change(now, wanted)
    own = [u.snapshot for u, (tree, _) in zip(undone, records, strict=True) if tree is checkout]
    return Undone(
        group.action,
        own[0] if own else _as_it_is(checkout),
        sum(each.files for each in undone),
        [*(note for each in undone for note in each.notes), *notes],
        [line for each in undone for line in each.only_copies],
        [*(_line_of(record) for _, record in records), *changed_lines(now, wanted)] or ["nothing"],
    )


def _as_it_is(checkout: Checkout) -> Snapshot:
    if checkout.is_bare:
        empty = checkout.empty_tree
        return Snapshot(checkout.resolve("HEAD"), checkout.current_branch(), empty, empty, empty)
    return Local(checkout).present(()).snapshot


def _line_of(record: Record) -> str:
    return short_name(line_of(record.before.snapshot.working_branch))


def _first_records(
    trees: Sequence[Checkout], groups: Sequence[UndoGroup]
) -> tuple[list[tuple[Checkout, Record]], list[str]]:
    """And a note for each work tree whose record is gone."""
    records, notes = [], []
    for tree in trees:
        name, journal = name_of_work_tree(tree), Journal(tree)
        first = next((each for group in groups for each in group.members.get(name, ())), None)
        if first and first in journal.ids():
            records.append((tree, journal.read(first)))
        elif first:
            notes.append(f"the work tree at '{tree.top}' has had too much since, and stays")
    changed = {name for group in groups for name in group.members}
    for name in sorted(changed - set(map(name_of_work_tree, trees))):
        notes.append(f"the work tree '{name.rpartition('/')[2]}' is gone, so its branch stays")
    return records, notes


def _reverted(
    checkout: Checkout, trees: Sequence[Checkout], groups: Sequence[UndoGroup], notes: list[str]
) -> tuple[Shelf, Shelf]:
    """What is there now, and what should be. Whatever the user has changed since stays."""
    first, last = nothing_shelved(), nothing_shelved()
    added: set[str] = set()
    dropped: dict[str, StashEntry] = {}
    for before, after in ((each.before, each.after) for each in groups):
        first = Shelf(
            before.refs | first.refs,
            before.config | first.config,
            before.positions | first.positions,
        )
        last = Shelf(last.refs | after.refs, last.config | after.config, {})
        gone = {e.oid: e for e in before.stashes or () if e.oid not in after.stash_ids}
        dropped |= {oid: entry for oid, entry in gone.items() if oid not in added}
        added |= after.stash_ids - before.stash_ids - dropped.keys()

    now, wanted = nothing_shelved(), nothing_shelved()
    found, in_use = checkout.lookup(first.refs), branches_in_use(checkout, trees)
    staying = set()
    for name, old in first.refs.items():
        if found.get(name) == old:
            continue
        if found.get(name) == last.refs[name] and name not in in_use:
            now.refs[name], wanted.refs[name] = found.get(name), old
        else:
            reason = "is checked out" if found.get(name) == last.refs[name] else "has moved since"
            notes.append(f"'{short_name(name)}' {reason}, and stays where it is")
            staying.add(name)
    for key, value in first.config.items():
        branch = f"refs/heads/{key.removeprefix('branch.').rpartition('.')[0]}"
        if checkout.config.get(key) == last.config[key] and branch not in staying:
            now.config[key], wanted.config[key] = last.config[key], value
    present = stash_list(checkout)
    listed = {entry.oid for entry in present}
    if added & listed or dropped.keys() - listed:
        back = [entry for oid, entry in reversed(dropped.items()) if oid not in listed]
        kept = [entry for entry in present if entry.oid not in added]
        now, wanted = now._replace(stashes=present), wanted._replace(stashes=in_order(kept, back))
    staying.update(STASHES + oid for oid in added - listed)  # or they would come again
    staying.update(in_use.keys() - first.refs.keys())
    wanted.positions.update({k: v for k, v in first.positions.items() if k not in staying})
    now.positions.update(Positions(checkout).among(wanted.positions))
    return now, wanted
