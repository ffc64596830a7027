"""Attaching carried files to a session of the user's own."""

import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from git_teleport.errors import Failure
from git_teleport.model.carried import Carried, successor
from git_teleport.model.session import Session
from git_teleport.progress import Progress
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.status import Change
from git_teleport.seed.capture import off_limits, pathspecs
from git_teleport.session.carry import files
from git_teleport.session.carry.inventory import Holding, Inventory
from git_teleport.session.carry.names import SETTING, Choices
from git_teleport.session.lines.tips import Tip
from git_teleport.stores.base import Draft
from git_teleport.units import KIB, format_size

_MOST_FILES = 100
_WORTH_REUSING = 256 * KIB  # a smaller file goes again sooner than a remote can be asked
_MARKER = re.compile(rb"<{7} here\r?\n")


class Luggage:
    """What a send to an encrypted store takes along. Making one changes nothing."""

    def __init__(self, checkout: Checkout, exclude: Sequence[str] = ()) -> None:
        self._checkout, self._inventory, self._choices = (
            checkout,
            Inventory(checkout),
            Choices(checkout),
        )
        found = dict.fromkeys(files.named_paths(checkout), Change(untracked=True))
        found = off_limits.outside(found, off_limits.find(checkout, found))
        exclude = (
            [*exclude, *filter(None, checkout.config.get_all("seed.exclude"))] if found else []
        )
        wanted = found.keys() - pathspecs.matching(checkout, None, exclude, ignored=True)
        reasons = {path: self._reason_to_stay(path) for path in sorted(map(os.fsdecode, wanted))}
        self.paths = [path for path, reason in reasons.items() if not reason]
        self.notes = [f"carrying {', '.join(self.paths)}"] if self.paths else []
        self.notes += (f"not carried: {path} ({why})" for path, why in reasons.items() if why)
        self.has_conflicts = not self._inventory.entries.rivals.keys().isdisjoint(reasons)

    @property
    def is_unsent(self) -> bool:
        """A name that has no file yet is no reason to send. One that was removed is."""
        holdings, told, counts = *self._inventory.entries[:2], self._choices.counts
        if any(counts.get(name, 0) > count and count % 2 for name, count in told.items()):
            return True
        return any(
            not ((held := holdings.get(path)) and held.is_sent)
            or held.file.digest != files.digest_of(self._checkout.top / path)
            for path in self.paths
        )

    def part_in(self, tips: Sequence[Tip]) -> set[tuple[str, object]]:
        """Those of its versions and removals that the `tips` pass on."""
        holdings, told = self._inventory.entries[:2]
        versions = {pair for tip in tips for pair in tip.carried.items()}
        held = {(path, holdings[path].file.versions[0]) for path in self.paths if path in holdings}
        counts = {pair for tip in tips for pair in tip.carried_names.items()}
        removals = {(name, count) for name, count in told.items() if not count % 2}
        return {*(held & versions), *(removals & counts)}

    def check_size(self) -> None:
        from git_teleport.seed.create import DEFAULT_MAX_SIZE

        size = sum((self._checkout.top / path).stat().st_size for path in self.paths)
        most = self._checkout.config.size("seed.maxSize", DEFAULT_MAX_SIZE)
        if len(self.paths) > _MOST_FILES or size > most:
            raise Failure(
                "too_large",
                f"{SETTING} names {len(self.paths)} files of {format_size(size)}, "
                f"and at most {_MOST_FILES} of {format_size(most)} are carried",
                hint="name fewer, after 'git teleport setup --local --no-carry'",
            )

    def attach(self, session: Session, draft: Draft, scratch: Path, progress: Progress) -> Session:
        self.check_size()
        checkout, attached = self._checkout, {}
        # Noted before they go, so that a version which is sent is never one that we do not know.
        with self._inventory.editing() as entries:
            self._choices.save()
            for number, path in enumerate(self.paths):
                digest = self._inventory.keep_file(source := checkout.top / path)
                if not ((held := entries.holdings.get(path)) and held.file.digest == digest):
                    parents = [held.file] if held else []
                    file = successor(digest, *parents, is_executable=files.is_executable(source))
                    held = entries.holdings[path] = Holding(file, is_sent=False)
                shutil.copyfile(self._inventory.content(digest), scratch / f"carried-{number}")
                attached[path] = held.file
            has_history = self._inventory.pack_history(attached.values(), scratch / "history")
        history = [draft.put_file(scratch / "history", progress).id] if has_history else []
        for number, (path, file) in enumerate(attached.items()):
            is_large = (copy := scratch / f"carried-{number}").stat().st_size > _WORTH_REUSING
            if not (is_large and file.file_id and draft.reuse_file(file.file_id)):
                attached[path] = file._replace(file_id=draft.put_file(copy, progress).id)
        is_linked = checkout.git_dir != checkout.common_dir
        section = Carried(self._choices.counts, attached, is_linked, *history)
        own = (each.file_id for each in attached.values())
        file_ids = dict.fromkeys([*session.file_ids, *own, *history])
        return session.with_sections(section)._replace(file_ids=(*file_ids,))

    def _reason_to_stay(self, path: str) -> str | None:
        entries = self._inventory.entries
        if not files.is_regular(place := self._checkout.top / path):
            return "a symlink" if place.is_symlink() else "not a regular file"
        if not os.access(place, os.R_OK):
            return "unreadable"
        if path in entries.rivals:
            return "in conflict; see 'git teleport resume'"
        if not ((held := entries.holdings.get(path)) and held.has_markers):
            return None
        with open(place, "rb") as file:
            return "it has conflict markers" if any(map(_MARKER.fullmatch, file)) else None


def note_carried(checkout: Checkout, section: Carried) -> None:
    """Once it has been published."""
    with Inventory(checkout).editing() as entries:
        entries.names.update(section.names)
        for path, file in section.files.items():
            if (held := entries.holdings.get(path)) and file.descends_from(held.file):
                entries.holdings[path] = Holding(file, is_sent=True)
