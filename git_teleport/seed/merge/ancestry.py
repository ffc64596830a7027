"""Choosing the base of a merge among the states that two sides have both had."""

import contextlib
from collections.abc import Callable, Sequence

from git_teleport.errors import Failure
from git_teleport.model.descent import Point, Version, joined
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.engine import open_objects
from git_teleport.seed.merge.states import SharedState, merge_states

KnownStates = Sequence[tuple[Point, Callable[[], SharedState]]]


def latest_shared(
    checkout: Checkout, known: KnownStates, ours: Version, theirs: Version
) -> SharedState | None:
    """Where two merges have crossed there are two latest states, and the base is their merge."""
    common = [each for each in known if each[0].is_within(ours) and each[0].is_within(theirs)]
    common.sort(
        key=lambda each: (sum(each[0].inherited.values()), len(each[0].version), each[0].id)
    )
    base: SharedState | None = None
    version: Version = {}
    for point, opener in reversed(common):
        if point.is_within(version):
            continue
        with contextlib.suppress(Failure, OSError):  # the commits under it may be gone
            state = opener()
            if base:
                below = latest_shared(checkout, known, version, point.version)
                base = _crossed(checkout, below, base, state)
            base, version = base or state, joined(version, point.version)
    return base


def _crossed(
    checkout: Checkout, below: SharedState | None, one: SharedState, other: SharedState
) -> SharedState:
    if one.snapshot.operation or other.snapshot.operation:
        return one
    # Both sides have settled its conflicts since, and may have kept the lines of either.
    keeping_both = Checkout(checkout.online.with_settings({"merge.default": "union"}))
    with open_objects(keeping_both) as objects:
        merged, _ = merge_states(
            objects, below and below.snapshot, one.snapshot, other.snapshot, (), {}
        )
    return one._replace(snapshot=merged._replace(conflicts=(), operation=None))
