"""Which sessions continue which, decided with neither clocks nor host names.

A line is the work on one branch. Each checkout numbers the sessions that it sends on a line, under
a random name, its replica. A version holds the last number that is known from each replica.
"""

from collections.abc import Sequence
from typing import NamedTuple

DETACHED = "HEAD"  # the line of a checkout that is on no branch
STASHES = "refs/stash/"  # each stash is a line, named by its commit
Version = dict[str, int]


class Point(NamedTuple):
    """A session's place in its line."""

    id: str
    replica: str
    version: Version

    def is_within(self, version: Version) -> bool:
        """Whether work at `version` is this session, or descends from it."""
        return version.get(self.replica, 0) >= self.version[self.replica] or self.id in version

    @property
    def inherited(self) -> Version:
        """What work that continues it starts from. Of format 1, its ancestors are not needed."""
        return {self.id: 1} if self.replica == self.id else self.version


class AttachedBase(NamedTuple):
    """The state that a session's line last shared with another tip, after its own was pruned."""

    point: Point
    file_id: str


class Descent(NamedTuple):
    """The "descent" section of a session. A job has one with no replica: it is in no line."""

    line: str
    version: Version
    replica: str = ""
    fingerprint: str = ""  # equal for equal work, submodules included
    has_wip: bool = False
    default_tip: str | None = None  # of the remote's default branch, as the sender had it
    # A few of the files in which it differs from that branch, each with its blob there.
    witnesses: dict[bytes, str] = {}  # noqa: RUF012 (never mutated)
    is_empty: bool = False  # it held nothing that the default branch lacked
    bases: tuple[AttachedBase, ...] = ()
    was_deleted: bool = False  # of an ending: the branch or stash was, and so may be elsewhere


def tips_of(points: Sequence[Point], ancestry: Version) -> list[Point]:
    """Those of one line that nothing descends from. `ancestry` gains all that they do."""
    for point in points:
        for replica, number in point.version.items():
            if (earlier := number - (replica == point.replica)) > ancestry.get(replica, 0):
                ancestry[replica] = earlier
    return [point for point in points if not point.is_within(ancestry)]


def joined(*versions: Version) -> Version:
    found: Version = {}
    for version in versions:
        found |= {name: max(number, found.get(name, 0)) for name, number in version.items()}
    return found


def dominates(version: Version, other: Version) -> bool:
    return all(version.get(name, 0) >= number for name, number in other.items())
