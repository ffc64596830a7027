"""Putting back the carried files that the last arrival displaced."""

import contextlib
from collections.abc import Callable

from git_teleport.repo.checkout import Checkout
from git_teleport.repo.refnames import short_name
from git_teleport.repo.work_trees import work_trees
from git_teleport.seed.restore.undo import newest_point
from git_teleport.session.carry import files, placement
from git_teleport.session.carry.inventory import Inventory
from git_teleport.session.carry.names import is_in_use
from git_teleport.session.receipts import CARRIED_ARRIVAL, UndoReceipt


def make_undoable(checkout: Checkout, *, was_alone: bool) -> None:
    """Tie what has just been delivered to the arrival that is newest."""
    with (inventory := Inventory(checkout)).editing() as entries:
        inventory.entries = entries._replace(point=newest_point(checkout), was_alone=was_alone)


def undo_with_carried(
    checkout: Checkout, undo_work: Callable[[], UndoReceipt], *, dry_run: bool
) -> UndoReceipt:
    """If they came alone, the work stays as it is. A sync's come from every work tree."""
    if not is_in_use(checkout):
        return undo_work()
    point = newest_point(checkout)
    found = {tree: Inventory(tree) for tree in work_trees(checkout)}
    found = {t: i for t, i in found.items() if i.entries.displaced and i.entries.point == point}
    alone = {t: i for t, i in found.items() if i.entries.was_alone}
    if any(tree.top == checkout.top for tree in alone):
        branch = short_name(checkout.current_branch() or "HEAD")
        receipt = UndoReceipt(CARRIED_ARRIVAL, branch, checkout.resolve("HEAD"), 0, [])
        found = {tree: each for tree, each in alone.items() if tree.top == checkout.top}
    else:
        receipt = undo_work()
        found = {tree: each for tree, each in found.items() if tree not in alone}
    for tree, inventory in found.items():
        with contextlib.nullcontext() if dry_run else inventory.editing():
            for path in list(inventory.entries.displaced):
                if not placement.obstacle_to(tree, path):
                    receipt = receipt._replace(files=receipt.files + 1)
                    receipt.notes.append(f"puts back {path}, until the next resume or sync")
                    receipt.notes.extend(() if dry_run else _put_back(tree, inventory, path))
    return receipt


def _put_back(checkout: Checkout, inventory: Inventory, path: str) -> list[str]:
    place, holdings, notes = checkout.top / path, inventory.entries.holdings, []
    (digest, before, rival), held = inventory.entries.displaced.pop(path), holdings.get(path)
    if place.exists() and not (
        held and held.is_sent and held.file.digest == files.digest_of(place)
    ):
        copy = placement.set_aside(checkout, inventory, path, inventory.keep_file(place))
        notes.append(f"the {path} that was here is kept as '{copy}'")
    if digest:
        placement.write(place, inventory.content(digest), is_executable=False)
    else:
        place.unlink(missing_ok=True)
    holdings.pop(path, None)
    holdings.update({path: before} if before else {})
    inventory.entries.rivals.update({path: rival} if rival else {})
    return notes
