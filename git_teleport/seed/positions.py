"""Where a repository stands on each line: the sessions that it has sent or taken there.

Its work trees share these, since a branch may go from one to another. Each has its own HEAD.
"""

import contextlib
import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from git_teleport import disk, shapes
from git_teleport.model.descent import DETACHED, Point, Version, dominates, joined
from git_teleport.repo.checkout import Checkout

_OLD_ANCESTORS = 20


class Position(NamedTuple):
    point: Point  # the last session that came or went, whose id names its mark
    version: Version  # of all that has
    head: str | None = None
    has_wip: bool = False
    took_automatic: bool = False  # the last that came may be pruned while it is still a base
    is_parked: bool = False  # its edits are in the session alone, and not in the work tree
    is_direct: bool = False  # `point` came or went without a store, so none need have it
    is_ended: bool = False  # `point` says that the line was deleted, when it was at `head`

    def is_behind(self, point: Point) -> bool:
        """Whether that session descends from all of it."""
        return dominates(point.version, self.version) or self.point.id in point.version


class _Numbering(NamedTuple):
    replica: str
    reserved: int = 0
    published: int = 0
    session_id: str = ""  # that has the number `reserved`


class _FirstMark(NamedTuple):
    head: str | None
    carried: tuple[bytes, ...]
    lineage: tuple[str, ...]
    tips: dict[str, tuple[str, ...]]
    format: int = 1


class _LineFile(NamedTuple):
    """Each line has a file, so that sending many costs no more for each."""

    key: str
    position: Position | None = None
    numbering: _Numbering | None = None

    def at(self, position: Position) -> "_LineFile":
        numbering, point = self.numbering, position.point
        if numbering and numbering.replica == point.replica:
            published = max(numbering.published, point.version[point.replica])
            numbering = numbering._replace(published=published)
        return _LineFile(self.key, position, numbering)


class _OwnLines(NamedTuple):
    positions: dict[str, Position]


def line_of(branch: str | None) -> str:
    return branch or DETACHED


