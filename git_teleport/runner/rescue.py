"""Keeping what a job made and its result cannot carry, before the next job would wipe it."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple, Self

from git_teleport import disk
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.git import lines
from git_teleport.repo.refnames import short_name


class Rescue(NamedTuple):
    folder: Path

    @classmethod
    def of_job(cls, repository_folder: Path, job_id: str) -> Self:
        return cls(repository_folder.resolve() / f"rescued-{job_id}")

    @property
    def where(self) -> str:
        return f"'{self.folder}' on {os.uname().nodename}"

    @property
    def earlier(self) -> "Rescue":
        """For the files of the jobs before this one."""
        return self.within(b"earlier")

    def notes(self) -> list[str]:
        """On what it holds."""
        names, earlier = {each.name for each in self.folder.glob("*")}, self.earlier
        if names == {earlier.folder.name}:
            return [f"earlier jobs' files were moved to {earlier.where}"]
        return [f"what was left behind is in {self.where}"] if names else []

    def within(self, path: bytes) -> "Rescue":
        return Rescue(self.folder / os.fsdecode(path))

    def whole(self, top: Path) -> None:
        disk.private_directory(self.folder.parent)
        shutil.move(top, disk.temporary_name(self.folder) if self.folder.exists() else self.folder)

    def files(self, checkout: Checkout, paths: Iterable[bytes]) -> None:
        sources = [checkout.top / os.fsdecode(path) for path in paths if checkout.holds(path)]
        for source in filter(os.path.lexists, sources):
            shutil.move(source, _cleared(self.folder / source.relative_to(checkout.top)))

    def refs(self, checkout: Checkout, carried: list[str]) -> list[str]:
        """Branches and a stash with commits that none of `carried` reaches."""
        refs = checkout.refs("refs/heads/", "refs/stash")
        names = [name for name, ref in refs.items() if checkout.commits_only_on(ref.oid, carried)]
        if not names:
            return []
        bundle = _cleared(self.folder / "refs.bundle")
        revisions = lines([*names, *(f"^{oid}" for oid in checkout.lookup(carried))])
        checkout.git.run("bundle", "create", "--quiet", bundle, "--stdin", stdin=revisions)
        return [f"{', '.join(map(short_name, names))}: in refs.bundle in {self.where}"]


def _cleared(target: Path) -> Path:
    """Ready to be written. A link that was rescued before would lead out of the folder."""
    for each in (*reversed(target.parents), target):
        if each.is_symlink():
            each.unlink()
    disk.private_directory(target.parent)
    return target
