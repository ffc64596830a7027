"""Checking every byte and object of a seed, without keeping any of it."""

import contextlib
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from git_teleport.errors import BadSeed, Failure
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.config import Config
from git_teleport.repo.reader import stream_blob
from git_teleport.repo.trees import start_diff
from git_teleport.seed import limits
from git_teleport.seed.bundle import Bundle, check_header
from git_teleport.seed.limits import MAX_SUBMODULE_DEPTH
from git_teleport.seed.manifest import Manifest
from git_teleport.seed.pack import inspection
from git_teleport.seed.restore.repository import new_checkout
from git_teleport.seed.restore.unpack import Base, Unpacked, unpack
from git_teleport.seed.tree_checks import safe_differences


@contextlib.contextmanager
def looking_into(
    bundle: Bundle, checkout: Checkout | None, bases: Sequence[Base] = ()
) -> Iterator[Unpacked]:
    """Unpack on top of `checkout`, or else in a repository that is thrown away."""
    with contextlib.ExitStack() as stack:
        if checkout is None:
            scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()), "seed")
            manifest, object_format = bundle.leading_manifest(), bundle.header.object_format
            checkout = stack.enter_context(
                new_checkout(scratch, object_format, manifest, keep=False)
            )
        yield stack.enter_context(unpack(checkout, bundle, bases))


def verify(bundle: Bundle, checkout: Checkout | None, depth: int = 0) -> Manifest:
    """A thin seed is checked on top of `checkout`. Any other must stand on its own."""
    header = bundle.header
    if not header.prerequisites:
        checkout = None
    elif not checkout or len(checkout.lookup(header.prerequisites)) < len(header.prerequisites):
        verify_bytes(bundle)
        raise Failure(
            "missing_base",
            "the seed's bytes are intact, but it builds on commits that are not here",
            hint="verify it in a clone that has them",
            details=header.prerequisites,
        )
    with looking_into(bundle, checkout) as unpacked:
        view, manifest = unpacked.view, unpacked.manifest
        snapshot = manifest.snapshot
        for tree in {snapshot.head_tree, snapshot.index_tree, snapshot.files_tree}:
            safe_differences(start_diff(view.git, view.empty_tree, tree))
        for submodule in manifest.submodules:
            if depth == MAX_SUBMODULE_DEPTH:
                raise BadSeed("the seed's submodules are nested too deeply")
            inner = Bundle(stream_blob(view.git, submodule.seed))
            if inner.header.prerequisites:
                verify_bytes(inner)
            else:
                verify(inner, None, depth + 1)
        return manifest


def verify_bytes(bundle: Bundle) -> Manifest | None:
    """As much as can be checked without a repository."""
    if manifest := bundle.leading_manifest():
        check_header(bundle.header, manifest)
    allowance = limits.unpacked_size_limit(Config.read())
    inspection.inspect(bundle.pack(), bundle.header.object_format, allowance)
    return manifest
