"""The undo records of one work tree.

A record is a JSON file and, if there was unfinished work, a pack. Both stay outside the object
database, where neither `git gc` nor `git push --mirror` can reach them. Only commits are kept
alive by refs.
"""

import hashlib
import os
import time
from typing import NamedTuple

from git_teleport import disk, shapes
from git_teleport.errors import Failure
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.git import SMALL_WINDOWS, lines
from git_teleport.seed.manifest import Snapshot

VERSION = 1
KEPT_RECORDS = 5


class Destination(NamedTuple):
    """A state to put a checkout in. None deletes a ref or a setting."""

    snapshot: Snapshot
    refs: dict[str, str | None] = {}  # noqa: RUF012 (never mutated)
    config: dict[str, str | None] = {}  # noqa: RUF012


class TouchedSubmodule(NamedTuple):
    path: bytes
    name: bytes
    was_checked_out: bool


class Record(NamedTuple):
    id: str  # also that of the submodules' records
    action: str
    before: Destination
    touched: tuple[bytes, ...]
    kept: tuple[bytes, ...]  # changed or ignored, and left alone; a folder stands for its content
    label: str | None  # the mark that was current
    submodules: tuple[TouchedSubmodule, ...] = ()
    undoes: str | None = None
    version: int = VERSION


class Journal:
    def __init__(self, checkout: Checkout) -> None:
        self._checkout = checkout
        self._directory = checkout.state / "undo"
        work_tree = os.fsencode(os.path.relpath(checkout.git_dir, checkout.common_dir))
        self._pins = f"refs/teleport/undo/{hashlib.sha256(work_tree).hexdigest()[:8]}/"

    def new_id(self) -> str:
        """Ids sort by age, even if the clock goes back."""
        return f"{max([time.time_ns(), *(int(name) + 1 for name in self.ids())]):020}"

    def ids(self) -> list[str]:
        """Newest first."""
        return sorted((path.stem for path in self._directory.glob("[0-9]*.json")), reverse=True)

    def read(self, record_id: str) -> Record:
        path = self._directory / f"{record_id}.json"
        try:
            return shapes.loads(Record, path.read_bytes())
        except ValueError as error:
            raise Failure(
                "bad_record",
                f"the undo record '{path}' cannot be read: {error}",
                hint="delete that file to reach the record before it",
            ) from None

    def is_unfinished(self, record: Record) -> bool:
        return (self._directory / f"{record.id}.unfinished").exists()

    def was_undone(self, record_id: str) -> bool:
        """And not redone, as far as the records that are kept can tell."""
        undoers = (each for each in self.ids() if self.read(each).undoes == record_id)
        return not all(map(self.was_undone, undoers))

    def begin(self, record: Record) -> None:
        """When this returns, the record would survive a power cut."""
        git, snapshot = self._checkout.git.with_settings(SMALL_WINDOWS), record.before.snapshot
        disk.private_directory(self._directory)
        if snapshot.has_wip or snapshot.raw:
            revisions = [snapshot.index_tree, snapshot.files_tree, *snapshot.blobs]
            revisions += [f"^{snapshot.head_tree}"] if snapshot.head else []
            with disk.replacing(self._directory / f"{record.id}.pack") as file:
                options = ("--revs", "--stdout", "--quiet", "--window=0", "--compression=1")
                git.start("pack-objects", *options, stdin=lines(revisions), stdout=file).output()
        pins = (f"update {self._pins}{oid} {oid}" for oid in _pinned(record))
        git.run("update-ref", "--stdin", stdin=lines(pins))
        (self._directory / f"{record.id}.unfinished").touch()
        disk.write_file(self._directory / f"{record.id}.json", shapes.dumps(record))

    def finish(self, record: Record) -> None:
        (self._directory / f"{record.id}.unfinished").unlink(missing_ok=True)
        self._drop(self.ids()[KEPT_RECORDS:])

    def abandon(self, record: Record) -> None:
        """Forget a record, because nothing was written after all."""
        self._drop([record.id])

    def load_objects(self, record: Record) -> None:
        if (pack := self._directory / f"{record.id}.pack").exists():
            with open(pack, "rb") as file:
                self._checkout.git.start("index-pack", "--stdin", stdin=file).output()

    def _drop(self, ids: list[str]) -> None:
        if not ids:
            return
        unpinned = {oid for record_id in ids for oid in _pinned(self.read(record_id))}
        for record_id in ids:
            for suffix in ("json", "pack", "unfinished"):
                (self._directory / f"{record_id}.{suffix}").unlink(missing_ok=True)
        unpinned.difference_update(*(_pinned(self.read(each)) for each in self.ids()))
        if unpinned:
            deletions = lines(f"delete {self._pins}{oid}" for oid in unpinned)
            self._checkout.git.run("update-ref", "--stdin", stdin=deletions)


def _pinned(record: Record) -> set[str]:
    return {*record.before.snapshot.commits, *filter(None, record.before.refs.values())}
