"""Where the history in a repository of the runner's own is cut short."""

from collections.abc import Set
from pathlib import Path

from git_teleport import disk
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.commits import parse_commit
from git_teleport.repo.git import lines
from git_teleport.repo.reader import ObjectReader


def set_shallow(git_dir: Path, commits: Set[str]) -> None:
    """Even an empty file would make the repository count as shallow."""
    if commits:
        disk.write_file(git_dir / "shallow", lines(sorted(commits)), durable=False)
    else:
        (git_dir / "shallow").unlink(missing_ok=True)


def deepen(checkout: Checkout) -> None:
    """Wherever the parents have come since."""
    if cut := checkout.shallow_commits():
        with ObjectReader(checkout.git) as reader:
            parents = {oid: parse_commit(b"".join(reader.stream(oid))).parents for oid in cut}
            still_cut = {oid for oid in cut if not all(map(reader.describe, parents[oid]))}
        set_shallow(checkout.git_dir, still_cut)
