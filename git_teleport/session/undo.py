"""Taking back an arrival, with the carried files that came with it."""

from git_teleport.repo.checkout import Checkout
from git_teleport.seed.restore.undo import undo
from git_teleport.session.carry.undo import undo_with_carried
from git_teleport.session.receipts import UndoReceipt, of_undone


def undo_arrival(checkout: Checkout, number: int, *, dry_run: bool) -> UndoReceipt:
    def undo_work() -> UndoReceipt:
        return of_undone(undo(checkout, number, dry_run=dry_run))

    return undo_work() if number > 1 else undo_with_carried(checkout, undo_work, dry_run=dry_run)
