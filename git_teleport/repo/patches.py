"""The patch between two trees."""

from collections.abc import Iterator, Sequence

from git_teleport.repo.git import Git
from git_teleport.repo.reader import describe_all
from git_teleport.repo.trees import GITLINK, differences, is_directory, start_diff
from git_teleport.units import MIB, format_size

LARGEST_SHOWN = 16 * MIB


def patch_between(
    git: Git, old: str, new: str, options: Sequence[str], pathspecs: Sequence[str] = ()
) -> Iterator[bytes]:
    """Git reads a whole file even to call it binary, so large ones are only named.

    With --binary they are in the patch, which must apply.
    """
    is_summary = "--patch" in options and "--binary" not in options
    large = _large_files(git, old, new, pathspecs) if is_summary else {}
    for path, size in large.items():
        yield b"Large file %s (%s) differs\n" % (path, format_size(size).encode())
    left_out = (b":(exclude,literal)" + path for path in large)
    git = git.with_settings({"core.quotePath": "false"})
    with git.start("diff-tree", "-r", *options, old, new, "--", *pathspecs, *left_out) as diff:
        yield from diff.stdout
        diff.output()


def _large_files(git: Git, old: str, new: str, pathspecs: Sequence[str]) -> dict[bytes, int]:
    sides = [
        (each.path, side.oid)
        for each in differences(start_diff(git, old, new, pathspecs))
        for side in (each.old, each.new)
        if side and side.mode != GITLINK and not is_directory(each)
    ]
    sizes = {oid: found.size for oid, found in describe_all(git, (o for _, o in sides)).items()}
    return {path: sizes[oid] for path, oid in sides if sizes.get(oid, 0) > LARGEST_SHOWN}
