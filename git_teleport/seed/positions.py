"""Where a work tree stands on each line: the sessions that it has sent or taken there."""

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
    is_parked: bool = False  # a resume of another line took its edits out of the work tree
    is_direct: bool = False  # `point` came or went without a store, so none need have it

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


def line_of(branch: str | None) -> str:
    return branch or DETACHED


def versions_in_every_work_tree(checkout: Checkout) -> Iterator[Version]:
    for git_dir in (checkout.common_dir, *checkout.common_dir.glob("worktrees/*")):
        with contextlib.suppress(OSError, ValueError):
            lines = shapes.loads(_Lines, (git_dir / checkout.state.name / "lines").read_bytes())
            yield from (position.version for position in lines.positions.values())


class Positions:
    def __init__(self, checkout: Checkout) -> None:
        self._checkout = checkout
        self._file, self._seal = checkout.state / "lines", checkout.state / "lines.seal"

    def all(self) -> dict[str, Position]:
        return self._read().positions

    def get(self, line: str) -> Position | None:
        return self.all().get(line)

    def reserve(self, line: str, session_id: str) -> Point:
        """The place of the next session that is sent. One that fails only leaves a gap."""
        with self._changing() as (positions, numberings):
            position, numbering = positions.get(line), numberings.get(line)
            # Work that was begun without the parked edits does not continue them.
            version = position.version if position and not position.is_parked else {}
            # After an undo, a higher number would claim descent from what was undone.
            if not numbering or version.get(numbering.replica, 0) != numbering.published:
                numbering = _Numbering(os.urandom(6).hex())
            numberings[line] = numbering = numbering._replace(reserved=numbering.reserved + 1)
        return Point(
            session_id, numbering.replica, version | {numbering.replica: numbering.reserved}
        )

    def note_sent(
        self, line: str, point: Point, head: str | None, *, has_wip: bool, is_direct: bool = False
    ) -> None:
        with self._changing() as (positions, numberings):
            number, numbering = point.version[point.replica], numberings.get(line)
            if numbering and numbering.replica == point.replica:
                if number < numbering.published:  # another process was quicker
                    return
                numberings[line] = numbering._replace(published=number)
            took_automatic = line in positions and positions[line].took_automatic
            positions[line] = Position(
                point, point.version, head, has_wip, took_automatic, is_direct=is_direct
            )

    def note_taken(self, line: str, taken: Position) -> None:
        """Its version is worked out here."""
        with self._changing() as (positions, _):
            earlier, point = positions.get(line), taken.point
            # Parked edits are not in the work tree, so they count only if the session has them.
            if earlier and earlier.is_parked and not earlier.point.is_within(point.version):
                earlier = None
            version = joined(earlier.version if earlier else {}, point.inherited)
            positions[line] = taken._replace(version=version)

    def include(self, line: str, version: Version) -> None:
        """The work here descends from that too, though it came by another way."""
        with self._changing() as (positions, _):
            unmarked = Position(Point("", "", {"": 1}), {})
            earlier = positions.get(line, unmarked)
            positions[line] = earlier._replace(version=joined(earlier.version, version))

    def among(self, lines: Iterable[str]) -> dict[str, Position | None]:
        positions = self.all()
        return {line: positions.get(line) for line in lines}

    def put_back(self, earlier: Mapping[str, Position | None]) -> None:
        with self._changing() as (positions, _):
            for line, position in earlier.items():
                if position:
                    positions[line] = position
                else:
                    positions.pop(line, None)

    @contextlib.contextmanager
    def _changing(self) -> Iterator[_Lines]:
        with disk.locked(self._checkout.state / "lines.lock"):
            lines = self._read()
            if not self._is_original():  # or two checkouts would give out the same numbers
                lines.numberings.clear()
            yield lines
            disk.write_file(self._file, shapes.dumps(lines), durable=False)
            disk.write_file(self._seal, self._identity(), durable=False)

    def _identity(self) -> bytes:
        """No copy and no restored backup has the same."""
        found = self._file.stat()
        return f"{found.st_ino} {found.st_ctime_ns}".encode()

    def _is_original(self) -> bool:
        with contextlib.suppress(OSError):
            return self._seal.read_bytes() == self._identity()
        return False

    def _read(self) -> _Lines:
        """Damage only means that work which continues ours is taken for other work."""
        try:
            return shapes.loads(_Lines, self._file.read_bytes())
        except FileNotFoundError:
            has_marks = (self._checkout.state / "current").exists()
            return _Lines(self._from_first_release() if has_marks else {}, {})
        except ValueError:
            return _Lines({}, {})

    def _from_first_release(self) -> dict[str, Position]:
        """Its marks named their ancestors, and said where each branch stood."""
        state, found = self._checkout.state, {}

        def read(label: str) -> _FirstMark | None:
            with contextlib.suppress(OSError, ValueError):
                return shapes.loads(_FirstMark, (state / "marks" / label).read_bytes())
            return None

        latest = read((state / "current").read_text())
        for mark in map(read, reversed(latest.lineage if latest else ())):
            if mark and mark.format == 1:
                branch = next(
                    (b for b, tips in mark.tips.items() if tips[:1] == (mark.head,)), None
                )
                version = dict.fromkeys(mark.lineage[:_OLD_ANCESTORS], 1)
                point = Point(mark.lineage[0], mark.lineage[0], version)
                found[line_of(branch)] = Position(point, version, mark.head, bool(mark.carried))
        return found
