"""Saying why a seed is too large, and what to do about it."""

import heapq
import itertools
import os
import shlex
from collections.abc import Iterator
from typing import NamedTuple

from git_teleport import caller
from git_teleport.errors import Failure
from git_teleport.repo.git import lines
from git_teleport.seed import lfs
from git_teleport.seed.assemble import Thinness
from git_teleport.seed.capture.capture import Capture
from git_teleport.seed.manifest import Scope
from git_teleport.text import printable
from git_teleport.units import format_size

_BIGGEST_NAMED = 5
_MOST_OBJECTS_WEIGHED = 500_000  # the newest; a refusal should not take minutes


class _File(NamedTuple):
    size: int
    path: bytes
    is_committed: bool


def too_large(
    captured: Capture, scope: Scope, thinness: Thinness, size: int, limit: int
) -> Failure:
    biggest = _biggest(captured, scope, thinness)
    hint = "raise seed.maxSize; or raise --max-size"
    if biggest and not biggest[0].is_committed:
        file = os.fsdecode(captured.checkout.path(biggest[0].path))
        typed = os.path.relpath(file, caller.directory())
        hint += f"; or leave the first behind with --exclude {shlex.quote(typed)}"
    elif scope != "squashed":
        hint += "; or leave history out with --scope squashed"
    return Failure(
        "too_large",
        f"with scope {scope}, the seed takes at least {format_size(size)}, over the "
        f"limit of {format_size(limit)}; its biggest files are",
        hint=hint,
        details=(
            f"{printable(path)} ({format_size(size)}{', committed' if is_committed else ''})"
            for size, path, is_committed in biggest
        ),
    )


def expands_too_far(captured: Capture, scope: Scope, thinness: Thinness, size: int) -> Failure:
    return Failure(
        "too_large",
        f"the seed expands to {format_size(size)}, which a receiver would refuse; "
        "its biggest files are",
        hint="leave some behind with --exclude PATH; or raise seed.maxUnpackedSize on both sides",
        details=(
            f"{printable(path)} ({format_size(size)})"
            for size, path, _ in _biggest(captured, scope, thinness)
        ),
    )


def _biggest(captured: Capture, scope: Scope, thinness: Thinness) -> list[_File]:
    return heapq.nlargest(_BIGGEST_NAMED, _files(captured, scope, thinness, b""))


def _files(captured: Capture, scope: Scope, thinness: Thinness, prefix: bytes) -> Iterator[_File]:
    """Those in the seed: not the ones that the receiver has, and also ones that are long gone."""
    snapshot = captured.snapshot
    history = [snapshot.head_tree]
    if scope != "squashed":
        default = captured.default_branch() if thinness.remote else None
        hidden = filter(None, [*thinness.since, default and default.oid])
        tips = [ref.oid for ref in captured.refs.values()] if scope == "all" else []
        history = [*snapshot.commits, *tips, *(f"^{oid}" for oid in hidden)]
    work = [snapshot.files_tree, snapshot.index_tree, f"^{snapshot.head_tree}"]
    for revisions in (work, history):
        for size, path in _blobs(captured, revisions):
            yield _File(size, prefix + path, revisions is history)
    for path, _, inner, _ in captured.submodules:
        narrower: Scope = "head" if scope == "all" else scope
        yield from _files(inner, narrower, Thinness(remote=thinness.remote), prefix + path + b"/")


def _blobs(captured: Capture, revisions: list[str]) -> Iterator[tuple[int, bytes]]:
    """An LFS pointer weighs what it points to."""
    objects = captured.objects
    options = ("--objects", "--missing=allow-any", "--stdin")
    with captured.checkout.git.start("rev-list", *options, stdin=lines(revisions)) as listing:
        named = (line[:-1].partition(b" ") for line in listing.stdout if b" " in line)
        for oid, _, path in itertools.islice(named, _MOST_OBJECTS_WEIGHED):
            kind, size = objects.describe(oid.decode()) or (None, 0)
            if kind == "blob":
                yield _lfs_size(captured, oid.decode(), size) or size, path


def _lfs_size(captured: Capture, oid: str, size: int) -> int | None:
    if size >= lfs.LONGEST_POINTER or not lfs.is_used(captured.checkout):
        return None
    stored = lfs.object_behind(captured.checkout, captured.objects.read(oid))
    return stored.stat().st_size if stored else None
