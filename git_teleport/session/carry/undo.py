"""Putting back the carried files that arrivals displaced. That is an arrival too."""

import contextlib

from git_teleport.repo.checkout import Checkout
from git_teleport.repo.work_trees import work_trees
from git_teleport.session.carry import placement
from git_teleport.session.carry.inventory import Displaced, Displacement, Inventory, Occasion


class Displacements:
    """Those that an undo in this work tree reaches: its own, and a sync's in any."""

    def __init__(self, checkout: Checkout) -> None:
        self._checkout = checkout
        self._inventories = {tree: Inventory(tree) for tree in work_trees(checkout)}

    def by_id(self) -> dict[str, Displacement]:
        return {each.occasion.id: each for tree in self._inventories for each in self._in(tree)}

    def drop(self, point_id: str) -> None:
        for inventory in self._inventories.values():
            if any(each.occasion.id == point_id for each in inventory.entries.displacements):
                with inventory.editing() as entries:
                    kept = [each for each in entries.displacements if each.occasion.id != point_id]
                    entries.displacements[:] = kept

    def revert(self, since: str, undoing: Occasion, *, dry_run: bool) -> tuple[int, list[str]]:
        """To the state before the point `since`. Returns how many files that changes, and notes."""
        count, notes = 0, []
        for tree, inventory in self._inventories.items():
            later = [each for each in self._in(tree) if each.occasion.id >= since]
            if not later or not (undoing.is_of_all or tree.top == self._checkout.top):
                continue
            earliest = {path: was for each in reversed(later) for path, was in each.files.items()}
            with contextlib.nullcontext() if dry_run else inventory.editing():
                for path, was in earliest.items():
                    if obstacle := placement.obstacle_to(tree, path):
                        notes.append(f"{path} stays as it is: {obstacle}")
                        continue
                    count += 1
                    notes.append(f"{'puts back' if was.digest else 'removes'} the carried {path}")
                    notes += () if dry_run else _put_back(tree, inventory, path, was, undoing)
        return count, notes

    def _in(self, tree: Checkout) -> list[Displacement]:
        found = self._inventories[tree].entries.displacements
        return [each for each in found if each.occasion.is_of_all or tree.top == self._checkout.top]


def _put_back(
    checkout: Checkout, inventory: Inventory, path: str, was: Displaced, undoing: Occasion
) -> list[str]:
    place, (holdings, _, rivals, _), notes = checkout.top / path, inventory.entries, []
    present, held = inventory.keep_file(place) if place.exists() else None, holdings.get(path)
    if present and present not in (was.digest, held and held.is_sent and held.file.digest):
        copy = placement.set_aside(checkout, inventory, path, present)
        notes.append(f"the {path} that was here is kept as '{copy}'")
    inventory.note_displaced(undoing, path, present)
    if was.digest:
        is_executable = bool(was.holding and was.holding.file.is_executable)
        placement.write(place, inventory.content(was.digest), is_executable=is_executable)
    else:
        place.unlink(missing_ok=True)
    holdings.pop(path, None)
    holdings.update({path: was.holding} if was.holding else {})
    rivals.pop(path, None)
    rivals.update({path: was.rival} if was.rival else {})
    return notes
