"""Searching the commits in a bundle that was made earlier, before it goes to a store."""

import contextlib
import os

from git_teleport.errors import BadSeed, Failure
from git_teleport.repo.checkout import Checkout, Ref
from git_teleport.repo.plumbing import PlumbingObjects
from git_teleport.repo.reader import stream_blob
from git_teleport.repo.seed_refs import META, PREFIX
from git_teleport.seed.bundle import Bundle
from git_teleport.seed.capture.capture import Capture, CapturedSubmodule
from git_teleport.seed.capture.commit_leaks import refuse_committed_secrets
from git_teleport.seed.capture.selection import Selection
from git_teleport.seed.capture.stash import WorkingState
from git_teleport.seed.limits import MAX_SUBMODULE_DEPTH
from git_teleport.seed.restore.unpack import Unpacked
from git_teleport.seed.verify import looking_into


def refuse_bundled_secrets(bundle: Bundle, checkout: Checkout | None, wishes: Selection) -> None:
    """Only commits are searched, as a seed's edits were when it was made."""
    manifest = bundle.leading_manifest()
    scope = "squashed" if manifest and manifest.scope == "squashed" else "all"
    with contextlib.ExitStack() as stack:
        refuse_committed_secrets(_as_capture(bundle, checkout, wishes, stack), scope)


def _as_capture(
    bundle: Bundle,
    checkout: Checkout | None,
    wishes: Selection,
    stack: contextlib.ExitStack,
    depth: int = 0,
) -> Capture:
    checkout = _home_of(bundle, checkout)
    unpacked = stack.enter_context(looking_into(bundle, checkout))
    view, snapshot = unpacked.view, unpacked.manifest.snapshot
    submodules = []
    for path, name, seed in unpacked.manifest.submodules:
        if depth == MAX_SUBMODULE_DEPTH:
            raise BadSeed("the seed's submodules are nested too deeply")
        module = Checkout.rooted_at(checkout.top / os.fsdecode(path)) if checkout else None
        within = wishes.over_config(view).within(path)
        inner = _as_capture(Bundle(stream_blob(view.git, seed)), module, within, stack, depth + 1)
        named = (
            f"{tree}:{os.fsdecode(path)}" for tree in (snapshot.head_tree, snapshot.index_tree)
        )
        gitlinks = (view.git.text("rev-parse", "-q", "--verify", each, ok=(0, 1)) for each in named)
        submodules.append(CapturedSubmodule(path, name, inner, tuple(filter(None, gitlinks))))
    objects = stack.enter_context(PlumbingObjects(view))  # libgit2 cannot see into the quarantine
    state = WorkingState(snapshot, snapshot.files_tree)
    return Capture(objects, state, _refs(unpacked), {}, {}, None, tuple(submodules), wishes=wishes)


def _home_of(bundle: Bundle, checkout: Checkout | None) -> Checkout | None:
    """`checkout`, if the bundle has commits of it. It knows best which of them a remote has."""
    header, manifest = bundle.header, bundle.leading_manifest()
    named = [*header.prerequisites, *header.refs.values()]
    named += manifest.snapshot.commits if manifest else ()
    here = checkout.lookup(named) if checkout else {}
    if missing := [oid for oid in header.prerequisites if oid not in here]:
        raise Failure(
            "missing_base",
            "the seed builds on commits that are not here, so it cannot be searched for secrets",
            hint="upload it from a clone that has them, or to an encrypted store",
            details=missing,
        )
    return checkout if here else None


def _refs(unpacked: Unpacked) -> dict[str, Ref]:
    """The bundle's, and every remote-tracking branch that is known."""
    view, header, manifest = unpacked.view, unpacked.header, unpacked.manifest
    is_ours = META in header.refs
    oids = {
        name: oid
        for name, oid in header.refs.items()
        if not (is_ours and (name.startswith(PREFIX) or manifest.scope == "squashed"))
    }
    for branch in (manifest.upstream, manifest.default_branch):
        oids |= {branch.tracking_ref: branch.oid} if branch and branch.oid else {}
    commits = view.lookup(f"{oid}^{{commit}}" for oid in oids.values())
    refs = {name: Ref(oid, commits.get(f"{oid}^{{commit}}"), None) for name, oid in oids.items()}
    return refs | view.refs("refs/remotes/")
