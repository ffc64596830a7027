"""Content that git holds only pointers to. A job has as much of it as the user does."""

import json
import os
import shutil
import stat
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from git_teleport import disk
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.engine import open_objects
from git_teleport.repo.git import GitFailed, nul_terminated
from git_teleport.runner.folder import share
from git_teleport.seed import annex, lfs
from git_teleport.text import some_of

_SMUDGING_ALL = {"lfs.fetchinclude": "", "lfs.fetchexclude": ""}
_SMUDGING_ALL["filter.lfs.process"] = "git-lfs filter-process"  # with no --skip


def pull_lfs(checkout: Checkout, wanted: Sequence[str]) -> list[str]:
    """Files that the user pulled, though their settings exclude them. Returns notes."""
    paths = [
        path
        for path in map(os.fsencode, wanted)
        if _starts_with(checkout.top, path, b"version https://git-lfs", lfs.LONGEST_POINTER)
    ]
    if not paths:
        return []
    smudging = checkout.online.with_settings(_SMUDGING_ALL).with_environment(
        GIT_LFS_SKIP_SMUDGE="0"
    )
    arguments = ("checkout-index", "--index", "-z", "--stdin")
    for path in paths:
        os.unlink(checkout.path(path))
    try:
        smudging.run(*arguments, stdin=nul_terminated(paths))
    except GitFailed:
        paths = [path for path in paths if not os.path.lexists(checkout.path(path))]
        checkout.git.run(*arguments, stdin=nul_terminated(paths))
        return [f"LFS could not fetch {some_of(paths)}, so it saw pointers"]
    return []


def lend_annexed(
    checkout: Checkout, tree: str, contents: Mapping[str, Path], *, is_trusted: bool
) -> None:
    """`contents` are by key. Nothing that the job then does can change them."""
    if not ((record := checkout.git_dir / "annex/lent").exists() or contents):
        return
    with open_objects(checkout) as objects:
        pointers = annex.keys_in(objects, tree)
    store, unlocked = checkout.git_dir / "annex/objects", []
    before: dict[str, int] = json.loads(record.read_bytes()) if record.exists() else {}
    lent = {}  # the time of each locked file's content, which root can write to
    for path, key in pointers.items():
        file = checkout.top / os.fsdecode(path)
        if not ((source := contents.get(key)) and source.is_file()):
            continue
        if file.is_symlink() and (target := file.resolve()).is_relative_to(store):
            name = str(target.relative_to(store))
            if not target.exists() or target.stat().st_mtime_ns != before.get(name):
                _link_if_safe(source, target, is_trusted)
            lent[name] = before[name] = target.stat().st_mtime_ns
        elif _starts_with(checkout.top, path, b"/annex/objects/", annex.LONGEST_POINTER):
            shutil.copyfile(source, file)
            os.utime(file, (past := time.time() - 2, past))  # or git would not trust its index
            unlocked.append(path)
    for dropped in before.keys() - lent.keys():
        (store / dropped).unlink(missing_ok=True)
    disk.write_file(record, json.dumps(lent).encode(), durable=False)
    if unlocked:
        _pass_for_pointers(checkout, unlocked)


def _link_if_safe(source: Path, target: Path, is_trusted: bool) -> None:
    may_write = not is_trusted or os.geteuid() == 0 or source.stat().st_mode & stat.S_IWUSR
    partial = disk.temporary_name(disk.private_directory(target.parent))
    (shutil.copyfile if may_write else share)(source, partial)
    partial.chmod(stat.S_IMODE(source.stat().st_mode) & ~0o222)
    target.unlink(missing_ok=True)  # renaming one link over another would leave both
    partial.rename(target)


def _pass_for_pointers(checkout: Checkout, paths: Sequence[bytes]) -> None:
    """Git then takes them for unchanged until they are written, with no annex to ask."""
    disk.write_file(
        rules := checkout.git_dir / "annex/attributes", b"* filter=annex", durable=False
    )
    settings = {"core.attributesFile": str(rules), "filter.annex.clean": "git cat-file blob :0:%f"}
    git = checkout.git.with_settings(settings)
    git.run("update-index", "-z", "--stdin", stdin=nul_terminated(paths))


def _starts_with(top: Path, path: bytes, start: bytes, longest: int) -> bool:
    file = top / os.fsdecode(path)
    if not (file.resolve() == file and file.is_file() and file.is_relative_to(top)):
        return False
    return file.stat().st_size <= longest and file.read_bytes().startswith(start)
