"""Agreeing on what need not be sent, in one message from the taker."""

import contextlib
import os
import re
from collections.abc import Iterator

from git_teleport import disk
from git_teleport.direct.errand import Holdings
from git_teleport.errors import Failure
from git_teleport.repo.checkout import Checkout
from git_teleport.seed.assemble import Thinness
from git_teleport.seed.bundle import Bundle
from git_teleport.seed.capture.capture import Capture, submodule_names
from git_teleport.seed.capture.hashing import lstat
from git_teleport.seed.limits import MAX_SUBMODULE_DEPTH
from git_teleport.seed.marks import Marks
from git_teleport.session.lines.shared import SharedSeeds
from git_teleport.units import KIB

_MOST_TIPS, _MOST_ANCESTORS, _NEAR_ANCESTORS = 100, 1024, 16
# Less than this is sent again, since a seed that leans on no other is a surer base for a merge.
_WORTH_LEAVING_OUT = 512 * KIB


def holdings_of(checkout: Checkout) -> Holdings:
    found = dict(_with_submodules(checkout, b"", MAX_SUBMODULE_DEPTH))
    return Holdings(
        {path: _commits(each) for path, each in found.items()},
        tuple(path for path, each in found.items() if each.shallow_commits()),
        _shared_trees(checkout),
        identity_of(checkout),
    )


def identity_of(checkout: Checkout) -> str:
    """The same through a shared home, where host names and devices differ."""
    found = (checkout.git_dir / "HEAD").stat()
    return f"{found.st_ino} {found.st_ctime_ns}"


def thinness_for(holdings: Holdings, captured: Capture, path: bytes = b"") -> Thinness:
    since = _known(captured, "commit", holdings.commits.get(path, ()))
    inner = {}
    for each in captured.submodules:
        had = thinness_for(holdings, each.capture, whole := os.path.join(path, each.path))
        needed = {*each.capture.snapshot.commits, *each.gitlinks}
        if whole not in holdings.shallow or needed <= set(had.since):
            inner[each.path] = had
    sizes = (found.st_size for p in captured.changes if (found := lstat(captured.checkout, p)))
    is_large = not path and holdings.trees and sum(sizes) > _WORTH_LEAVING_OUT
    return Thinness(
        since=since,
        trees=_known(captured, "tree", holdings.trees) if is_large else (),
        checked_out=next(iter(since), None),
        submodules=inner,
    )


def all_commits(had: Thinness) -> list[str]:
    return [*had.since, *(oid for inner in had.submodules.values() for oid in all_commits(inner))]


def _known(captured: Capture, kind: str, offered: tuple[str, ...]) -> tuple[str, ...]:
    shape = re.compile(f"[0-9a-f]{{{len(captured.checkout.empty_tree)}}}")
    described = ((oid, captured.objects.describe(oid)) for oid in offered if shape.fullmatch(oid))
    return tuple(oid for oid, found in described if found and found[0] == kind)


def _with_submodules(
    checkout: Checkout, path: bytes, depth: int
) -> Iterator[tuple[bytes, Checkout]]:
    yield path, checkout
    for each in submodule_names(checkout) if depth else ():
        if inner := Checkout.rooted_at(checkout.top / os.fsdecode(each)):
            yield from _with_submodules(inner, os.path.join(path, each), depth - 1)


def _commits(checkout: Checkout) -> tuple[str, ...]:
    """Ever fewer of HEAD's ancestors, in case the giver has none of the tips."""
    walk = ("--first-parent", f"--max-count={_MOST_ANCESTORS}", "--ignore-missing", "HEAD", "--")
    with checkout.git.start("rev-list", *walk) as walking:
        tips = checkout.git.text("rev-list", "--no-walk", "--branches", "--remotes").split()
        line = walking.output().decode().split()
    if not checkout.shallow_commits():  # of a shallow one, the giver can assume no others
        far = (oid for n, oid in enumerate(line, 1) if n.bit_count() == 1)
        line = [*line[:_NEAR_ANCESTORS], *far, *line[-1:]]
    return tuple(dict.fromkeys([*line, *tips[:_MOST_TIPS]]))


def _shared_trees(checkout: Checkout) -> tuple[str, ...]:
    """No ref holds them, so git may have pruned some of their files."""
    with contextlib.suppress(Failure, OSError):
        kept = SharedSeeds(checkout).path(Marks(checkout).current() or "")
        if (manifest := Bundle(disk.chunks_of(kept)).leading_manifest()) and manifest.snapshot.head:
            trees = (manifest.snapshot.files_tree, manifest.snapshot.index_tree)
            checkout.git.run(
                "rev-list", "--objects", "--quiet", *trees, f"^{manifest.snapshot.head_tree}"
            )
            return trees
    return ()
