"""Refusing files that would not be written as the seed says they are."""

import os

from git_teleport.errors import BadSeed
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.trees import changed_files
from git_teleport.seed import limits
from git_teleport.seed.manifest import Snapshot
from git_teleport.seed.pack.stored import packed_size
from git_teleport.seed.restore.unpack import Unpacked
from git_teleport.seed.twins import Blindness


def refuse_committed_twins(checkout: Checkout, unpacked: Unpacked, target: Snapshot) -> None:
    """A job starts on a commit of the work, where a Move would take its twins for history."""
    sent, view = unpacked.manifest.snapshot, unpacked.view
    if sent.head_tree != target.head_tree and any(blind := Blindness.of(checkout)):
        edits = changed_files(view.online, sent.head_tree, sent.files_tree)
        blind.refuse_twins(view, sent.files_tree, edits, ())


def check_exact_bytes(unpacked: Unpacked, arriving: Snapshot) -> None:
    """They may differ from the file that a diff shows only in their line ends."""
    pairs: list[str] = []
    for path, oid in arriving.raw.items():
        pairs += (oid, f"{arriving.files_tree}:{os.fsdecode(path)}")
        if b"\n" in path:
            raise BadSeed("the seed has exact bytes for a name with a line break")
    contents = unpacked.quarantine.read(pairs, limits.MAX_RAW_SIZE)
    for exact in contents:
        if exact.replace(b"\r\n", b"\n") != next(contents):
            raise BadSeed("the seed has two versions of a file")


def allowance_for_files(checkout: Checkout, unpacked: Unpacked) -> int:
    """What a thin seed builds on was not sent, so it is not the seed's doing."""
    stored = unpacked.quarantine.size + packed_size(checkout)
    return limits.unpacked_size_limit(checkout.config) + limits.EXPANSION * stored
