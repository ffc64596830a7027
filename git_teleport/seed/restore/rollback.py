"""Taking back a follow that was cut short. Unlike `undo`, this spares what was edited since."""

import contextlib
from collections.abc import Mapping
from pathlib import Path

from git_teleport.repo.checkout import Checkout
from git_teleport.repo.engine import open_objects
from git_teleport.repo.trees import changed_files, edit_tree
from git_teleport.seed.manifest import Snapshot
from git_teleport.seed.marks import Marks
from git_teleport.seed.restore.journal import FOLLOW, Journal, Record
from git_teleport.seed.restore.local import Local
from git_teleport.seed.restore.lock import clear_after_kill, exclusive
from git_teleport.seed.restore.move import Move
from git_teleport.seed.restore.scratch import clear_dead_folders
from git_teleport.seed.restore.undo import with_submodules


def roll_back(checkout: Checkout, targets: Mapping[Path, Snapshot]) -> bool:
    """`targets` are what it and its submodules were to become. False if there was no need."""
    sites = with_submodules(checkout)[::-1]
    for each in sites:
        if clear_after_kill(each) is not None:
            _clear_ref_locks(each)
        clear_dead_folders(each.top)
    journal = Journal(checkout)
    record = next(map(journal.read, journal.ids()), None)
    if not (record and record.action == FOLLOW and journal.is_unfinished(record)):
        return False
    for each in sites:
        if each.top in targets and record.id in Journal(each).ids():
            _return_to(each, Journal(each).read(record.id), targets[each.top])
    return True


def _clear_ref_locks(checkout: Checkout) -> None:
    """While our lock was on the index, no commit could have been under way."""
    (checkout.git_dir / "HEAD.lock").unlink(missing_ok=True)
    if branch := checkout.current_branch():
        with contextlib.suppress(OSError):
            (checkout.common_dir / f"{branch}.lock").unlink()


def _return_to(checkout: Checkout, record: Record, target: Snapshot) -> None:
    journal, before = Journal(checkout), record.before.snapshot
    with exclusive(checkout):
        journal.load_objects(record)
        local = Local(checkout)
        here = (local.status.head, local.status.branch)
        heads, branches = (before.head, target.head), (before.branch, target.branch)
        if local.operation or here[0] not in heads or here[1] not in branches:
            return  # the user has gone on from there, and the record stays for `undo`
        files = local.present(set(record.touched) - local.unsavable).snapshot.files_tree
        unlike = [changed_files(checkout.git, each.files_tree, files) for each in (before, target)]
        strange = {each.path for each in unlike[1]}
        edits = {path: new for path, _, new in unlike[0] if new and path in strange}
        with open_objects(checkout) as objects:
            tree = edit_tree(objects, before.files_tree, edits)
        raw = {path: oid for path, oid in before.raw.items() if path not in edits}
        destination = record.before._replace(snapshot=before._replace(files_tree=tree, raw=raw))
        move = Move(local, destination, record.touched, force=True, index_only=record.index_only)
        move.refs.check()
        move.copies.save()
        move.write(FOLLOW)
        Marks(checkout).set_current(record.label)
        journal.drop(record.id)
