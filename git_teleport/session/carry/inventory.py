"""What has come and gone of a work tree's carried files, with copies of their recent versions."""

import contextlib
import hashlib
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from git_teleport import disk, shapes
from git_teleport.model.carried import DIGEST_LENGTH, CarriedFile
from git_teleport.repo.checkout import Checkout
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


class InventoryEntries(NamedTuple):
    holdings: dict[str, Holding]
    names: dict[str, int]  # as they last came or went
    rivals: dict[str, CarriedFile]  # versions that conflict with ours, and may leave the store
    displaced: dict[str, Displaced]  # by the last arrival
    point: str | None = None  # the newest undo point just after that
    was_alone: bool = False  # no work came with it, so that the point is an earlier arrival's


class Inventory:
    def __init__(self, checkout: Checkout) -> None:
        self._folder = checkout.state / "carried"
        self.entries = self._read()

    @contextlib.contextmanager
    def editing(self) -> Iterator[InventoryEntries]:
        """What was done before a failure is saved too."""
        with disk.locked(self._folder / "lock"):
            self.entries = self._read()
            try:
                yield self.entries
            finally:
                disk.write_file(self._folder / "inventory", shapes.dumps(self.entries))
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

    def _read(self) -> InventoryEntries:
        """Without it, a file that differs is taken for a conflict, and nothing is lost."""
        with contextlib.suppress(OSError, ValueError):
            return shapes.loads(InventoryEntries, (self._folder / "inventory").read_bytes())
        return InventoryEntries({}, {}, {}, {})

    def _trim(self) -> None:
        entries, displaced = self.entries, self.entries.displaced.values()
        files = [*(each.file for each in entries.holdings.values()), *entries.rivals.values()]
        needed = {self.content(version) for file in files for version in file.parents}
        needed.update(self.content(each.digest) for each in displaced if each.digest)
        for path in {*self._folder.glob("content/*")} - needed:
            path.unlink()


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
