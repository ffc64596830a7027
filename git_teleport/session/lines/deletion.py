"""Deleted branches and stashes. An ending tells other machines, and deletes no session."""

from collections.abc import Collection, Sequence

from git_teleport.model.descent import joined
from git_teleport.seed.positions import Position
from git_teleport.session.lines.tips import Tip


def is_deleted_here(head: str | None, position: Position | None) -> bool:
    return bool(position and position.head and not head)


def untaken(head: str | None, position: Position | None, tips: Sequence[Tip]) -> list[Tip]:
    """The work among them that the repository has never had."""
    found = [tip for tip in tips if not tip.ends_line]
    if position and is_deleted_here(head, position):
        return [tip for tip in found if not _adds_nothing(tip, position)]
    return [tip for tip in found if not (position and tip.point.is_within(position.version))]


def is_stored(position: Position, tips: Sequence[Tip]) -> bool:
    """Or was removed from the store on purpose."""
    return any(position.point.is_within(t.version) and not is_moot(t, position) for t in tips)


def has_parked_edits(
    head: str | None, position: Position | None, tips: Sequence[Tip], closed: Collection[str]
) -> bool:
    """Of a branch that no work tree is on. Not if they were committed, merged or deleted since."""
    if not (position and position.has_wip and (position.is_parked or position.head == head)):
        return False
    above = [t for t in tips if position.point.is_within(t.version) and not is_moot(t, position)]
    return not above or any(not (tip.ends_line or tip.id in closed) for tip in above)


def _adds_nothing(tip: Tip, position: Position) -> bool:
    """To what was deleted here. One that was made after the deletion brings it back."""
    if tip.point.is_within(position.version):
        return True
    is_same = tip.is_stash or (tip.head == position.head and not tip.has_wip)
    return is_same and not (position.is_ended and position.point.is_within(tip.version))


def deletion_of(head: str | None, position: Position | None, tips: Sequence[Tip]) -> Tip | None:
    """The ending that says that this very work was deleted elsewhere, unless that was undone."""
    for tip in (tip for tip in tips if tip.was_deleted and head):
        if not position:
            if tip.head == head:
                return tip
        elif position.head == head and position.is_behind(tip.point) and not is_moot(tip, position):
            return tip
    return None


def is_moot(tip: Tip, position: Position | None) -> bool:
    """An ending that this repository knows of, and has kept the work in spite of."""
    return bool(tip.ends_line and position and tip.point.is_within(position.version))


def ended(position: Position, ending: Tip) -> Position:
    version = joined(position.version, ending.version)
    return Position(ending.point, version, position.head, is_ended=True)


def in_spite_of(position: Position, ending: Tip) -> Position:
    """What undo puts back, so that the next sync sends the work rather than delete it again."""
    return position._replace(version=joined(position.version, ending.version))
