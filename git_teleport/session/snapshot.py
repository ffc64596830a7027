"""The snapshot that a verb starts from. It imports little until git is at work."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from git_teleport import caller
from git_teleport.errors import Failure
from git_teleport.progress import Warn, unheard
from git_teleport.repo.checkout import Checkout
from git_teleport.seed.capture.untracked import start_status
from git_teleport.session.carry.names import carried_names, is_carried, is_in_use
from git_teleport.stores.base import Store

if TYPE_CHECKING:
    from git_teleport.seed.capture.capture import Capture


class CaptureOptions(NamedTuple):
    """As the user gave them: pathspecs are relative to the caller's directory."""

    untracked: bool | None = None  # None: as configured
    include: Sequence[str] = ()
    exclude: Sequence[str] = ()
    revision: str | None = None  # a commit to take in place of the work tree
    is_for_others: bool = False  # see Selection


def take_snapshot(
    checkout: Checkout,
    options: CaptureOptions,
    store: Store | None,
    *,
    outputs: Iterable[Path] = (),
    warn: Warn = unheard,
) -> "Capture":
    """Neither `store` nor the `outputs` that the caller will write end up inside themselves."""
    if options.revision is not None:
        return _of_revision(checkout, options.revision)
    own = (*outputs, *([Path(store.location)] if store else []))
    pending = start_status(checkout, options.untracked)
    try:
        from git_teleport.seed.capture.capture import capture
        from git_teleport.seed.capture.selection import Selection

        wishes = Selection.typed_in_cwd(
            checkout, options.untracked, options.include, options.exclude
        )
        wishes = wishes._replace(
            outputs=own, is_for_others=options.is_for_others, private=_carried(checkout)
        )
        captured = capture(pending, wishes, tentative=True)
    finally:
        pending.stop()
    for typed in options.include:
        is_pattern = any(character in typed for character in ":*?[")
        if not (is_pattern or os.path.lexists(caller.directory() / typed)):
            warn(f"there is no '{typed}' to include")
    return captured


def _carried(checkout: Checkout) -> frozenset[bytes]:
    """A branch that lacks the rule to ignore them must not give them to jobs and colleagues."""
    if not is_in_use(checkout):
        return frozenset()
    from git_teleport.session.carry.inventory import Inventory

    names, held = carried_names(checkout.config), Inventory(checkout).entries.holdings
    return frozenset(os.fsencode(path) for path in held if is_carried(path, names))


def _of_revision(checkout: Checkout, revision: str) -> "Capture":
    from git_teleport.seed.capture.capture import capture_commit

    if not (commit := checkout.resolve(revision)):
        raise Failure("bad_revision", f"'{revision}' names no commit", hint="see 'git log'")
    ref = checkout.git.text(
        "rev-parse", "--symbolic-full-name", "--verify", "--end-of-options", revision
    )
    return capture_commit(checkout, commit, ref if ref.startswith("refs/heads/") else None)
