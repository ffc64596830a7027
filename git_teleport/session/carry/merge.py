"""Merging two versions of a carried file by lines, from the last that they share."""

import shutil
from typing import NamedTuple

from git_teleport import disk
from git_teleport.model.carried import CarriedFile
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.git import GitFailed
from git_teleport.session.carry.inventory import Inventory


class MergedFile(NamedTuple):
    digest: str | None  # None if they are not text
    has_markers: bool
    is_related: bool  # else there was no base, and even a clean result is a guess


class FileMerger:
    def __init__(
        self,
        checkout: Checkout,
        inventory: Inventory,
        ours: CarriedFile | None,
        theirs: CarriedFile,
    ) -> None:
        self._checkout, self._inventory = checkout, inventory
        self._ours, self._theirs = ours, theirs
        self._parents = theirs.parents | (ours.parents if ours else {})

    def merged(self, present: str) -> MergedFile:
        """`present` is the digest of what the work tree has, which continues ours."""
        shared = {*self._ours.versions} & {*self._theirs.versions} if self._ours else set()
        base = self._base_among(shared)
        digest, is_clean = self._three_way(
            present, base or self._inventory.keep([]), self._theirs.digest
        )
        return MergedFile(digest, not is_clean, bool(base))

    def _base_among(self, shared: set[str]) -> str | None:
        """After merges that crossed there are several, which are merged in their turn."""
        older = {parent for version in shared for parent in self._parents.get(version, ())}
        newest = sorted((shared & self._parents.keys()) - older)
        if not newest or not all(self._inventory.content(each).exists() for each in newest):
            return None
        base, seen = newest[0], self._history(newest[0])
        for version in newest[1:]:
            below = self._base_among(seen & self._history(version))
            digest, is_clean = self._three_way(base, below, version) if below else (None, False)
            if not (digest and is_clean):
                return None
            base, seen = digest, seen | self._history(version)
        return base

    def _history(self, version: str) -> set[str]:
        found, waiting = set[str](), {version}
        while waiting:
            found |= waiting
            waiting = {parent for each in waiting for parent in self._parents.get(each, ())} - found
        return found

    def _three_way(self, *sides: str) -> tuple[str | None, bool]:
        ours, *others = map(self._inventory.content, sides)
        labels = ("-L", "here", "-L", "shared", "-L", "there")
        with disk.scratch_directory(self._checkout.state) as scratch:
            shutil.copyfile(ours, merged := scratch / "merged")
            try:
                self._checkout.git.run("merge-file", "-q", *labels, merged, *others)
            except GitFailed as error:  # its status counts the conflicts
                return self._inventory.keep_file(merged) if 0 < error.status < 128 else None, False
            return self._inventory.keep_file(merged), True
