"""What the taker has, and need not be sent. It imports little, since the giver is waiting."""

import contextlib
import os
from collections.abc import Iterator

from git_teleport import disk
from git_teleport.direct.errand import Holdings
from git_teleport.errors import Failure
from git_teleport.repo.checkout import Checkout
from git_teleport.seed.limits import MAX_SUBMODULE_DEPTH
from git_teleport.seed.marks import Marks
from git_teleport.units import KIB

_MOST_TIPS, _MOST_ANCESTORS, _NEAR_ANCESTORS = 100, 1024, 16
# Less than this is sent again, which is quicker than keeping what a seed leans on.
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


def _with_submodules(
    checkout: Checkout, path: bytes, depth: int
) -> Iterator[tuple[bytes, Checkout]]:
    yield path, checkout
    if not (depth and (checkout.top / ".gitmodules").exists()):
        return
    from git_teleport.seed.capture.capture import submodule_names

    for each in submodule_names(checkout):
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
    mark, size = Marks(checkout).latest(), 0
    for path in mark.carried if mark else ():
        with contextlib.suppress(OSError):
            size += os.lstat(checkout.path(path)).st_size
    if not mark or size <= _WORTH_LEAVING_OUT:
        return ()
    from git_teleport.seed.bundle import Bundle
    from git_teleport.session.lines.shared import SharedSeeds

    with contextlib.suppress(Failure, OSError):
        kept = Bundle(disk.chunks_of(SharedSeeds(checkout).path(mark.lineage[0])))
        if (manifest := kept.leading_manifest()) and (shared := manifest.snapshot).head:
            trees = (shared.files_tree, shared.index_tree)
            checkout.git.run("rev-list", "--objects", "--quiet", *trees, f"^{shared.head_tree}")
            return trees
    return ()
