"""Where a repository stands on each line: the sessions that it has sent or taken there.

Its work trees share these, since a branch may go from one to another. Each has its own HEAD.
"""

import contextlib
import os
from collections.abc import Iterable, Iterator, Mapping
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


class _FirstMark(NamedTuple):
    head: str | None
    carried: tuple[bytes, ...]
    lineage: tuple[str, ...]
    tips: dict[str, tuple[str, ...]]
    format: int = 1


class _Lines(NamedTuple):
    positions: dict[str, Position]
    numberings: dict[str, _Numbering]
    adopted: tuple[str, ...] = ()  # the work trees whose own, older records are among these


def line_of(branch: str | None) -> str:
    return branch or DETACHED


class Positions:
    def __init__(self, checkout: Checkout) -> None:
        self._checkout = checkout
        self._file = checkout.shared_state / "lines/positions"
        is_linked = checkout.git_dir != checkout.common_dir
        self._own_head = f"worktrees/{checkout.git_dir.name}/HEAD" if is_linked else DETACHED

    def recorded(self) -> dict[str, Position]:
        """Every work tree's, whichever has had the edits."""
        return self._read().positions

    def all(self) -> dict[str, Position]:
        """As this work tree sees them."""
        found = self.recorded()
        lines = {DETACHED, *(line for line in found if line.startswith("refs/"))}
        return {line: seen for line in lines if (seen := self._seen(found, line))}

    def get(self, line: str) -> Position | None:
        return self._seen(self.recorded(), line)

    def reserve(self, line: str, session_id: str, version: Version | None = None) -> Point:
        """The place of the next session that is sent. One that fails only leaves a gap.

        It descends from `version`, or else from what the work tree has had.
        """
        with self._changing() as (positions, numberings, _):
            position, numbering = self._seen(positions, line), numberings.get(self._key(line))
            if version is None:  # work that was begun without the parked edits lacks them
                version = position.version if position and not position.is_parked else {}
            # After an undo, a higher number would claim descent from what was undone.
            if not numbering or version.get(numbering.replica, 0) != numbering.published:
                numbering = _Numbering(os.urandom(6).hex())
            numbering = numbering._replace(reserved=numbering.reserved + 1)
            numberings[self._key(line)] = numbering
        return Point(
            session_id, numbering.replica, version | {numbering.replica: numbering.reserved}
        )

    def note_sent(
        self, line: str, point: Point, head: str | None, *, has_wip: bool, is_direct: bool = False
    ) -> None:
        with self._changing() as (positions, numberings, _):
            if _note_published(numberings, key := self._key(line), point):
                took_automatic = key in positions and positions[key].took_automatic
                positions[key] = Position(
                    point, point.version, head, has_wip, took_automatic, is_direct=is_direct
                )

    def note_taken(self, line: str, taken: Position) -> None:
        """Its version is worked out here."""
        with self._changing() as (positions, *_):
            earlier, point = self._seen(positions, line), taken.point
            # Parked edits are not in the work tree, so they count only if the session has them.
            if earlier and earlier.is_parked and not earlier.point.is_within(point.version):
                earlier = None
            version = joined(earlier.version if earlier else {}, point.inherited)
            positions[self._key(line)] = taken._replace(version=version)

    def include(self, line: str, version: Version) -> None:
        """The work here descends from that too, though it came by another way."""
        with self._changing() as (positions, *_):
            unmarked = Position(Point("", "", {"": 1}), {})
            earlier = positions.get(self._key(line), unmarked)
            positions[self._key(line)] = earlier._replace(version=joined(earlier.version, version))

    def among(self, lines: Iterable[str]) -> dict[str, Position | None]:
        positions = self.recorded()
        return {line: positions.get(self._key(line)) for line in lines}

    def put(self, wanted: Mapping[str, Position | None]) -> None:
        with self._changing() as (positions, numberings, _):
            for line, position in wanted.items():
                if position:
                    positions[self._key(line)] = position
                    _note_published(numberings, self._key(line), position.point)
                else:
                    positions.pop(self._key(line), None)
                    numberings.pop(self._key(line), None)

    def _key(self, line: str) -> str:
        return self._own_head if line == DETACHED else line

    def _seen(self, positions: Mapping[str, Position], line: str) -> Position | None:
        """Edits that only another work tree has had are as good as parked."""
        position = positions.get(self._key(line))
        if not (position and position.has_wip):
            return position
        is_marked = (self._checkout.state / "marks" / position.point.id).exists()
        return position if is_marked else position._replace(is_parked=True)

    @contextlib.contextmanager
    def _changing(self) -> Iterator[_Lines]:
        with disk.locked(self._file.with_suffix(".lock")):
            lines = self._read()
            if not self._is_original():  # or two checkouts would give out the same numbers
                lines.numberings.clear()
            yield lines
            disk.write_file(self._file, shapes.dumps(lines), durable=False)
            disk.write_file(self._file.with_suffix(".seal"), self._identity(), durable=False)

    def _identity(self) -> bytes:
        """No copy and no restored backup has the same."""
        found = self._file.stat()
        return f"{found.st_ino} {found.st_ctime_ns}".encode()

    def _is_original(self) -> bool:
        with contextlib.suppress(OSError):
            return self._file.with_suffix(".seal").read_bytes() == self._identity()
        return False

    def _read(self) -> _Lines:
        """Damage only means that work which continues ours is taken for other work."""
        lines = _Lines({}, {})
        with contextlib.suppress(FileNotFoundError, ValueError):
            lines = shapes.loads(_Lines, self._file.read_bytes())
        if self._own_head in lines.adopted:
            return lines
        for line, own in _kept_by_work_tree(self._checkout).items():
            other = lines.positions.get(self._key(line))
            if not (other and dominates(other.version, own.version)):
                lines.positions[self._key(line)] = own
        return lines._replace(adopted=(*lines.adopted, self._own_head))


def _note_published(numberings: dict[str, _Numbering], key: str, point: Point) -> bool:
    """False if another process was quicker, with a later one."""
    if (numbering := numberings.get(key)) and numbering.replica == point.replica:
        if (number := point.version[point.replica]) < numbering.published:
            return False
        numberings[key] = numbering._replace(published=number)
    return True


def _kept_by_work_tree(checkout: Checkout) -> dict[str, Position]:
    """As earlier releases kept them."""
    try:
        return shapes.loads(_Lines, (checkout.state / "lines").read_bytes()).positions
    except FileNotFoundError:
        return _from_first_marks(checkout) if (checkout.state / "current").exists() else {}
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
