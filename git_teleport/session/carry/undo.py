"""Putting back the carried files that the last arrival displaced."""

import contextlib
from collections.abc import Callable

from git_teleport.repo.checkout import Checkout
from git_teleport.repo.refnames import short_name
from git_teleport.session.carry import files, placement
from git_teleport.session.carry.inventory import Inventory
from git_teleport.session.receipts import CARRIED_ARRIVAL, UndoReceipt


def undo_with_carried(
    checkout: Checkout, undo_work: Callable[[], UndoReceipt], *, dry_run: bool
) -> UndoReceipt:
    """If they came alone, the work stays as it is."""
    inventory = Inventory(checkout)
    if not inventory.entries.displaced or inventory.entries.record != placement.newest_record(
        checkout
    ):
        return undo_work()
    if inventory.entries.was_alone:
        branch = short_name(checkout.current_branch() or "HEAD")
        receipt = UndoReceipt(CARRIED_ARRIVAL, branch, checkout.resolve("HEAD"), 0, [])
    else:
        receipt = undo_work()
    with contextlib.nullcontext() if dry_run else inventory.editing():
        paths = [p for p in inventory.entries.displaced if not placement.obstacle_to(checkout, p)]
        for path in paths:
            receipt.notes.append(f"puts back {path}, until the next 'git teleport resume'")
            receipt.notes.extend(() if dry_run else _put_back(checkout, inventory, path))
        if not dry_run:
            inventory.entries.displaced.clear()
    return receipt._replace(files=receipt.files + len(paths))


def _put_back(checkout: Checkout, inventory: Inventory, path: str) -> list[str]:
    place, holdings, notes = checkout.top / path, inventory.entries.holdings, []
    (digest, before), held = inventory.entries.displaced[path], holdings.get(path)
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
    return notes
