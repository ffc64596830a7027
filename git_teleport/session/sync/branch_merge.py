"""Bringing together, in memory, a branch that no work tree is on and the tips of its line."""

import contextlib
from collections.abc import Sequence
from typing import NamedTuple

from git_teleport.errors import BadSeed, Failure, NotFound, Refusal
from git_teleport.model.descent import Version, joined
from git_teleport.model.sections import Transcript
from git_teleport.repo.reader import stream_blob
from git_teleport.seed.bundle import Bundle
from git_teleport.seed.manifest import Manifest, Snapshot
from git_teleport.seed.marks import fingerprint
from git_teleport.seed.merge.states import committed, merge_states
from git_teleport.seed.positions import Position
from git_teleport.seed.restore import branches, merge_plan
from git_teleport.seed.restore.journal import Destination
from git_teleport.seed.restore.unpack import Unpacked, unpack
from git_teleport.session.lines import merge_base, shared
from git_teleport.session.lines.tips import Tip
from git_teleport.session.sync.exchange import Exchange


class BranchState(NamedTuple):
    """A branch with its parked edits. Its objects are in the repository."""

    snapshot: Snapshot
    version: Version
    tip: Tip | None = None  # that it is exactly
    manifests: tuple[Manifest, ...] = ()  # of the seeds that went into it
    transcript: Transcript | None = None
    has_busy_submodules: bool = False
    included: frozenset[bytes] | None = frozenset()  # as in Place


class BranchMerger:
    def __init__(self, exchange: Exchange, line: str) -> None:
        self._exchange, self._checkout, self._line = exchange, exchange.checkout, line
        self.notes: list[str] = []
        self.extras: list[Destination] = []  # tags, and the upstream of a new branch

    def commits(self, head: str | None, version: Version) -> BranchState:
        return BranchState(committed(self._exchange.objects, head, self._line), version)

    def opened(self, tip: Tip) -> BranchState:
        exchange, session = self._exchange, self._exchange.intake.session(tip.id)
        with exchange.intake.opened(session) as (unpacked, seed):
            state = self._admitted(unpacked, tip.point.inherited)
        if not exchange.dry_run:
            shared.SharedSeeds(self._checkout).keep(tip.point, seed)
        if (withheld := session.work.withheld) is not None:
            state = state._replace(included=frozenset(each.path for each in withheld))
        return state._replace(tip=tip, transcript=session.transcript)

    def parked(self, position: Position, tips: Sequence[Tip]) -> BranchState | None:
        """What the position stands on. None if neither the store nor this repository has it."""
        if tip := next((tip for tip in tips if tip.id == position.point.id), None):
            return self.opened(tip)._replace(version=position.version)
        with contextlib.suppress(FileNotFoundError, NotFound):
            copy = shared.SharedSeeds(self._checkout).opened(position.point.id)
            with unpack(self._checkout, copy) as unpacked:
                return self._admitted(unpacked, position.version)
        return None

    def with_tip(self, ours: BranchState, tip: Tip, since: str | None = None) -> BranchState:
        """From the state that they last shared, which is the commit `since` if that is here."""
        exchange, theirs = self._exchange, self.opened(tip)
        base: Snapshot | None
        if since and exchange.objects.describe(since):  # git may have pruned it
            base = self.commits(since, {}).snapshot
        else:
            session = exchange.intake.session(tip.id)
            common = merge_base.last_shared(self._checkout, exchange.store, ours.version, session)
            base = common and common.snapshot
        return self.merged(base, ours, theirs)

    def merged(self, base: Snapshot | None, ours: BranchState, theirs: BranchState) -> BranchState:
        version, manifests = joined(ours.version, theirs.version), ours.manifests + theirs.manifests
        for side in (ours, theirs):
            if side.snapshot.operation or side.snapshot.conflicts:
                name = side.snapshot.operation.name if side.snapshot.operation else "merge"
                message = f"a {name} is paused in the arriving work, and cannot be merged"
                raise Refusal("operation_in_progress", message)
        published = merge_plan.published_commits(self._checkout.refs("refs/remotes/"), manifests)
        snapshot, note = merge_states(
            self._exchange.objects, base, ours.snapshot, theirs.snapshot, published, {}
        )
        merge_plan.refuse_conflicts(snapshot)
        self.notes += filter(None, [note])
        transcript = theirs.transcript or ours.transcript
        if fingerprint(snapshot) == fingerprint(theirs.snapshot) and not ours.has_busy_submodules:
            return theirs._replace(version=version, manifests=manifests)
        is_busy = ours.has_busy_submodules or theirs.has_busy_submodules
        included = None
        if ours.included is not None and theirs.included is not None:
            included = ours.included | theirs.included
        return BranchState(snapshot, version, None, manifests, transcript, is_busy, included)

    def _admitted(self, unpacked: Unpacked, version: Version) -> BranchState:
        manifest, refs = unpacked.manifest, self._exchange.refs
        if manifest.snapshot.working_branch != self._line:
            raise BadSeed("the session and its seed name different branches")
        is_busy = _has_busy_submodules(unpacked)
        merge_base.admit(unpacked)
        offered = branches.without_deleted_tags(unpacked, refs, shared.deleted_tags)
        self.extras.append(branches.destination_of(offered, manifest.snapshot, refs, cloning=False))
        included = None if manifest.snapshot.has_wip else frozenset[bytes]()  # only a record says
        return BranchState(manifest.snapshot, version, None, (manifest,), None, is_busy, included)


def needs_a_work_tree() -> Failure:
    return Refusal("dirty", "it has work in a submodule, which only a work tree can merge")


def _has_busy_submodules(unpacked: Unpacked) -> bool:
    view, snapshot = unpacked.view, unpacked.manifest.snapshot
    for path, _, seed in unpacked.manifest.submodules:
        inner = Bundle(stream_blob(view.git, seed)).leading_manifest()
        listing = view.git.text("ls-tree", snapshot.head_tree, "--", b":(literal)" + path)
        if not inner or any(inner.counts[1:]) or inner.snapshot.head not in listing.split():
            return True
    return False
