"""Putting back what an arrival replaced. What is here now is saved first."""

from typing import NamedTuple

from git_teleport.errors import Refusal
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.refnames import short_name
from git_teleport.repo.trees import parents_of
from git_teleport.seed.capture.capture import submodule_names
from git_teleport.seed.manifest import Snapshot
from git_teleport.seed.marks import Marks
from git_teleport.seed.restore.branches import checked_out_elsewhere
from git_teleport.seed.restore.journal import Destination, Journal, Record, TouchedSubmodule
from git_teleport.seed.restore.local import Local, exclusive
from git_teleport.seed.restore.move import Move
from git_teleport.seed.restore.repository import Module


class Undone(NamedTuple):
    action: str
    snapshot: Snapshot
    files: int
    notes: list[str]


def undo(checkout: Checkout, number: int = 1, *, dry_run: bool = False) -> Undone:
    """Go back to the state before the `number`th newest record."""
    journal = Journal(checkout)
    ids = journal.ids()
    if len(ids) < number:
        raise Refusal(
            "nothing_to_undo",
            "there is nothing to undo in this work tree"
            if not ids
            else f"there is no record {number}",
            hint="see 'git teleport undo --list'"
            if ids
            else "undo follows a resume, restore or pull --apply",
        )
    record = journal.read(ids[number - 1])
    if number == 1 and record.undoes in ids and record.undoes and journal.is_unfinished(record):
        record = journal.read(record.undoes)  # an undo was cut short, so finish it
    return _return_to(checkout, record, journal.new_id(), dry_run=dry_run)


def _return_to(checkout: Checkout, record: Record, new_id: str, *, dry_run: bool = False) -> Undone:
    journal = Journal(checkout)
    elsewhere = checked_out_elsewhere(checkout)
    destination, notes = _sparing_later_commits(checkout, record.before)
    if name := next(
        filter(elsewhere.__contains__, [*destination.refs, destination.snapshot.branch]), None
    ):
        raise Refusal(
            "branch_in_use",
            f"'{short_name(name)}' is checked out at '{elsewhere[name]}'",
            hint="switch that work tree to another branch first",
        )
    with exclusive(checkout):
        journal.load_objects(record)
        local = Local(checkout)
        kept = set(record.kept)
        later = (p for p in local.changes if p not in kept and kept.isdisjoint(parents_of(p)))
        replaced = (set(later) - local.hidden).union(record.touched)
        replaced.update(path for path, change in local.changes.items() if change.stages)
        modules = [(each, Module(checkout, each.path, each.name)) for each in record.submodules]
        now = [each._replace(was_checked_out=bool(m.checked_out())) for each, m in modules]
        for each, module in modules:  # first, since a file may have to take a submodule's place
            if not (each.was_checked_out or dry_run):
                _empty(module, new_id)
        move = Move(local, destination, replaced, force=True)
        move.check_refs()
        notes += (f"takes off {line}" for line in move.dropped_commits())
        undone = Undone(record.action, destination.snapshot, len(move.writes), notes)
        if dry_run:
            return undone
        with move.journalled("undo", new_id, now, undoes=record.id):
            move.write("undo")
            for each, module in modules:
                if each.was_checked_out:
                    _return_submodule(module, record.id, new_id)
        Marks(checkout).set_current(record.label)
        return undone


def _sparing_later_commits(
    checkout: Checkout, before: Destination
) -> tuple[Destination, list[str]]:
    """A branch that the arrival only switched away from is not ours to move."""
    snapshot = before.snapshot
    tip = (
        snapshot.branch and snapshot.branch not in before.refs and checkout.resolve(snapshot.branch)
    )
    if not tip or tip == snapshot.head:
        return before, []
    note = f"'{short_name(snapshot.branch or '')}' has moved since, and stays where it is"
    if snapshot.has_wip or snapshot.operation:
        if not snapshot.head:
            return before, []
        return before._replace(snapshot=snapshot._replace(branch=None)), [note]
    tree = checkout.resolve(tip, "tree") or checkout.empty_tree
    return before._replace(snapshot=Snapshot(tip, snapshot.branch, tree, tree, tree)), [note]


def _return_submodule(module: Module, record_id: str, new_id: str) -> None:
    inner = module.checked_out() or (module.attach() if module.git_dir.is_dir() else None)
    if inner and record_id in (journal := Journal(inner)).ids():
        _return_to(inner, journal.read(record_id), new_id)


def _empty(module: Module, new_id: str) -> None:
    """Take away a submodule that the arrival checked out, saving any work done in it since."""
    if not (inner := module.checked_out()):
        return
    with exclusive(inner):
        local = Local(inner)
        nested = [
            TouchedSubmodule(path, name, True)
            for path, name in submodule_names(inner).items()
            if Module(inner, path, name).checked_out()
        ]
        for each in nested:
            _empty(Module(inner, each.path, each.name), new_id)
        here = local.present(()).snapshot
        nothing = Snapshot(
            here.head, here.branch, here.head_tree, inner.empty_tree, inner.empty_tree
        )
        move = Move(local, Destination(nothing), local.changes, force=True)
        with move.journalled("undo", new_id, nested):
            move.write("undo")
    module.detach()
