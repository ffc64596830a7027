"""The work here on one line, compared with what last came or went on it."""

from collections.abc import Sequence
from typing import NamedTuple

from git_teleport.model.descent import DETACHED, Version
from git_teleport.seed.positions import Position
from git_teleport.session.lines import deletion
from git_teleport.session.lines.held import Held
from git_teleport.session.lines.tips import Tip


def settles_a_fork(version: Version, tips: Sequence[Tip]) -> bool:
    """Work at that version has had tips that differ.

    It must be sent even if it equals one, or other machines would go on trying to merge the rest.
    """
    had = (tip for tip in tips if tip.point.is_within(version) and not tip.ends_line)
    return len({tip.fingerprint for tip in had}) > 1


class LocalWork(NamedTuple):
    held: Held
    position: Position | None
    is_unpushed: bool
    is_parked: bool  # the position's edits are not here

    @classmethod
    def of(
        cls, held: Held, position: Position | None, *, is_unpushed: bool, is_a_tip: bool
    ) -> "LocalWork":
        is_parked = position and position.is_parked and not (is_a_tip and position.has_wip)
        return cls(held, position, is_unpushed, bool(is_parked))

    @property
    def taken(self) -> Version:
        return self.position.version if self.position and not self.is_parked else {}

    @property
    def is_unfinished(self) -> bool:
        return self.held.has_wip or self.is_unpushed

    def is_behind(self, tip: Tip) -> bool:
        """Whether the tip descends from all that has come or gone."""
        return bool(self.position and self.position.is_behind(tip.point))

    def is_unsent(self, tips: Sequence[Tip], open_tips: Sequence[Tip]) -> bool:
        """Given that it equals none of them."""
        held, position = self.held, self.position
        if not position:
            is_deleted = not held.has_wip and deletion.deletion_of(held.head, None, tips)
            return self.is_unfinished and not is_deleted
        if self._is_unchanged and deletion.is_stored(position, tips):
            return False
        # The store may still offer what has been pushed past, or dropped, here.
        return not self._has_nothing or any(
            tip.point.is_within(self.taken) and (position.is_direct or not tip.has_wip)
            for tip in open_tips
        )

    def gives_way_to(self, tip: Tip) -> bool:
        """So that no merge is needed."""
        held = self.held
        if self._has_nothing or (self._is_unchanged and self.is_behind(tip)):
            return True
        if held.latest in tip.ancestors:  # it went by way of a job
            return True
        is_fresh = not (held.has_wip or (self.position and self.position.head))
        return is_fresh and (held.head == tip.head or held.head in tip.commits)

    def is_finished_by(self, closed: Tip) -> bool:
        """That tip has merged or dropped what is here, which would be in the way of a pull."""
        held, position = self.held, self.position
        if not position or closed.ends_line or closed.has_wip or not self.is_behind(closed):
            return False
        was_reset = closed.is_empty and self.is_unpushed and held.line != DETACHED
        return (held.is_as_marked and position.has_wip) or (was_reset and self._is_unchanged)

    @property
    def _had_wip(self) -> bool:
        return bool(self.position and self.position.has_wip and not self.is_parked)

    @property
    def _has_nothing(self) -> bool:
        """To drop edits is a change too."""
        return not (self.is_unfinished or self._had_wip)

    @property
    def _is_unchanged(self) -> bool:
        held, position = self.held, self.position
        is_clean = not (self._had_wip or held.has_wip)
        return held.is_as_marked or bool(position and position.head == held.head and is_clean)
