"""A seed's changes as a patch, submodules included."""

import os
from collections.abc import Iterator, Mapping, Sequence

from git_teleport.repo.checkout import Checkout
from git_teleport.repo.patches import patch_between
from git_teleport.repo.reader import stream_blob
from git_teleport.seed.bundle import Bundle
from git_teleport.seed.capture import pathspecs
from git_teleport.seed.limits import MAX_SUBMODULE_DEPTH
from git_teleport.seed.restore.unpack import Unpacked
from git_teleport.seed.tree_checks import refuse_tree_bombs
from git_teleport.seed.verify import looking_into


def patch_lines(
    unpacked: Unpacked,
    since: str | None,
    form: Sequence[str],
    paths: Sequence[str],
    folders: tuple[str, ...] = (),
    began: Mapping[bytes, str] | None = None,
) -> Iterator[bytes]:
    """From the commit `since`, or else HEAD, to the files. `form` are options for git diff.

    `began` has the trees that submodules start from instead. Any other then has no changes.
    """
    view, snapshot = unpacked.view, unpacked.manifest.snapshot
    start = (since and view.resolve(since, "tree")) or snapshot.head_tree
    refuse_tree_bombs(view, [start])
    prefix = "".join(f"{folder}/" for folder in folders)
    options = [
        *form,
        "--find-renames",
        f"--src-prefix=a/{prefix}",
        f"--dst-prefix=b/{prefix}",
    ]
    own = patch_between(view.online, start, snapshot.files_tree, options, paths)
    if prefix and "--stat" in form and (first := next(own, None)):
        yield from (os.fsencode(f"{prefix}:\n"), first)
    yield from own
    for submodule in unpacked.manifest.submodules if len(folders) < MAX_SUBMODULE_DEPTH else ():
        folder = os.fsdecode(submodule.path)
        is_whole = not paths or any(f"{folder}/".startswith(f"{p}/") or p == "." for p in paths)
        inner_paths = [inner for outer in paths for inner in pathspecs.within(folder, outer)]
        # The commit that the superproject named at the start is where the submodule's work starts.
        named = view.git.text("rev-parse", "-q", "--verify", f"{start}:{folder}", ok=(0, 1, 128))
        bundle = Bundle(stream_blob(view.git, submodule.seed))
        inner = bundle.leading_manifest()
        has_work = inner and (
            inner.snapshot.has_wip or inner.submodules or inner.snapshot.head != named
        )
        if began is not None:
            named = began.get(os.fsencode(f"{prefix}{folder}"), "")
            has_work = any(
                (each + b"/").startswith(os.fsencode(f"{prefix}{folder}/")) for each in began
            )
            named = named or (inner.snapshot.files_tree if inner else "")
        if has_work and (is_whole or inner_paths):
            with looking_into(bundle, Checkout.rooted_at(view.top / folder)) as module:
                chosen = [] if is_whole else inner_paths
                yield from patch_lines(
                    module, since and named, form, chosen, (*folders, folder), began
                )
