"""Writing the work tree and the index. Git does it, so filters and sparse patterns apply."""

import contextlib
import os
import shutil
import stat
from collections.abc import Collection, Mapping, Set
from pathlib import Path

from git_teleport import disk
from git_teleport.errors import Refusal
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.engine import open_objects
from git_teleport.repo.git import LOW_MEMORY, Git, GitFailed, nul_terminated
from git_teleport.repo.reader import ObjectReader
from git_teleport.repo.trees import Difference, Entry, changed_files, edit_tree
from git_teleport.seed.capture.hashing import index_info, lstat
from git_teleport.seed.manifest import Snapshot
from git_teleport.seed.restore.local import Present

_MERGE = ("-m", "-u", "--no-recurse-submodules")


def write_work_tree(
    checkout: Checkout,
    present: Present,
    target: Snapshot,
    unstaged: Mapping[bytes, Difference],
    respelled: Collection[bytes],
    *,
    is_in_use: bool = False,
) -> None:
    """Turn `present` into `target`, leaving every other path as it is.

    The work happens in a copy of the index, which then replaces it. `unstaged` is how the target's
    files differ from its index. `respelled` are new names that this disk takes for old ones.
    A work tree that `is_in_use` is written more slowly, so that no edit made meanwhile is lost.
    """
    real, index = checkout.git_dir / "index", disk.private_directory(checkout.state) / "index"
    for stale in (index, index.with_suffix(".lock")):
        stale.unlink(missing_ok=True)
    git = checkout.online.with_environment(GIT_INDEX_FILE=str(index))
    workers = checkout.config.get("checkout.workers") or "0"
    # Under core.ignoreStat, git would mark the arriving edits as unchanged.
    git = git.with_settings(LOW_MEMORY | {"checkout.workers": workers, "core.ignoreStat": "no"})
    try:
        if real.exists():
            shutil.copy2(real, index)  # with its time, by which git distrusts recent entries
        present = _as_git_reads_it(checkout, present, target.files_tree)
        if is_in_use:
            _swap_files(checkout, git, present, target, unstaged)
        else:
            _overwrite_files(checkout, git, present, target, unstaged, respelled)
        _forget_sizes(git, target.raw.keys() - unstaged.keys())
        for path in target.private:
            if path in unstaged and (file := _regular_file(checkout, path)):
                file.chmod(file.stat().st_mode & stat.S_IRWXU)
        os.replace(index, real)
    finally:
        index.unlink(missing_ok=True)


def _overwrite_files(
    checkout: Checkout,
    git: Git,
    present: Present,
    target: Snapshot,
    unstaged: Mapping[bytes, Difference],
    respelled: Collection[bytes],
) -> None:
    if respelled:
        _delete_then_write(checkout, git, present, target.files_tree, respelled)
    else:
        _write_files(checkout, git, present, target.files_tree)
    if checkout.is_sparse and (outside := [p for p, each in unstaged.items() if each.new]):
        options = ("--force", "--ignore-skip-worktree-bits", "-z", "--stdin")
        git.run("checkout-index", *options, stdin=nul_terminated(outside))
    _write_index(checkout, git, target, unstaged)
    _write_exact_bytes(checkout, target.raw)


def _swap_files(
    checkout: Checkout,
    git: Git,
    present: Present,
    target: Snapshot,
    unstaged: Mapping[bytes, Difference],
) -> None:
    from git_teleport.seed.restore.swap import swapping

    trees = (present.snapshot.files_tree, target.files_tree)
    writes = changed_files(checkout.online, *trees)
    exact = {p: oid for p, oid in target.raw.items() if present.snapshot.raw.get(p) != oid}
    old = {*exact, *(each.path for each in writes)} - {e.path for e in writes if not e.old}
    with swapping(checkout, old) as swap:
        _write_files(checkout, git, present, target.files_tree, "--dry-run")
        git.run("read-tree", "-m", "-i", "--no-recurse-submodules", *trees)
        exact |= {each.path: target.raw[each.path] for each in writes if each.path in target.raw}
        swap.write(git, writes, exact, set(unstaged))
    _write_index(checkout, git, target, unstaged)
    _refresh(git)
    if checkout.is_sparse and any(not each.old for each in writes):
        git.run("sparse-checkout", "reapply")
        _write_index(checkout, git, target, unstaged)  # that has hidden the deleted ones


def _as_git_reads_it(checkout: Checkout, present: Present, files_tree: str) -> Present:
    """Git replaces a file only if it is told what it will find there."""
    if not present.cleaned:
        return present
    snapshot = present.snapshot
    written = {
        each.path for each in changed_files(checkout.online, snapshot.files_tree, files_tree)
    }
    cleaned = {path: entry for path, entry in present.cleaned.items() if path in written}
    with open_objects(checkout) as objects:
        snapshot = snapshot._replace(files_tree=edit_tree(objects, snapshot.files_tree, cleaned))
    return Present(present.state._replace(snapshot=snapshot), present.work | cleaned, {})


