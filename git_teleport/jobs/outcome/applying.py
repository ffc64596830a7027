"""Merging what a job changed into the work tree as it is now. HEAD and the index stay put."""

from typing import NamedTuple

from git_teleport.errors import Refusal
from git_teleport.jobs.job import Job
from git_teleport.jobs.outcome.landing import take_objects
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.git import nul_terminated
from git_teleport.repo.objects import ObjectStore, open_objects
from git_teleport.repo.trees import EXECUTABLE, FILE, Entry, changed_files, edit_tree
from git_teleport.seed.arrival import limits
from git_teleport.seed.arrival.journal import Destination
from git_teleport.seed.arrival.local import Local, exclusive
from git_teleport.seed.arrival.move import Move
from git_teleport.text import printable


class Applied(NamedTuple):
    paths: list[bytes]
    conflicts: list[bytes]


def apply(job: Job, checkout: Checkout, *, with_conflicts: bool = False) -> Applied:
    """The job has been landed in `checkout`. Raises Refusal, and changes nothing, on a conflict."""
    result = job.ending()
    base, theirs = _base(job, checkout), result.tip or result.start
    if not (base and theirs):
        return Applied([], [])
    with exclusive(checkout), open_objects(checkout) as objects:
        base, theirs = objects.commit(base).tree, objects.commit(theirs).tree
        local = Local(checkout)
        artifacts = _artifacts(checkout, result.artifacts)
        touched = {each.path for each in changed_files(checkout.online, base, theirs)}
        # Other untracked files take no part, so they are neither read nor at risk.
        replaced = {
            path
            for path, change in local.changes.items()
            if path in touched
            or not (path in local.hidden or (change.untracked and not change.head))
        }
        replaced = (replaced | artifacts.keys()) - local.unsavable
        here = local.present(replaced).snapshot
        merged, conflicts = _merge(objects, base, here.files_tree, theirs)
        if conflicts and not with_conflicts:
            raise Refusal(
                "conflict",
                "the job's changes conflict with later ones",
                hint="add --allow-conflicts to write conflict markers",
                details=map(printable, conflicts),
            )
        merged = edit_tree(objects, merged, artifacts)
        paths = [each.path for each in changed_files(checkout.online, here.files_tree, merged)]
        if paths:
            raw = {path: here.raw[path] for path in here.raw.keys() - set(paths)}
            move = Move(local, Destination(here._replace(files_tree=merged, raw=raw)), replaced)
            move.check_room(limits.unpacked_size_limit(checkout.config))
            with move.journalled("pull --apply"):
                move.write("pull --apply")
    job.note_taken(job.taken()._replace(applied=True))
    return Applied(paths, conflicts)


def _base(job: Job, checkout: Checkout) -> str | None:
    """What was sent; for a later turn, the last state that this work tree was given."""
    base = job.ending().start
    for turn in job.earlier_turns() if base else ():
        if not turn.exists or turn.taken().applied:
            break
        take_objects(turn, checkout)
        base = turn.ending().start or base
    return base


def _merge(objects: ObjectStore, base: str, ours: str, theirs: str) -> tuple[str, list[bytes]]:
    # Older gits cannot be told the merge base, so it is made the only ancestor of both sides.
    root = objects.write_commit(base, [], "sent\n", 1)
    sides = [objects.write_commit(tree, [root], "since\n", 2) for tree in (ours, theirs)]
    options = ("--write-tree", "--name-only", "--no-messages", "-z")
    answer = objects.checkout.online.run("merge-tree", *options, *sides, ok=(0, 1))
    tree, *conflicts = filter(None, answer.split(b"\0"))
    return tree.decode(), conflicts


def _artifacts(checkout: Checkout, commit: str | None) -> dict[bytes, Entry | None]:
    """Only those that are ignored here too, as they replace what is there without a merge."""
    found = changed_files(checkout.git, checkout.empty_tree, commit) if commit else []
    files = {path: new for path, _, new in found if new and new.mode in (FILE, EXECUTABLE)}
    if not files:
        return {}
    paths = nul_terminated(b"./" + path for path in files)
    ignored = checkout.git.run("check-ignore", "-z", "--stdin", stdin=paths, ok=(0, 1))
    return {path[2:]: files[path[2:]] for path in ignored.split(b"\0")[:-1]}
