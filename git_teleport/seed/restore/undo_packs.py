"""The objects of an undo record. A ref would keep them too, but `push --mirror` sends every ref."""

import contextlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path

from git_teleport import disk
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.git import LOW_MEMORY, Process, lines
from git_teleport.seed import lfs
from git_teleport.seed.manifest import Snapshot
from git_teleport.units import MIB

# Other branches get rewritten and deleted.
_SETTLED = tuple(f"--glob=refs/remotes/*/{name}" for name in ("HEAD", "main", "master"))
_MOST_SPARES, _MOST_SPARE_SIZE = 50, 8 * MIB


def saving_files(
    checkout: Checkout, snapshot: Snapshot, pack: Path
) -> contextlib.AbstractContextManager[None]:
    """They are on the disk when the block ends."""
    if not (snapshot.has_wip or snapshot.raw):
        return contextlib.nullcontext()
    revisions = [snapshot.index_tree, snapshot.files_tree, *snapshot.blobs]
    revisions += [f"^{snapshot.head_tree}"] if snapshot.head else []
    return _writing(checkout, revisions, pack)


def save_commits(
    checkout: Checkout,
    snapshot: Snapshot,
    refs: Mapping[str, str | None],
    pack: Path,
    *,
    moving: Iterable[str] = (),
    arriving: Collection[str] = (),
) -> None:
    """What `snapshot` and `refs` need, once the refs in `moving` have given way to `arriving`.

    Commits that no branch or tag will hold are always saved. So are, if that is cheap, the newest
    unpushed ones, which may be amended or rebased before the record is wanted.
    """
    tags = {oid for name, oid in refs.items() if oid and name.startswith("refs/tags/")}
    commits = {*snapshot.commits, *filter(None, refs.values())} - tags
    commits.update(checkout.lookup(f"{oid}^{{commit}}" for oid in tags).values())
    if not (commits or tags):
        return
    leaving = [f"--exclude={name}" for name in moving]
    staying = ["--not", *leaving, "--glob=refs/heads/*", *leaving, "--glob=refs/tags/*"]
    newest = ["--topo-order", f"--max-count={_MOST_SPARES}", "--not", *_SETTLED]
    with _start_walk(checkout, commits, newest) as sparing:
        saved = {}
        if at_risk := commits.difference(arriving):
            revisions = [*at_risk, *(f"^{oid}" for oid in arriving)]
            saved = _parents(_start_walk(checkout, revisions, staying))
        spares = _parents(sparing)
    if (
        spares.keys() - saved.keys()
        and _size(checkout, _range(commits, spares)) <= _MOST_SPARE_SIZE
    ):
        saved |= spares
    if saved or tags:
        with _writing(checkout, [*tags, *_range(commits, saved)], pack):
            pass


def load(checkout: Checkout, pack: Path) -> None:
    with open(pack, "rb") as file:
        checkout.git.start("index-pack", "--stdin", stdin=file).output()
    lfs.put_back(checkout, _lfs_folder(pack))


def remove(pack: Path) -> None:
    pack.unlink(missing_ok=True)
    disk.remove(_lfs_folder(pack))


def _lfs_folder(pack: Path) -> Path:
    return pack.with_suffix(".lfs")


def _start_walk(checkout: Checkout, revisions: Iterable[str], options: list[str]) -> Process:
    arguments = ("--parents", "--ignore-missing", "--stdin", *options)
    return checkout.git.start("rev-list", *arguments, stdin=lines(revisions))


def _parents(walk: Process) -> dict[str, list[str]]:
    return {oid: rest for oid, *rest in map(str.split, walk.output().decode().splitlines())}


def _range(tips: Collection[str], commits: Mapping[str, list[str]]) -> list[str]:
    """Revisions that select just `commits`."""
    named = {*tips, *(parent for parents in commits.values() for parent in parents)}
    return [oid if oid in commits else f"^{oid}" for oid in sorted(named)]


def _size(checkout: Checkout, revisions: list[str]) -> int:
    options = ("--objects", "--disk-usage", "--missing=allow-any", "--ignore-missing", "--stdin")
    return int(checkout.git.text("rev-list", *options, stdin=lines(revisions)))


@contextlib.contextmanager
def _writing(checkout: Checkout, revisions: list[str], pack: Path) -> Iterator[None]:
    options = ["--revs", "--stdout", "--quiet", "--window=0", "--compression=1"]
    options += ["--missing=allow-any"] if checkout.is_partial else []
    git = checkout.git.with_settings(LOW_MEMORY)
    with (
        disk.replacing(pack) as file,
        git.start("pack-objects", *options, stdin=lines(revisions), stdout=file) as packer,
    ):
        yield
        packer.output()
    lfs.save(checkout, _lfs_folder(pack), revisions)
