"""Giving a job the files of the one that it follows.

That one's checkout is kept for its followers. The last of them takes it over, and any others
copy what it wrote, so that they can run side by side.
"""

import hashlib
import os
import shutil
from pathlib import Path
from typing import TYPE_CHECKING

from git_teleport import disk
from git_teleport.errors import Failure
from git_teleport.model.job import JobSpec
from git_teleport.model.status import Status
from git_teleport.runner.folder import Folder, share
from git_teleport.runner.mirror import checkouts_home
from git_teleport.runner.tenancy import OCCUPATION, Tenancy, reused, tenancy_of, tenant_of

if TYPE_CHECKING:
    from git_teleport.repo.checkout import Checkout
    from git_teleport.runner.rescue import Rescue

_SEED = "tenant.seed"  # the last job's changes, since a client may collect its result at any time


def check(earlier: Folder) -> None:
    """Raises unless a job could follow it here."""
    if not earlier.path.exists():
        hint = "run both in one environment"
        raise Failure("bad_after", f"job {earlier.id} is not in this environment", hint=hint)
    if ending := earlier.result():
        if ending.status != Status.COMPLETED:
            message = f"job {earlier.id} has ended as {ending.status}, so none can follow it"
            raise Failure("bad_after", message, hint=f"try 'git teleport rerun {earlier.id}'")
        intact_tenancy(earlier)


def intact_tenancy(earlier: Folder) -> Tenancy:
    tenancy = tenancy_of(earlier)
    if not tenancy or tenancy.ended or not tenancy.present_top(earlier.id):
        raise reused(earlier.id, tenancy, f"repeat it with 'git teleport rerun {earlier.id}'")
    return tenancy


def reserve(earlier: Folder, follower: Folder) -> None:
    (earlier.path / f"follower-{follower.id}").touch()


def release(earlier: Folder, follower: Folder) -> None:
    (earlier.path / f"follower-{follower.id}").unlink(missing_ok=True)


def is_reserved(root: Path) -> bool:
    return bool((tenant := tenant_of(root)) and _followers(tenant))


def root_name(image: str | None, number: int) -> str:
    """What a job leaves in a checkout is run by the next, so each image has its own."""
    return f"{hashlib.sha256(image.encode()).hexdigest()[:16]}@{number}" if image else str(number)


def inherited_root(folder: Folder, spec: JobSpec, image: str | None) -> Path | None:
    """The checkout that the job is to take over, if any."""
    if not (after := spec.context.after):
        return None
    root = Path(intact_tenancy(earlier := folder.sibling(after)).root)
    is_ours = root.parent == (checkouts_home() / spec.checkout_key).resolve()
    is_alike = root.name.rpartition("@")[0] == root_name(image, 1).rpartition("@")[0]
    is_last = _followers(earlier) <= {folder.id}
    return root if is_ours and is_alike and is_last and not spec.context.fresh else None


def keep_changes(root: Path, folder: Folder) -> None:
    (root / _SEED).unlink(missing_ok=True)
    if folder.result_seed.exists():
        share(folder.result_seed, root / _SEED)


def copy_ignored(theirs: Tenancy, checkout: "Checkout", rescue: "Rescue") -> None:
    """Those that the earlier job's command wrote. What is in their way goes to `rescue`."""
    from git_teleport.repo.checkout import Checkout
    from git_teleport.repo.trees import parents_of
    from git_teleport.runner.artifacts import ignored_files
    from git_teleport.runner.setup_stamp import SetupStamp

    if Path(theirs.root, OCCUPATION).exists():
        message = "a container is using the checkout of the job that it follows"
        raise Failure("checkout_busy", message, hint="leave that job's shell, and run it again")
    source = Checkout.at(Path(theirs.top))
    is_of_setup = SetupStamp(Path(theirs.root, "setup")).has_made(source)
    tracked = set(checkout.git.run("ls-files", "-z").split(b"\0"))
    for path in ignored_files(source, [b"."]):
        is_theirs = os.lstat(source.path(path)).st_ctime_ns >= theirs.began
        if is_theirs and not (path in tracked or is_of_setup(path)):
            in_the_way = (
                p for p in parents_of(path.rstrip(b"/")) if os.path.islink(checkout.path(p))
            )
            rescue.files(checkout, [*in_the_way, path])
            (target := checkout.top / os.fsdecode(path)).parent.mkdir(parents=True, exist_ok=True)
            if path.endswith(b"/"):  # a nested repository
                shutil.copytree(source.top / os.fsdecode(path), target, symlinks=True)
            else:
                shutil.copy2(source.top / os.fsdecode(path), target, follow_symlinks=False)


def merge_changes(earlier: Folder, theirs: Tenancy, checkout: "Checkout", tree: str) -> str:
    """Three ways, into the index and the files. Returns what their `tree` has become."""
    from git_teleport.seed.bundle import Bundle
    from git_teleport.seed.restore.unpack import unpack

    if not ((result := earlier.result()) and result.tip and result.start):
        return tree
    bundle, git = Bundle(disk.chunks_of(Path(theirs.root, _SEED))), checkout.online
    with unpack(checkout, bundle, vouched=True) as unpacked:
        unpacked.quarantine.admit()
    as_one = git.text("commit-tree", "-m", earlier.id, "-p", result.start, f"{result.tip}^{{tree}}")
    try:
        git.run("cherry-pick", "--no-commit", as_one)
    except Failure as failure:
        paths = os.fsdecode(git.run("diff", "-z", "--name-only", "--diff-filter=U")).split("\0")
        if not checkout.is_rebasing:
            git.succeeds("reset", "--merge")
        raise Failure(
            "conflict",
            f"the changes of job {earlier.id} do not merge with this job's work",
            hint=f"merge them with 'git teleport pull --apply {earlier.id}', and run it again",
            details=paths[:-1] or failure.details,
        ) from None
    finally:
        (checkout.git_dir / "MERGE_MSG").unlink(missing_ok=True)
    options = ("-z", "--cached", "--name-only", "--no-renames", "--ignore-submodules")
    merged = git.run("diff-index", *options, tree, "--")
    # Not the index's own tree, which lacks what was sent but is ignored.
    git = git.with_environment(GIT_INDEX_FILE=str(index := disk.temporary_name(checkout.git_dir)))
    git.run("read-tree", tree)
    git.run("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=merged)
    tree = git.text("write-tree")
    index.unlink()
    return tree


def _followers(earlier: Folder) -> set[str]:
    """Those that have yet to get its files."""
    names = (each.name.removeprefix("follower-") for each in earlier.path.glob("follower-*"))
    return {
        each.id for each in map(earlier.sibling, names) if not (each.is_cancelled or each.result())
    }
