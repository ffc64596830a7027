"""The stash list, which is the reflog of refs/stash."""

import os
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from git_teleport.repo.checkout import Checkout


class StashEntry(NamedTuple):
    oid: str
    message: bytes
    time: int  # of its commit


def stash_list(checkout: Checkout) -> list[StashEntry]:
    """Newest first."""
    if checkout.has_ref_files and not (checkout.common_dir / "logs/refs/stash").exists():
        return []
    options = ("--walk-reflogs", "--no-show-signature", "--encoding=none", "--ignore-missing", "-z")
    listing = checkout.git.run("log", *options, "--format=%H %ct %gs", "refs/stash", "--")
    fields = (line.split(b" ", 2) for line in listing.split(b"\0")[:-1])
    return [StashEntry(oid.decode(), message, int(time)) for oid, time, message in fields]


def in_order(present: Sequence[StashEntry], added: Iterable[StashEntry]) -> list[StashEntry]:
    """Each goes where its time puts it, so that `git stash pop` still takes the newest."""
    found = list(present)
    for entry in added:
        older = (n for n, other in enumerate(found) if other.time <= entry.time)
        found.insert(next(older, len(found)), entry)
    return found


def edit_stash_list(
    checkout: Checkout, wanted: Sequence[StashEntry], dropped: Collection[str]
) -> None:
    """Entries that have been made since `wanted` was worked out stay on top of it.

    Git only adds at the top. So those above a new entry are added again before their old places
    are deleted, and a kill can at worst leave one in the list twice.
    """
    present, known = stash_list(checkout), {entry.oid for entry in wanted}
    staying = [entry for entry in present if entry.oid not in dropped]
    target = [*(entry for entry in staying if entry.oid not in known), *wanted]
    while staying and target and staying[-1] == target[-1]:
        del staying[-1], target[-1]
    for entry in reversed(target):
        _store(checkout, entry)
    unmoved = len([entry for entry in present if entry.oid not in dropped]) - len(staying)
    doomed = [n for n, entry in enumerate(present) if entry.oid in dropped]
    kept = [n for n in range(len(present)) if n not in doomed]
    now = stash_list(checkout) if target else present
    for number in sorted([*doomed, *kept[: len(kept) - unmoved]], reverse=True):
        _drop(checkout, number + len(now) - len(present), present[number].oid)


def _store(checkout: Checkout, entry: StashEntry) -> None:
    git = checkout.git.with_environment(GIT_COMMITTER_DATE=f"@{entry.time} +0000")
    git.run("stash", "store", "--quiet", b"--message=" + entry.message, entry.oid)


def _drop(checkout: Checkout, number: int, oid: str) -> None:
    """Git drops by number, which a `git stash` that runs just now would shift."""
    git = checkout.git.with_environment(LC_ALL="C")
    said = git.text("stash", "drop", f"stash@{{{number}}}")
    if (gone := said.rpartition("(")[2].rstrip(")")) != oid:
        subject, time = git.text("log", "-1", "--format=%s%n%ct", gone, "--").split("\n")[-2:]
        _store(checkout, StashEntry(gone, os.fsencode(subject), int(time)))
