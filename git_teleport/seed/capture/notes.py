"""What the receipt must add, where a capture is not all that the user may take it for."""

import contextlib
from collections.abc import Iterator, Sequence

from git_teleport.repo.checkout import Checkout
from git_teleport.repo.git import GitFailed
from git_teleport.repo.objects import ObjectStore
from git_teleport.repo.refnames import short_name
from git_teleport.repo.status import GitStatus
from git_teleport.repo.trees import changed_files
from git_teleport.seed import annex
from git_teleport.seed.manifest import Snapshot
from git_teleport.text import printable, some_of

_MOST_COMMITS_SEARCHED = 1000


def of_status(status: GitStatus, snapshot: Snapshot) -> Iterator[str]:
    if status.tracked is not None:
        yield (
            "untracked files stay behind, as status.showUntrackedFiles hides them; "
            "--include PATH or --untracked takes them"
        )
    if status.branch and status.branch != snapshot.branch:
        place = f"on '{short_name(snapshot.branch)}'" if snapshot.branch else "detached"
        yield f"HEAD names '{printable(status.branch)}', which is no branch, so it arrives {place}"


def of_exclusions(checkout: Checkout, head: str | None, pathspecs: Sequence[str]) -> Iterator[str]:
    """Leaving a file out of a commit would make it another commit."""
    if not (head and pathspecs):
        return
    options = ("-r", "-z", "--name-only", "--no-renames", "--diff-filter=AMT")
    names = checkout.git.run("diff-tree", *options, checkout.empty_tree, head, "--", *pathspecs)
    newest = (f"--max-count={_MOST_COMMITS_SEARCHED}", head, "--not", "--remotes")
    if unpushed := checkout.git.run("rev-list", *newest):
        with contextlib.suppress(GitFailed):  # a partial clone may lack the trees
            each = ("--stdin", "--root", "--no-commit-id", "--", *pathspecs)
            names += checkout.git.run("diff-tree", *options, *each, stdin=unpushed)
    if paths := set(names.split(b"\0")[:-1]):
        yield f"excluding leaves only changes behind; commits still hold {some_of(paths)}"


def of_annex(objects: ObjectStore, snapshot: Snapshot, published: str | None) -> Iterator[str]:
    """`published` is a commit that a remote has."""
    checkout = objects.checkout
    if not annex.is_used(checkout):
        return
    fork = (
        published
        and snapshot.head
        and checkout.git.text("merge-base", published, snapshot.head, ok=(0, 1))
    )
    paths = {
        path
        for tree in {snapshot.index_tree, snapshot.files_tree}
        for path, _, new in changed_files(checkout.git, fork or snapshot.head_tree, tree)
        if new and annex.is_pointer(objects, new)
    }
    if paths:
        yield (
            f"git-annex content stays behind, and only pointers travel, for {some_of(paths)}; "
            "move it with 'git annex copy'"
        )
