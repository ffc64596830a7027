"""Taking the carried files, and the choice of them, from the user's own encrypted sessions."""

import contextlib
from collections.abc import Iterable
from typing import Literal, NamedTuple

from git_teleport.errors import Failure, NotFound
from git_teleport.model.carried import Carried, CarriedFile, successor
from git_teleport.model.session import Session
from git_teleport.repo.checkout import Checkout
from git_teleport.seed.positions import line_of
from git_teleport.session.carry import placement
from git_teleport.session.carry.inventory import Holding, Inventory, Occasion, news_among
from git_teleport.session.carry.merge import FileMerger
from git_teleport.session.carry.names import Choices, is_carried
from git_teleport.session.lines.tips import Tip, descent_of
from git_teleport.stores.base import Store

OnConflict = Literal["refuse", "stash", "markers", "wait"]  # the last does not even merge


class Delivered(NamedTuple):
    written: list[str]
    conflicts: list[str]
    notes: list[str]


def deliver(
    checkout: Checkout,
    store: Store,
    tips: Iterable[Tip],
    occasion: Occasion,
    on_conflict: OnConflict = "refuse",
    *,
    chosen: Session | None = None,
    dry_run: bool = False,
) -> Delivered:
    """What is new among the `tips`. One that was `chosen` counts, from whichever work tree."""
    delivery = _Delivery(checkout, store, occasion, on_conflict)
    line = descent_of(chosen).line if chosen else line_of(checkout.current_branch())
    news = {tip.id: tip for tip in news_among(checkout, tips, line) if store.encrypted}
    if dry_run:
        paths = sorted({path for tip in news.values() for path in Inventory(checkout).new_in(tip)})
        return Delivered(paths, [], [f"there is another version of {path}" for path in paths])
    sections: list[Carried] = []
    for name in news:
        with contextlib.suppress(NotFound):  # it has been superseded and pruned since
            session = chosen if chosen and chosen.id == name else store.session(name)
            sections += filter(None, [session.section(Carried)])
    if sections or (store.encrypted and Inventory(checkout).entries.rivals):
        delivery.take(sections)
    return delivery.result


class _Delivery:
    def __init__(
        self, checkout: Checkout, store: Store, occasion: Occasion, on_conflict: OnConflict
    ) -> None:
        self._checkout, self._store, self._on_conflict = checkout, store, on_conflict
        self._inventory, self._occasion = Inventory(checkout), occasion
        self.result = Delivered([], [], [])

    def take(self, sections: list[Carried]) -> None:
        inventory = self._inventory
        with inventory.editing() as entries:
            choices = Choices(self._checkout)
            for section in sections:
                for name, count in section.names.items():
                    entries.names[name] = max(count, entries.names.get(name, 0))
            self.result.notes.extend(choices.adopt(entries.names))
            for file_id in filter(None, (section.history_file_id for section in sections)):
                inventory.unpack_history(self._store.fetch_file(file_id))
            arriving = [each for section in sections for each in section.files.items()]
            arriving += entries.rivals.items()
            # The longest history first, so that a version is not merged before its successor.
            arriving.sort(key=lambda each: -len(each[1].versions))
            for path, theirs in arriving:
                is_wanted = theirs.versions and is_carried(path, choices.names)
                if is_wanted and not inventory.knows(path, theirs.versions[0]):
                    self._take_file(path, theirs)
            for path, rival in list(entries.rivals.items()):
                if inventory.knows(path, rival.versions[0]) or not is_carried(path, choices.names):
                    del entries.rivals[path]
            self.result.conflicts.extend(entries.rivals)
            self.result.notes.extend(map(self._advice, entries.rivals))

    def _take_file(self, path: str, theirs: CarriedFile) -> None:
        checkout, inventory, (written, _, notes) = self._checkout, self._inventory, self.result
        if (obstacle := placement.obstacle_to(checkout, path)) or not placement.ignore(
            checkout, path
        ):
            notes.append(f"{path} was not written: {obstacle or 'git does not ignore it here'}")
            return
        is_here = inventory.content(theirs.digest).exists()
        if not is_here and inventory.keep(self._store.fetch_file(theirs.file_id)) != theirs.digest:
            hint = "send the work again"
            raise Failure("corrupt_file", f"the carried {path} is not what was sent", hint=hint)
        place, held = checkout.top / path, inventory.entries.holdings.get(path)
        present = inventory.keep_file(place) if place.exists() else None
        parents, ours = [held.file] if held else [], held.file if held else None
        is_continued = not ours or theirs.descends_from(ours)
        is_unchanged = present in (None, theirs.digest) or (
            ours and is_continued and present == ours.digest
        )
        outcome = (theirs.digest, False) if is_unchanged else None
        if present and not outcome and self._on_conflict != "wait":
            outcome = self._reconciled(path, present, ours, theirs)
        if not outcome:
            return
        digest, has_markers = outcome
        if digest != present:
            inventory.note_displaced(self._occasion, path, present)
            placement.write(place, inventory.content(digest), is_executable=theirs.is_executable)
            written.append(path)
            notes.append(f"{'brought' if digest == theirs.digest else 'merged'} the carried {path}")
        if is_continued and digest == theirs.digest:
            inventory.entries.holdings[path] = Holding(theirs, is_sent=True)
        else:
            parents = [theirs] if is_continued else [*parents, theirs]
            merged = successor(digest, *parents, is_executable=theirs.is_executable)
            inventory.entries.holdings[path] = Holding(merged, False, has_markers)

    def _reconciled(
        self, path: str, present: str, ours: CarriedFile | None, theirs: CarriedFile
    ) -> tuple[str, bool] | None:
        """What is to be written, and whether that has markers. None leaves the file as it is."""
        checkout, inventory, (_, conflicts, notes) = self._checkout, self._inventory, self.result
        merged = FileMerger(checkout, inventory, ours, theirs).merged(present)
        if merged.digest and merged.is_related and not merged.has_markers:
            return merged.digest, False
        if self._on_conflict == "stash":
            copy = placement.set_aside(checkout, inventory, path, present)
            notes.append(f"your {path} is kept as '{copy}'")
            return theirs.digest, False
        if merged.digest and self._on_conflict == "markers":
            conflicts.append(path)
            return merged.digest, merged.has_markers
        rivals = inventory.entries.rivals
        if path not in rivals or not rivals[path].descends_from(theirs):
            rivals[path] = theirs
        return None

    def _advice(self, path: str) -> str:
        digest = self._inventory.entries.rivals[path].digest
        copy = placement.set_aside(self._checkout, self._inventory, path, digest)
        return (
            f"{path} differs here, and stays; the other version is '{copy}'. Make them equal, or "
            "run 'git teleport resume --stash' or 'git teleport resume --merge --allow-conflicts'"
        )
