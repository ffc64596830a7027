"""What a capture says of the work that it continues."""

from collections.abc import Mapping
from typing import NamedTuple

from git_teleport.repo.checkout import Checkout
from git_teleport.repo.status import Change, GitStatus
from git_teleport.repo.trees import parents_of
from git_teleport.seed.capture import hashing, selection
from git_teleport.seed.manifest import Snapshot
from git_teleport.seed.marks import Mark, Marks, branch_tips


class Continuation(NamedTuple):
    """What a checkout that this work once came from must know to take it back safely."""

    left_behind: dict[bytes, str]
    withheld: tuple[bytes, ...]  # these two as in Manifest
    supersedes: dict[str, tuple[str, ...]]


def continuation_of(
    checkout: Checkout,
    status: GitStatus,
    snapshot: Snapshot,
    changes: Mapping[bytes, Change],
    left_behind: Mapping[bytes, str],
) -> Continuation:
    """`changes` are those that travel."""
    marks, left, withheld = Marks(checkout), dict(left_behind), set()
    if not (latest := marks.latest()):
        return Continuation(left, (), {})

    def is_left(path: bytes) -> bool:
        return not left.keys().isdisjoint((path, *parents_of(path)))

    for arrival in marks.among(latest.received[:1]):
        passed_on = {path for path, c in changes.items() if c.staged or path not in left}
        missing = {*arrival.carried, *_untracked_since(checkout, status, arrival, snapshot)}
        missing -= passed_on
        for path in filter(status.is_ignored, missing):
            if not is_left(path) and hashing.lstat(checkout, path):
                left[path] = selection.IGNORED
        # A file that was withheld before it got here is passed on only by whoever kept it.
        withheld = set(arrival.withheld) - passed_on.intersection(arrival.left_behind)
        withheld.update(filter(is_left, missing))
    tips = {name: latest.tips.get(name, ()) for name in branch_tips(snapshot)}
    return Continuation(left, tuple(sorted(withheld)), tips)


def _untracked_since(
    checkout: Checkout, status: GitStatus, arrival: Mark, snapshot: Snapshot
) -> list[bytes]:
    """Files that arrived in a commit, have been taken out of git, and are ignored here."""
    if not (arrival.head and (status.ignored or status.tracked is not None)):
        return []
    if arrival.head == snapshot.head and snapshot.index_tree == snapshot.head_tree:
        return []
    options = ("-z", "--name-only", "--no-renames", "--diff-filter=D")
    # It fails if the commit has since been pruned.
    listing = checkout.git.run("diff-index", "--cached", *options, arrival.head, "--", ok=(0, 128))
    deleted = filter(status.is_ignored, listing.split(b"\0")[:-1])
    return list(selection.as_untracked(checkout, {}, deleted))
