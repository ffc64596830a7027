"""Whether a tip holds anything that the default branch lacks. A squash merge counts."""

import contextlib
import hashlib
from collections.abc import Iterator, Sequence

from git_teleport.errors import Failure
from git_teleport.repo import remotes
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.git import lines
from git_teleport.session.lines.tips import Sighting, Tip
from git_teleport.stores.base import Store

_MOST_MERGES_TRIED = 10


def with_closed(
    sighting: Sighting, earlier: Sighting | None, checkout: Checkout, store: Store
) -> Sighting:
    """A tip is judged again only when the default branch has moved."""
    default = remotes.default_branch(checkout, None, checkout.refs("refs/remotes/"))
    if not (default and default.oid):
        return sighting
    judged = hashlib.sha256(default.oid.encode()).hexdigest()[:16]
    closed = set(earlier.closed if earlier else ())
    settled = {tip.id for tip in earlier.tips} if earlier and earlier.judged == judged else closed
    unsure = [tip for tip in sighting.tips if tip.id not in settled and _can_close(tip)]
    closed.update(_closed_among(unsure, default.oid, checkout, store) if unsure else ())
    return sighting._replace(closed=[t.id for t in sighting.tips if t.id in closed], judged=judged)


def still_closed(sighting: Sighting, checkout: Checkout, store: Store) -> list[str]:
    """Judged afresh, since a forced push may have taken a merge off the default branch."""
    tips = [tip for tip in sighting.tips if tip.id in sighting.closed]
    afresh = sighting._replace(tips=tips, closed=[])
    return with_closed(afresh, None, checkout, store).closed if tips else []


def _can_close(tip: Tip) -> bool:
    """No branch will ever hold a conversation that was sent for its own sake."""
    is_talk = tip.is_empty and tip.has_conversation
    return bool(tip.head) and not (tip.ends_line or tip.is_stash or is_talk)


def _closed_among(
    tips: Sequence[Tip], default: str, checkout: Checkout, store: Store
) -> Iterator[str]:
    heads = {tip.head or "" for tip in tips}
    witnessed = {f"{default}:{path}" for tip in tips for path in tip.witnesses}
    found = checkout.lookup([*heads, *witnessed])
    unmerged = set()
    if committed := [tip.head for tip in tips if tip.head in found and not tip.has_wip]:
        revisions = lines([*filter(None, committed), f"^{default}"])
        unmerged = set(checkout.git.text("rev-list", "--stdin", stdin=revisions).split())
    for tip in tips:
        is_here = tip.head in found and not tip.has_wip
        # Only if the default branch has changed the same files is it worth a proper look.
        is_touched = all(found.get(f"{default}:{p}", "") != was for p, was in tip.witnesses.items())
        if is_here and tip.head not in unmerged:
            yield tip.id
        elif is_touched and (tip.witnesses or (is_here and tip.replica == tip.id)):
            with contextlib.suppress(Failure):  # what cannot be read stays open
                if _is_merged(tip, default, checkout, None if is_here else store):
                    yield tip.id


def _is_merged(tip: Tip, default: str, checkout: Checkout, store: Store | None) -> bool:
    """Whether merging it into the default branch, now or when it was squashed, changes nothing."""
    from git_teleport.repo.plumbing import PlumbingObjects
    from git_teleport.seed.merge.trees import MergedTree, TreeMerger
    from git_teleport.seed.restore.quarantine import Quarantine
    from git_teleport.seed.restore.unpack import unpack
    from git_teleport.session.seeds import seeds_of

    with contextlib.ExitStack() as stack:
        if store:
            unpacked = stack.enter_context(
                unpack(checkout, *seeds_of(store, store.session(tip.id)))
            )
            view, snapshot = unpacked.view, unpacked.manifest.snapshot
            trees = {snapshot.files_tree, *{snapshot.index_tree} - {snapshot.head_tree}}
        else:
            view = stack.enter_context(Quarantine(checkout)).view
            trees = {view.resolve(tip.head or "", "tree") or ""}
        if not (fork := view.git.text("merge-base", tip.head or "", default, ok=(0, 1))):
            return False
        objects = stack.enter_context(PlumbingObjects(view))
        merger, base = TreeMerger(objects), objects.commit(fork).tree
        paths = [f":(literal){path}" for path in tip.witnesses]
        walk = ("rev-list", "--reverse", "--first-parent", f"{fork}..{default}", "--", *paths)
        landings = view.git.text(*walk).split()[:_MOST_MERGES_TRIED] if paths else []
        return base not in trees and any(
            all(merger.merge(base, there, tree) == MergedTree(there) for tree in trees)
            for there in (objects.commit(oid).tree for oid in dict.fromkeys([default, *landings]))
        )
