"""Refusing trees that no receiver would check out, while the sender can still act."""

import contextlib
import posixpath
import re

from git_teleport import disk
from git_teleport.errors import BadSeed, Failure, Finding
from git_teleport.repo.git import GitFailed
from git_teleport.repo.objects import ObjectStore
from git_teleport.repo.trees import SYMLINK, changed_files
from git_teleport.seed import limits
from git_teleport.seed.manifest import Snapshot, is_safe_path
from git_teleport.seed.tree_checks import check_unfolding

UNSAFE_NAME = "git would not check out this name"
TOO_DEEP = f"more than {limits.MAX_FOLDER_DEPTH} folders deep"
_GITMODULES = re.compile(rb"(\.gitmodules|gitmod~[1-4]|gi7eba~[1-9])[. ]*(:.*)?", re.I | re.S)


def path_problem(path: bytes, *, is_symlink: bool) -> str | None:
    if not is_safe_path(path) or (is_symlink and _GITMODULES.fullmatch(posixpath.basename(path))):
        return UNSAFE_NAME
    return TOO_DEEP if path.count(b"/") > limits.MAX_FOLDER_DEPTH else None


def check_trees(objects: ObjectStore, snapshot: Snapshot, published: str | None) -> None:
    """Changes with such paths stay behind; this is for what is committed, and for sheer number.

    Only what differs from the last HEAD that passed is read, or else from `published`.
    """
    checkout = objects.checkout
    cache = checkout.shared_state / "cache" / "receivable"
    passed = None
    with contextlib.suppress(OSError, ValueError):
        if objects.describe(remembered := bytes.fromhex(cache.read_text()).hex()):
            passed = remembered
    base = passed or (objects.commit(published).tree if published else checkout.empty_tree)
    try:
        committed = changed_files(checkout.git, base, snapshot.head_tree)
    except GitFailed:  # a partial clone may lack trees, and a gc may have taken some
        committed = changed_files(checkout.git, base := checkout.empty_tree, snapshot.head_tree)
    findings = [
        Finding(path, problem)
        for path, _, new in committed
        if new and (problem := path_problem(path, is_symlink=new.mode == SYMLINK))
    ]
    if findings:
        raise Failure(
            "bad_path",
            "HEAD holds files that the receiver would refuse",
            hint="rename or remove them, and commit that",
            findings=findings,
        )
    try:
        check_unfolding(
            objects, base, (snapshot.head_tree, snapshot.index_tree, snapshot.files_tree)
        )
    except BadSeed as error:
        raise Failure(
            "too_large",
            f"the receiver would refuse the work: {error.message}",
            hint="ignore the generated folders; or leave them behind with --exclude PATH",
        ) from None
    if passed != snapshot.head_tree:
        with contextlib.suppress(OSError):
            disk.write_file(cache, snapshot.head_tree.encode(), durable=False)
