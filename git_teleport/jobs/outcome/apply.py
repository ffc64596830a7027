"""Merging what a job changed into the work tree as it is now. HEAD stays put."""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

from git_teleport import disk
from git_teleport.errors import Failure, Refusal
from git_teleport.jobs.outcome.land import take_objects
from git_teleport.jobs.state import JobState
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.engine import open_objects
from git_teleport.repo.reader import stream_blob
from git_teleport.repo.trees import EXECUTABLE, FILE, Entry, changed_files, edit_tree
from git_teleport.seed import limits
from git_teleport.seed.bundle import Bundle
from git_teleport.seed.merge.trees import TreeMerger, index_with
from git_teleport.seed.restore.journal import Destination, Journal, TouchedSubmodule
from git_teleport.seed.restore.local import Local
from git_teleport.seed.restore.lock import exclusive
from git_teleport.seed.restore.move import Move
from git_teleport.seed.restore.repository import Module
from git_teleport.seed.restore.unpack import unpack
from git_teleport.text import printable

_ACTION = "pull --apply"


class Applied(NamedTuple):
    paths: list[bytes]
    conflicts: list[bytes]
    notes: list[str]


class _Merge:
    """One checkout's part. Making it changes nothing."""

    def __init__(
        self,
        checkout: Checkout,
        base: str,
        theirs: str,
        artifacts: dict[bytes, Entry | None],
        stack: contextlib.ExitStack,
    ) -> None:
        stack.enter_context(exclusive(checkout))
        objects = stack.enter_context(open_objects(checkout))
        self._local = local = Local(checkout)
        touched = {each.path for each in changed_files(checkout.online, base, theirs)}
        # Other untracked files take no part, so they are neither read nor at risk.
        aside = {p for p, change in local.changes.items() if change.untracked and not change.head}
        taking_part = local.changes.keys() - ((aside | local.hidden) - touched)
        self._replaced = (taking_part | artifacts.keys()) - local.unsavable
        self._here = here = local.present(self._replaced).snapshot
        merged = TreeMerger(objects).merge(base, here.files_tree, theirs)
        self.conflicts = sorted(merged.conflicts)
        self._merged = edit_tree(objects, merged.tree, artifacts)
        stages = (
            *(each for each in here.conflicts if each.path not in merged.conflicts),
            *merged.stages,
        )
        self._index = index_with(objects, here.index_tree, merged.stages), stages
        changed = changed_files(checkout.online, here.files_tree, self._merged)
        self.paths = [each.path for each in changed]

    def move(self) -> Move:
        here, (index, stages) = self._here, self._index
        intended = tuple(path for path in here.intent_to_add if path not in self.conflicts)
        raw = {path: here.raw[path] for path in here.raw.keys() - set(self.paths)}
        destination = Destination(
            here._replace(
                files_tree=self._merged,
                raw=raw,
                index_tree=index,
                conflicts=stages,
                intent_to_add=intended,
            )
        )
        try:
            move = Move(self._local, destination, self._replaced)
        except Refusal as refusal:
            refusal.hint = "move them away first"
            raise
        move.check_room(limits.unpacked_size_limit(move.checkout.config))
        return move


def apply_changes(job: JobState, checkout: Checkout, *, with_conflicts: bool = False) -> Applied:
    """The job has been landed in `checkout`. Raises Refusal, and changes nothing, on a conflict."""
    result = job.ending()
    if result.reason and not result.start:
        message = f"job {job.id} brought nothing back: {result.summary}"
        raise Failure("no_result", message, hint="run it again", details=result.notes)
    if not (result.start and (base := _base(job, checkout))):
        return Applied([], [], [])
    with contextlib.ExitStack() as stack:
        trees = (f"{commit}^{{tree}}" for commit in (base, result.tip or result.start))
        base, theirs = checkout.git.text("rev-parse", *trees).split()
        own = _Merge(checkout, base, theirs, _artifacts(checkout, result.artifacts), stack)
        inner = list(_submodule_merges(job, checkout, stack)) if result.submodules else []
        merges = [(b"", own), *((prefix, merge) for prefix, _, merge in inner)]
        applied = Applied(
            [prefix + path for prefix, merge in merges for path in merge.paths],
            [prefix + path for prefix, merge in merges for path in merge.conflicts],
            [],
        )
        if applied.conflicts and not with_conflicts:
            raise Refusal(
                "conflict",
                "the job's changes conflict with later ones",
                hint="add --allow-conflicts to write conflict markers",
                details=map(printable, applied.conflicts),
            )
        record_id = Journal(checkout).new_id()
        if applied.paths:
            moves = [merge.move() for _, merge in merges]
            for move, (prefix, _) in zip(moves, merges, strict=True):
                below = [each for at, each, _ in inner if at == prefix + each.path + b"/"]
                stack.enter_context(move.journalled(_ACTION, record_id, below))
                move.write(_ACTION)
                applied.notes.extend(move.copies.notes)
    if applied.paths or not is_applied(job, checkout):  # else an undo is still of the first
        taken = job.taken()
        job.note_taken(taken._replace(applied=taken.applied | {str(checkout.top): record_id}))
    return applied


def is_applied(job: JobState, checkout: Checkout) -> bool:
    record_id = job.taken().applied.get(str(checkout.top))
    return bool(record_id and not Journal(checkout).was_undone(record_id))


def _submodule_merges(
    job: JobState, checkout: Checkout, stack: contextlib.ExitStack
) -> Iterator[tuple[bytes, TouchedSubmodule, _Merge]]:
    """With each one's path from the top, and a slash. A superproject comes before its own."""
    bases = job.ending().submodules
    with open(job.result_seed, "rb") as file:
        manifest = Bundle(disk.read_chunks(file)).leading_manifest()
    pending = [(b"", checkout, manifest)] if manifest else []
    for above, parent, manifest in pending:
        for path, name, seed in manifest.submodules:
            prefix = above + path + b"/"
            if not any((changed + b"/").startswith(prefix) for changed in bases):
                continue
            if not (inner := Module(parent, path, name).checked_out()):
                raise Refusal(
                    "no_submodule",
                    f"the job changed the submodule '{printable(above + path)}', which is not here",
                    hint="check it out with 'git submodule update --init'",
                )
            with unpack(inner, Bundle(stream_blob(parent.git, seed)), vouched=True) as unpacked:
                unpacked.quarantine.admit()
            theirs = unpacked.manifest.snapshot.files_tree
            merge = _Merge(inner, bases.get(above + path, theirs), theirs, {}, stack)
            yield prefix, TouchedSubmodule(path, name, True), merge
            pending.append((prefix, inner, unpacked.manifest))


def _base(job: JobState, checkout: Checkout) -> str | None:
    """What was sent; for a later turn, the last state that this work tree was given."""
    base = job.ending().start
    for turn in job.earlier_turns() if base else ():
        if not turn.exists or is_applied(turn, checkout):
            break
        take_objects(turn, checkout)
        base = turn.ending().start or base
    return base


def _artifacts(checkout: Checkout, commit: str | None) -> dict[bytes, Entry | None]:
    """Only those that are ignored here too, as they replace what is there without a merge."""
    found = changed_files(checkout.git, checkout.empty_tree, commit) if commit else []
    files = {path: new for path, _, new in found if new and new.mode in (FILE, EXECUTABLE)}
    return {path: files[path] for path in sorted(checkout.ignored_among(files))}
