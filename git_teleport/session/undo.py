"""Taking back an arrival: the work, the carried files that came with it, or those alone."""

from git_teleport.repo.checkout import Checkout
from git_teleport.repo.refnames import short_name
from git_teleport.seed.restore import undo as work
from git_teleport.seed.restore.journal import Journal
from git_teleport.seed.restore.undo import UndoPoint
from git_teleport.session.carry.inventory import Displacement, Occasion
from git_teleport.session.carry.names import is_in_use
from git_teleport.session.carry.undo import Displacements
from git_teleport.session.receipts import UndoReceipt, of_undone


def undo_arrival(checkout: Checkout, number: int, *, dry_run: bool) -> UndoReceipt:
    if not is_in_use(checkout):
        return of_undone(work.undo(checkout, number, dry_run=dry_run))
    carried, ours = Displacements(checkout), work.point_ids(checkout)
    displaced = carried.by_id()
    point_id = work.numbered(sorted({*ours, *displaced}, reverse=True), number)
    if point_id in ours:
        receipt = of_undone(work.undo(checkout, [*ours].index(point_id) + 1, dry_run=dry_run))
        is_of_all = ours[point_id]
    else:
        (_, action, is_of_all), paths = displaced[point_id]
        branch = short_name(checkout.current_branch() or "HEAD")
        receipt = UndoReceipt(action, branch, checkout.resolve("HEAD"), 0, [], [*paths])
    new = (each for each in work.point_ids(checkout) if each not in ours)
    undoing = Occasion(next(new, Journal(checkout).new_id()), "undo", is_of_all)
    count, notes = carried.revert(point_id, undoing, dry_run=dry_run)
    return receipt._replace(files=receipt.files + count, notes=[*receipt.notes, *notes])


def undo_points(checkout: Checkout) -> list[UndoPoint]:
    """Newest first."""
    points = {point.id: point for point in work.undo_points(checkout)}
    if is_in_use(checkout):
        points = {k: _point_of(v) for k, v in Displacements(checkout).by_id().items()} | points
    newest_first = sorted(points, reverse=True)
    return [points[key]._replace(number=number) for number, key in enumerate(newest_first, 1)]


def drop_undo_point(checkout: Checkout, number: int, *, dry_run: bool) -> UndoPoint:
    point = work.numbered(undo_points(checkout), number)
    if not dry_run:
        work.drop_undo_point(checkout, point.id)
        if is_in_use(checkout):
            Displacements(checkout).drop(point.id)
    return point


def _point_of(displacement: Displacement) -> UndoPoint:
    occasion, paths = displacement
    return UndoPoint(0, occasion.id, occasion.action, None, [], [*paths])
