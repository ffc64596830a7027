"""The undo records of one work tree.

A record is a JSON file and up to two packs, with the LFS objects that those point to. They stay
outside the object database, and no ref points into them, so neither `git gc` nor
`git push --mirror` can reach them.
"""

import contextlib
import itertools
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from git_teleport import disk, shapes
from git_teleport.errors import Failure
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.git import GitFailed, lines
from git_teleport.seed.manifest import Snapshot
from git_teleport.seed.positions import Position
from git_teleport.seed.restore import undo_packs

VERSION = 1
KEPT_RECORDS = 5
FOLLOW = "follow"  # the action of an arrival that nobody asked for just then
PINS = "refs/teleport/undo/"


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
    # What the move wrote that exists elsewhere too. Anything else here is the user's later work.
    arrived_blobs: tuple[str, ...] = ()
    arrived_commits: tuple[str, ...] = ()
    index_only: tuple[bytes, ...] = ()  # touched in the index, while the file was left alone
    positions: dict[str, Position | None] = {}  # noqa: RUF012 (never mutated) of the lines it moved


class Journal:
    def __init__(self, checkout: Checkout, git_dir: Path | None = None) -> None:
        """`git_dir` names another of the repository's work trees."""
        self._checkout = checkout
        self._directory = (git_dir / checkout.state.name if git_dir else checkout.state) / "undo"
        self._undos = self._directory / "undone"  # what each undid, which outlasts its record

    def new_id(self) -> str:
        """Ids sort by age, even if the clock goes back."""
        groups = (path.stem for path in group_folder(self._checkout).glob("[0-9]*.json"))
        return f"{max([time.time_ns(), *(int(name) + 1 for name in (*self.ids(), *groups))]):020}"

    def ids(self) -> list[str]:
        """Newest first."""
        return sorted((path.stem for path in self._directory.glob("[0-9]*.json")), reverse=True)

    def read(self, record_id: str) -> Record:
        path = self._file(record_id, "json")
        try:
            return shapes.loads(Record, path.read_bytes())
        except ValueError as error:
            raise Failure(
                "bad_record",
                f"the undo record '{path}' cannot be read: {error}",
                hint="delete that file to reach the record before it",
            ) from None

    def is_unfinished(self, record: Record) -> bool:
        return self._file(record.id, "unfinished").exists()

    def was_undone(self, record_id: str) -> bool:
        """And not redone, however long ago. An undo takes back all that came later too."""
        undos = {path.name: path.read_text() for path in self._undos.glob("[0-9]*")}
        undos |= {each: undone for each in self.ids() if (undone := self.read(each).undoes)}
        horizon = self.new_id()  # from here on, all has been taken back
        redone = set()
        for undo in sorted((each for each in undos if each > record_id), reverse=True):
            if undo < horizon:
                redone.add(undos[undo])
            if undo not in redone:
                horizon = min(horizon, undos[undo])
        return horizon <= record_id

    def only_copies(self, record_id: str) -> list[str]:
        """A line for each thing that exists nowhere but in the record."""
        try:
            return shapes.loads(list[str], self._file(record_id, "held").read_bytes())
        except FileNotFoundError:
            return []

    def hold(self, record_id: str, only_copies: Sequence[str]) -> None:
        """A record with `only_copies` never expires."""
        if only_copies:
            disk.write_file(self._file(record_id, "held"), shapes.dumps(only_copies))
        else:
            self._file(record_id, "held").unlink(missing_ok=True)

    def begin(self, record: Record, moving: Iterable[str], arriving: Sequence[str]) -> None:
        """When this returns, the record would survive a power cut.

        The refs in `moving` are about to give way to the commits in `arriving`.
        """
        checkout, (snapshot, refs, _) = self._checkout, record.before
        disk.private_directory(self._directory)
        pack = self._file(record.id, "commits.pack")
        with undo_packs.saving_files(checkout, snapshot, self._file(record.id, "pack")):
            undo_packs.save_commits(
                checkout, snapshot, refs, pack, moving=moving, arriving=arriving
            )
        self._file(record.id, "unfinished").touch()
        if record.action == FOLLOW:
            self._file(record.id, FOLLOW).touch()
        disk.write_file(self._file(record.id, "json"), shapes.dumps(record))

    def add_arrived_commit(self, oid: str) -> None:
        """To the newest record, so that an undo does not take it for the user's later work."""
        record = self.read(self.ids()[0])
        record = record._replace(arrived_commits=(*record.arrived_commits, oid))
        disk.write_file(self._file(record.id, "json"), shapes.dumps(record))

    def finish(self, record: Record) -> None:
        if record.undoes:
            disk.write_file(self._undos / record.id, record.undoes.encode(), durable=False)
        self._file(record.id, "unfinished").unlink(missing_ok=True)
        expiring = [each for each in self.ids() if not self._file(each, "held").exists()]
        followed = [each for each in expiring if self._file(each, FOLLOW).exists()]
        # Following has a share of its own, and the state from before each run of it stays.
        asked = [each for each in expiring if each not in followed]
        within_a_run = {new for new, old in itertools.pairwise(expiring) if old in followed}
        for record_id in (*asked[KEPT_RECORDS:], *within_a_run & {*followed[KEPT_RECORDS:]}):
            self.drop(record_id)

    def drop(self, record_id: str) -> None:
        for suffix in ("json", "unfinished", "held", FOLLOW):
            self._file(record_id, suffix).unlink(missing_ok=True)
        for suffix in ("pack", "commits.pack"):
            undo_packs.remove(self._file(record_id, suffix))

    def load_objects(self, record: Record) -> None:
        """A newer record may have the commits that this one's build on."""
        packs = [self._file(each, "commits.pack") for each in self.ids() if each >= record.id]
        packs += (p for p in group_folder(self._checkout).glob("*.pack") if p.stem >= record.id)
        for pack in filter(Path.exists, [*packs, self._file(record.id, "pack")]):
            undo_packs.load(self._checkout, pack)
        snapshot, git = record.before.snapshot, self._checkout.git
        needed = {*snapshot.commits, *filter(None, record.before.refs.values())}
        try:
            git.run("rev-list", "--quiet", "--stdin", "--not", "--all", stdin=lines(needed))
        except GitFailed as error:
            raise Failure(
                "missing_base",
                "that state builds on commits that have since been deleted here",
                hint="fetch them from a clone that has them, and try again",
                details=error.details,
            ) from None

    def pack_pinned_commits(self) -> None:
        for record_id in self.ids():
            if not (pack := self._file(record_id, "commits.pack")).exists():
                with contextlib.suppress(ValueError):  # it cannot be undone either
                    record = shapes.loads(Record, self._file(record_id, "json").read_bytes())
                    snapshot, refs, _ = record.before
                    undo_packs.save_commits(self._checkout, snapshot, refs, pack)

    def _file(self, record_id: str, suffix: str) -> Path:
        return self._directory / f"{record_id}.{suffix}"


def group_folder(checkout: Checkout) -> Path:
    return checkout.shared_state / "undo"


def retire_pins(checkout: Checkout) -> None:
    """The first release kept each record's commits by refs. Move them into packs."""
    if pins := checkout.refs(PINS):
        for git_dir in (checkout.common_dir, *checkout.common_dir.glob("worktrees/*")):
            Journal(checkout, git_dir).pack_pinned_commits()
        deletions = lines(f"delete {name}" for name in pins)
        checkout.git.run("update-ref", "--no-deref", "--stdin", stdin=deletions)