def _write_files(
    checkout: Checkout, git: Git, present: Present, files_tree: str, *options: str
) -> None:
    """A two-tree merge, which checks once more that no file has changed under us."""
    if present.work:
        entries = {path: entry for path, entry in present.work.items() if entry}
        _set_entries(checkout, git, present.work, index_info(entries))
    merge = (*_MERGE, *options, present.snapshot.files_tree, files_tree)
    if not present.work:
        try:
            git.run("read-tree", *merge)
            return
        except GitFailed as error:
            if "not uptodate" not in error.stderr:  # which may only be a file that was touched
                raise
    _refresh(git)
    try:
        git.run("read-tree", *merge)
    except GitFailed as error:
        if "not uptodate" not in error.stderr and "would be overwritten" not in error.stderr:
            raise
        raise Refusal(
            "dirty", "a file changed just now", hint="try again", details=error.details
        ) from None


def _delete_then_write(
    checkout: Checkout, git: Git, present: Present, files_tree: str, respelled: Collection[bytes]
) -> None:
    """In one go, git would take the old file for an untracked one in the new one's way."""
    before = present.snapshot.files_tree
    gone = (path for path, _, new in changed_files(git, before, files_tree) if not new)
    with open_objects(checkout) as objects:
        between = edit_tree(objects, before, dict.fromkeys(gone))
    _write_files(checkout, git, present, between)
    for name in map(checkout.path, respelled):
        # FUSE and network disks go on seeing a deleted file by its other names, until one is made.
        with contextlib.suppress(OSError):
            os.mkdir(name)
            os.rmdir(name)
    _refresh(git)
    git.run("read-tree", *_MERGE, between, files_tree)


def _refresh(git: Git) -> None:
    git.run("update-index", "-q", "--ignore-submodules", "--refresh", ok=(0, 1))


def _write_index(
    checkout: Checkout, git: Git, target: Snapshot, unstaged: Mapping[bytes, Difference]
) -> None:
    """New entries carry no skip-worktree or assume-unchanged mark to hide the arriving edits."""
    conflicted = {entry.path for entry in target.conflicts}
    staged = {
        path: each.old for path, each in unstaged.items() if each.old and path not in conflicted
    }
    stages = (b"%o %s %d\t%s" % (e.mode, e.oid.encode(), e.stage, e.path) for e in target.conflicts)
    if unstaged or conflicted:
        removed = conflicted | (unstaged.keys() - staged)
        _set_entries(checkout, git, removed, index_info(staged) + nul_terminated(stages))
    if target.intent_to_add:
        _add_intents(checkout, git, target.intent_to_add)


def _set_entries(checkout: Checkout, git: Git, paths: Collection[bytes], entries: bytes) -> None:
    removals = index_info(dict.fromkeys(paths, Entry(0, checkout.null_oid)))
    git.run("update-index", "-z", "--index-info", stdin=removals + entries)


def _add_intents(checkout: Checkout, git: Git, paths: Collection[bytes]) -> None:
    """Git records an intent only for a file that it can see, so deleted ones get a stand-in."""
    options = ("-N", "--force", "--sparse", "--pathspec-from-file=-", "--pathspec-file-nul")
    if existing := [path for path in paths if lstat(checkout, path)]:
        git.run("add", *options, stdin=_literally(existing))
    if deleted := set(paths).difference(existing):
        stand_ins = disk.temporary_name(checkout.state)
        try:
            for path in deleted:
                disk.write_file(stand_ins / os.fsdecode(path), b"", durable=False)
            elsewhere = Git(
                stand_ins, git.environment | {"GIT_WORK_TREE": str(stand_ins)}, git.settings
            )
            elsewhere.run("add", *options, stdin=_literally(deleted))
        finally:
            shutil.rmtree(stand_ins, ignore_errors=True)


def _write_exact_bytes(checkout: Checkout, raw: Mapping[bytes, str]) -> None:
    files = [(file, oid) for path, oid in raw.items() if (file := _regular_file(checkout, path))]
    with ObjectReader(checkout.git) as reader:
        for file, oid in files:
            with disk.replacing(file, mode=stat.S_IMODE(file.stat().st_mode), durable=False) as out:
                out.writelines(reader.stream(oid))


def _forget_sizes(git: Git, paths: Set[bytes]) -> None:
    """Git calls a file modified, without reading it, if it is not the size that git wrote."""
    if paths:
        listing = git.run("ls-files", "-z", "--stage", "--sparse").split(b"\0")
        entries = (each for each in listing if each.partition(b"\t")[2] in paths)
        git.run("update-index", "-z", "--index-info", stdin=nul_terminated(entries))


def _regular_file(checkout: Checkout, path: bytes) -> Path | None:
    """The file, if no symlink leads to it."""
    file = checkout.top / os.fsdecode(path)
    return file if file.is_file() and file.resolve() == file else None


def _literally(paths: Collection[bytes]) -> bytes:
    return nul_terminated(b":(literal)" + path for path in paths)