class Positions:
    def __init__(self, checkout: Checkout) -> None:
        self._checkout = checkout
        self._folder = checkout.shared_state / "lines/positions"
        is_linked = checkout.git_dir != checkout.common_dir
        self._own_head = f"worktrees/{checkout.git_dir.name}/HEAD" if is_linked else DETACHED
        self._adoption = checkout.state / "lines.adopted"
        if not self._adoption.exists():
            self._adopt(_kept_by_work_tree(checkout))

    def recorded(self) -> dict[str, Position]:
        """Every work tree's, whichever has had the edits."""
        entries = filter(None, map(_read, self._folder.glob("*.json")))
        return {each.key: each.position for each in entries if each.position}

    def all(self) -> dict[str, Position]:
        """As this work tree sees them."""
        found = {line: each for line, each in self.recorded().items() if line.startswith("refs/")}
        seen = ((line, self._seen(each)) for line, each in (found | self.among([DETACHED])).items())
        return {line: position for line, position in seen if position}

    def get(self, line: str) -> Position | None:
        return self._seen(self._entry(line).position)

    def among(self, lines: Iterable[str]) -> dict[str, Position | None]:
        return {line: self._entry(line).position for line in lines}

    def reserve(self, line: str, session_id: str, version: Version | None = None) -> Point:
        """The place of the next session that is sent. One that fails only leaves a gap.

        It descends from `version`, or else from what the work tree has had.
        """
        with self._changing(line) as entry:
            position, numbering = self._seen(entry.position), entry.numbering
            if version is None:  # work that was begun without the parked edits lacks them
                version = position.version if position and not position.is_parked else {}
            # After an undo, a higher number would claim descent from what was undone.
            if not numbering or version.get(numbering.replica, 0) != numbering.published:
                numbering = _Numbering(os.urandom(6).hex())
            numbering = numbering._replace(reserved=numbering.reserved + 1, session_id=session_id)
            self._write(entry._replace(numbering=numbering))
        return Point(
            session_id, numbering.replica, version | {numbering.replica: numbering.reserved}
        )

    def unconfirmed(self, line: str) -> str | None:
        """The session that was being sent last, if nothing says that it was published."""
        entry = self._entry(line)
        numbering = entry.numbering if _is_original(self._file(entry.key)) else None
        is_open = numbering and numbering.reserved > numbering.published
        return numbering.session_id if numbering and is_open else None

    def note_sent(
        self, line: str, point: Point, head: str | None, *, has_wip: bool, is_direct: bool = False
    ) -> None:
        with self._changing(line) as entry:
            replica, _, published, _ = entry.numbering or _Numbering("")
            if replica == point.replica and point.version[replica] < published:
                return  # another process was quicker
            took_automatic = bool(entry.position and entry.position.took_automatic)
            sent = Position(point, point.version, head, has_wip, took_automatic)
            self._write(entry.at(sent._replace(is_direct=is_direct)))

    def note_taken(self, line: str, taken: Position) -> None:
        """Its version is worked out here."""
        with self._changing(line) as entry:
            earlier, point = self._seen(entry.position), taken.point
            # Parked edits are not in the work tree, so they count only if the session has them.
            if earlier and earlier.is_parked and not earlier.point.is_within(point.version):
                earlier = None
            version = joined(earlier.version if earlier else {}, point.inherited)
            self._write(entry._replace(position=taken._replace(version=version)))

    def include(self, line: str, version: Version) -> None:
        """The work here descends from that too, though it came by another way."""
        with self._changing(line) as entry:
            earlier = entry.position or Position(Point("", "", {"": 1}), {})
            wider = earlier._replace(version=joined(earlier.version, version))
            self._write(entry._replace(position=wider))

    def put(self, wanted: Mapping[str, Position | None]) -> None:
        for line, position in wanted.items():
            with self._changing(line) as entry:
                if position:
                    self._write(entry.at(position))
                else:
                    for suffix in (".json", ".seal"):
                        self._file(entry.key).with_suffix(suffix).unlink(missing_ok=True)

    def _seen(self, position: Position | None) -> Position | None:
        """Edits that only another work tree has had are as good as parked."""
        if not (position and position.has_wip):
            return position
        is_marked = (self._checkout.state / "marks" / position.point.id).exists()
        return position if is_marked else position._replace(is_parked=True)

    def _file(self, key: str) -> Path:
        return self._folder / f"{hashlib.sha256(os.fsencode(key)).hexdigest()[:32]}.json"

    def _entry(self, line: str) -> _LineFile:
        key = self._own_head if line == DETACHED else line
        return _read(self._file(key)) or _LineFile(key)

    @contextlib.contextmanager
    def _changing(self, line: str) -> Iterator[_LineFile]:
        with disk.locked(self._folder / "lock"):
            entry = self._entry(line)
            # Or two checkouts would give out the same numbers.
            yield entry if _is_original(self._file(entry.key)) else entry._replace(numbering=None)

    def _write(self, entry: _LineFile) -> None:
        disk.write_file(file := self._file(entry.key), shapes.dumps(entry), durable=False)
        disk.write_file(file.with_suffix(".seal"), _identity(file), durable=False)

    def _adopt(self, own: Mapping[str, Position] | None) -> None:
        if own is None:
            return
        with contextlib.suppress(OSError):
            for line, position in own.items():
                with self._changing(line) as entry:
                    if not (entry.position and dominates(entry.position.version, position.version)):
                        self._write(entry._replace(position=position))
            self._adoption.touch()


def _read(file: Path) -> _LineFile | None:
    """Damage only means that work which continues ours is taken for other work."""
    with contextlib.suppress(FileNotFoundError, ValueError):
        return shapes.loads(_LineFile, file.read_bytes())
    return None


def _identity(file: Path) -> bytes:
    """No copy and no restored backup has the same."""
    found = file.stat()
    return f"{found.st_ino} {found.st_ctime_ns}".encode()


def _is_original(file: Path) -> bool:
    with contextlib.suppress(OSError):
        return file.with_suffix(".seal").read_bytes() == _identity(file)
    return False


def _kept_by_work_tree(checkout: Checkout) -> dict[str, Position] | None:
    """As earlier releases kept them. None if nothing has ever come or gone."""
    try:
        return shapes.loads(_OwnLines, (checkout.state / "lines").read_bytes()).positions
    except FileNotFoundError:
        return _from_first_marks(checkout) if (checkout.state / "current").exists() else None
    except ValueError:
        return {}


def _from_first_marks(checkout: Checkout) -> dict[str, Position]:
    """Those named their ancestors, and said where each branch stood."""
    state, found = checkout.state, {}

    def read(label: str) -> _FirstMark | None:
        with contextlib.suppress(OSError, ValueError):
            return shapes.loads(_FirstMark, (state / "marks" / label).read_bytes())
        return None

    latest = read((state / "current").read_text())
    for mark in map(read, reversed(latest.lineage if latest else ())):
        if mark and mark.format == 1:
            branch = next((b for b, tips in mark.tips.items() if tips[:1] == (mark.head,)), None)
            version = dict.fromkeys(mark.lineage[:_OLD_ANCESTORS], 1)
            point = Point(mark.lineage[0], mark.lineage[0], version)
            found[line_of(branch)] = Position(point, version, mark.head, bool(mark.carried))
    return found
