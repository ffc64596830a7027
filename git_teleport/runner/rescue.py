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
        return cls(repository_folder / f"rescued-{job_id}")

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
        sources = [checkout.top / os.fsdecode(path) for path in paths]
        for source in filter(os.path.lexists, sources):
            target = self.folder / source.relative_to(checkout.top)
            disk.private_directory(target.parent)
            shutil.move(source, target)

    def refs(self, checkout: Checkout, carried: list[str]) -> list[str]:
        """Branches and a stash with commits that none of `carried` reaches."""
        refs = checkout.refs("refs/heads/", "refs/stash")
        names = [name for name, ref in refs.items() if checkout.commits_only_on(ref.oid, carried)]
        if not names:
            return []
        bundle = disk.private_directory(self.folder) / "refs.bundle"
        revisions = lines([*names, *(f"^{oid}" for oid in checkout.lookup(carried))])
        checkout.git.run("bundle", "create", "--quiet", bundle, "--stdin", stdin=revisions)
        return [f"{', '.join(map(short_name, names))}: in refs.bundle in {self.where}"]
