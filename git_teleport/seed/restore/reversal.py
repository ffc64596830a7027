"""Putting one work tree back as an undo record has it. What is here now is saved first."""

from collections.abc import Sequence
from typing import NamedTuple

from git_teleport.errors import Refusal
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.refnames import short_name
from git_teleport.repo.status import Change
from git_teleport.repo.trees import GITLINK, parents_of
from git_teleport.seed.capture.capture import submodule_names
from git_teleport.seed.manifest import Snapshot
from git_teleport.seed.marks import Marks
from git_teleport.seed.positions import Position, Positions
from git_teleport.seed.restore.branches import checked_out_elsewhere
from git_teleport.seed.restore.journal import (
    Destination,
    Journal,
    Record,
    TouchedSubmodule,
    retire_pins,
)
from git_teleport.seed.restore.local import Local
from git_teleport.seed.restore.lock import exclusive
from git_teleport.seed.restore.move import Move
from git_teleport.seed.restore.repository import Module
from git_teleport.text import printable


class Undone(NamedTuple):
    action: str
    snapshot: Snapshot
    files: int
    notes: list[str]
    only_copies: Sequence[str] = ()  # later work, which is now in the undo record alone
    lines: Sequence[str] = ()  # that a group has put back, for people


def return_to(checkout: Checkout, record: Record, new_id: str, *, dry_run: bool = False) -> Undone:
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
        only_copies: list[str] = []
        for each, module in modules:  # first, since a file may have to take a submodule's place
            if not (each.was_checked_out or dry_run):
                only_copies += _within(each, _empty(module, new_id))
        move = Move(local, destination, replaced, force=True, index_only=record.index_only)
        move.refs.check()
        notes += move.copies.notes
        notes += (f"takes off {line}" for line in move.refs.dropped_commits())
        only_copies += _later_work(move)
        undone = Undone(record.action, destination.snapshot, len(move.writes), notes, only_copies)
        if dry_run:
            return undone
        retire_pins(checkout)
        positions: dict[str, Position | None] = {}
        for later_id in (each for each in journal.ids() if each >= record.id):
            positions |= journal.read(later_id).positions
        with move.journalled("undo", new_id, now, record.id, only_copies, positions):
            move.write("undo")
            for each, module in modules:
                if each.was_checked_out:
                    only_copies += _within(each, _return_submodule(module, record.id, new_id))
                    journal.hold(new_id, only_copies)  # a submodule's record is reached by ours
        if positions:
            Positions(checkout).put(positions)
        Marks(checkout).set_current(record.label)
        return undone


def _later_work(move: Move) -> list[str]:
    """The files and commits that the move takes away, and that no arrival brought."""
    journal = Journal(move.checkout)
    records = list(map(journal.read, journal.ids()))
    known = {oid for record in records for oid in record.arrived_blobs} | move.arriving_blobs
    paths = []
    for path, work in move.present.work.items():
        change = move.local.changes.get(path, Change())
        versions = {each.oid for each in (work, change.staged) if each and each.mode != GITLINK}
        if versions - known - {change.head and change.head.oid}:
            paths.append(printable(path))
    arrived = {oid for record in records for oid in record.arrived_commits}
    commits = [f"the commit on {line}" for line in move.refs.dropped_commits(arrived)]
    paused, coming = move.local.operation, move.destination.snapshot.commits
    if paused and paused.autostashes.difference(arrived, coming):
        commits.append(f"the autostash of the paused {paused.name}")
    return [*sorted(paths), *commits]


def _within(submodule: TouchedSubmodule, only_copies: Sequence[str]) -> list[str]:
    return [f"{printable(submodule.path)}: {each}" for each in only_copies]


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


def _return_submodule(module: Module, record_id: str, new_id: str) -> Sequence[str]:
    inner = module.checked_out() or (module.attach() if module.git_dir.is_dir() else None)
    if inner and record_id in (journal := Journal(inner)).ids():
        return return_to(inner, journal.read(record_id), new_id).only_copies
    return ()


def _empty(module: Module, new_id: str) -> list[str]:
    """Take away a submodule that the arrival checked out, saving any work done in it since."""
    if not (inner := module.checked_out()):
        return []
    with exclusive(inner):
        local = Local(inner)
        nested = [
            TouchedSubmodule(path, name, True)
            for path, name in submodule_names(inner).items()
            if Module(inner, path, name).checked_out()
        ]
        only_copies: list[str] = []
        for each in nested:
            only_copies += _within(each, _empty(Module(inner, each.path, each.name), new_id))
        here = local.present(()).snapshot
        nothing = Snapshot(
            here.head, here.branch, here.head_tree, inner.empty_tree, inner.empty_tree
        )
        move = Move(local, Destination(nothing), local.changes, force=True)
        only_copies += _later_work(move)
        with move.journalled("undo", new_id, nested, only_copies=only_copies):
            move.write("undo")
    module.detach()
    return only_copies
