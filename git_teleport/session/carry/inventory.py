"""What has come and gone of a work tree's carried files, with copies of their recent versions."""

import contextlib
import hashlib
import zipfile
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, Self

from git_teleport import disk, shapes
from git_teleport.model.carried import DIGEST_LENGTH, CarriedFile
from git_teleport.repo.checkout import Checkout
from git_teleport.seed.restore.journal import KEPT_RECORDS, Journal
from git_teleport.seed.restore.undo import point_ids
from git_teleport.session.carry.names import Choices, is_carried
from git_teleport.session.lines.tips import Tip
from git_teleport.units import KIB

_LARGEST_BASE = 64 * KIB  # of those that travel


class Holding(NamedTuple):
    file: CarriedFile
    is_sent: bool
    has_markers: bool = False  # a merge here left them


class Displaced(NamedTuple):
    digest: str | None  # None: there was no file
    holding: Holding | None
    rival: CarriedFile | None = None


class Occasion(NamedTuple):
    """What `undo` knows an arrival by."""

    id: str  # that of the work's undo point, if any work came too
    action: str
    is_of_all: bool = False  # of every work tree, as a sync is

    @classmethod
    def after(cls, checkout: Checkout, action: str, *, with_work: bool) -> Self:
        newest = next(iter(point_ids(checkout)), None) if with_work else None
        return cls(newest or Journal(checkout).new_id(), action)


class Displacement(NamedTuple):
    occasion: Occasion
    files: dict[str, Displaced]


class InventoryEntries(NamedTuple):
    holdings: dict[str, Holding]
    names: dict[str, int]  # as they last came or went
    rivals: dict[str, CarriedFile]  # versions that conflict with ours, and may leave the store
    displacements: list[Displacement]  # oldest first


class Inventory:
    def __init__(self, checkout: Checkout) -> None:
        self._checkout, self._folder = checkout, checkout.state / "carried"
        self.entries = self._read()

    @contextlib.contextmanager
    def editing(self) -> Iterator[InventoryEntries]:
        """What was done before a failure is saved too."""
        with disk.locked(self._folder / "lock"):
            self.entries = self._read()
            try:
                yield self.entries
            finally:
                self._save()
                self._trim()

    def content(self, version_or_digest: str) -> Path:
        return self._folder / "content" / version_or_digest[:DIGEST_LENGTH]

    def keep(self, chunks: Iterable[bytes]) -> str:
        """Returns their digest."""
        digest = hashlib.sha256()
        with disk.scratch_directory(self._folder) as scratch:
            with disk.replacing(scratch / "copy") as copy:
                for chunk in chunks:
                    digest.update(chunk)
                    copy.write(chunk)
            disk.private_directory((target := self.content(digest.hexdigest())).parent)
            (scratch / "copy").replace(target)
        return target.name

    def keep_file(self, path: Path) -> str:
        with open(path, "rb") as file:
            return self.keep(disk.read_chunks(file))

    def pack_history(self, files: Iterable[CarriedFile], archive: Path) -> bool:
        """False if they have none."""
        earlier = {self.content(v) for file in files for v in file.parents if v != file.versions[0]}
        earlier = {p for p in earlier if p.exists() and p.stat().st_size <= _LARGEST_BASE}
        with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as packed:
            for path in sorted(earlier):
                packed.write(path, path.name)
        return bool(earlier)

    def unpack_history(self, chunks: Iterable[bytes]) -> None:
        with zipfile.ZipFile(self.content(self.keep(chunks))) as packed:
            for name in packed.namelist():
                if not self.content(name).exists():
                    self.keep([packed.read(name)])

    def knows(self, path: str, version: str) -> bool:
        holding = self.entries.holdings.get(path)
        return bool(holding and version in holding.file.versions)

    def new_in(self, tip: Tip) -> list[str]:
        return [path for path, version in tip.carried.items() if not self.knows(path, version)]

    def note_displaced(self, occasion: Occasion, path: str, digest: str | None) -> None:
        """Before the file is written, and what is known of it changes."""
        holdings, _, rivals, known = self.entries
        if not known or known[-1].occasion != occasion:
            older = known[: 1 - KEPT_RECORDS]
            known[: len(older)] = _still_needed(older, point_ids(self._checkout))
            known.append(Displacement(occasion, {}))
        known[-1].files.setdefault(path, Displaced(digest, holdings.get(path), rivals.get(path)))
        self._save()  # so that a kill leaves no copy that nothing names

    def _save(self) -> None:
        disk.write_file(self._folder / "inventory", shapes.dumps(self.entries))

    def _read(self) -> InventoryEntries:
        """Without it, a file that differs is taken for a conflict, and nothing is lost."""
        with contextlib.suppress(OSError, ValueError):
            return shapes.loads(InventoryEntries, (self._folder / "inventory").read_bytes())
        return InventoryEntries({}, {}, {}, [])

    def _trim(self) -> None:
        holdings, _, rivals, displacements = self.entries
        displaced = [was for each in displacements for was in each.files.values()]
        held = [*holdings.values(), *(was.holding for was in displaced if was.holding)]
        files = [*(each.file for each in held), *rivals.values()]
        files += (was.rival for was in displaced if was.rival)
        needed = {self.content(version) for file in files for version in file.parents}
        needed.update(self.content(each.digest) for each in displaced if each.digest)
        for path in {*self._folder.glob("content/*")} - needed:
            path.unlink()


def _still_needed(older: list[Displacement], points: Collection[str]) -> list[Displacement]:
    """To go back to one of the `points` takes only what each file was at that time."""
    kept: list[Displacement] = []
    for each in older:
        since = kept[-1].occasion.id if kept else ""
        if any(since < point <= each.occasion.id for point in points):
            kept.append(each)
        elif kept:
            kept[-1] = kept[-1]._replace(files=each.files | kept[-1].files)
    return kept


def news_among(checkout: Checkout, tips: Iterable[Tip], line: str) -> list[Tip]:
    """Those with a version or a choice that is new to the work tree, which is on `line`."""
    is_linked = checkout.git_dir != checkout.common_dir
    # Linked work trees often have a .env each, with its own ports.
    tips = [
        t for t in tips if t.carried_names and (t.line == line or not (is_linked or t.is_linked))
    ]
    if not tips or checkout.is_bare:
        return []
    inventory, choices = Inventory(checkout), Choices(checkout)
    return [
        tip
        for tip in tips
        if any(count > choices.counts.get(name, 0) for name, count in tip.carried_names.items())
        or any(is_carried(path, choices.names) for path in inventory.new_in(tip))
    ]
