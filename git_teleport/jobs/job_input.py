"""The work that a job was given, back from its seed, whatever the work tree holds by now."""

import contextlib
import os

from git_teleport import disk
from git_teleport.errors import Failure
from git_teleport.jobs.source_commit import fetch_commit
from git_teleport.jobs.state import JobState
from git_teleport.model.result import Result
from git_teleport.model.session import Session
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.engine import open_objects
from git_teleport.repo.reader import stream_blob
from git_teleport.seed.bundle import Bundle
from git_teleport.seed.capture.capture import Capture, CapturedSubmodule, capture_commit
from git_teleport.seed.capture.stash import WorkingState
from git_teleport.seed.limits import MAX_SUBMODULE_DEPTH
from git_teleport.seed.restore.unpack import Unpacked, unpack
from git_teleport.seed.verify import looking_into
from git_teleport.session.seeds import seeds_under
from git_teleport.stores.base import Store


def input_of(
    session: Session, store: Store, checkout: Checkout, stack: contextlib.ExitStack
) -> Capture:
    """Its objects are added to `checkout`. It is good until `stack` closes."""
    if (unpublished := JobState(session.id).work_seed).exists():
        bundle, bases = Bundle(disk.chunks_of(unpublished)), []
    elif session.session_context.seed_bundle_file_id:
        *bases, own = seeds_under(store, session)
        bundle = Bundle(own.chunks())
    else:
        return _posted_input(session, checkout)
    with unpack(checkout, bundle, bases) as unpacked:
        return _captured(unpacked, checkout, stack, depth=0)


def _posted_input(session: Session, checkout: Checkout) -> Capture:
    """It had only a source, whose branch may have moved since."""
    revisions = (source.revision or "" for source in session.session_context.sources)
    result = session.result or Result()
    named = (result.source_commit, result.start, *(r for r in revisions if len(r) >= 40))
    if commit := next(filter(None, named), None):
        for source in () if checkout.resolve(commit) else session.session_context.sources:
            # A server may offer only the tips of its branches.
            for revision in dict.fromkeys([source.revision, commit]):
                with contextlib.suppress(Failure):
                    fetch_commit(checkout, source._replace(revision=revision))
        if found := checkout.resolve(commit):
            return capture_commit(checkout, found)
    raise Failure(
        "no_seed",
        f"job {session.id} had no seed, and the commit that it began on is unknown or not here",
        hint="fetch, or name a commit with 'git teleport run --revision'",
    )


def _captured(
    unpacked: Unpacked, checkout: Checkout, stack: contextlib.ExitStack, depth: int
) -> Capture:
    unpacked.quarantine.admit()
    manifest, submodules = unpacked.manifest, []
    for each in manifest.submodules if depth < MAX_SUBMODULE_DEPTH else ():
        bundle = Bundle(stream_blob(checkout.git, each.seed))
        here = Checkout.rooted_at(checkout.top / os.fsdecode(each.path))
        inner = stack.enter_context(looking_into(bundle, here))
        captured = _captured(inner, here or Checkout.at(inner.view.top), stack, depth + 1)
        named = (manifest.snapshot.head_tree, manifest.snapshot.index_tree)
        gitlinks = (
            checkout.git.text(
                "rev-parse", "-q", "--verify", f"{tree}:{os.fsdecode(each.path)}", ok=(0, 1)
            )
            for tree in named
        )
        submodules.append(
            CapturedSubmodule(each.path, each.name, captured, (*filter(None, gitlinks),))
        )
    return Capture(
        open_objects(checkout),
        WorkingState(manifest.snapshot, manifest.snapshot.files_tree),
        checkout.refs(),
        {},
        dict(manifest.left_behind),
        manifest.sparse,
        tuple(submodules),
    )
