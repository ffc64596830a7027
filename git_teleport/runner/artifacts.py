"""The ignored files that a job is asked to bring back."""

import os
import stat
from collections.abc import Sequence

from git_teleport.repo.checkout import Checkout
from git_teleport.repo.objects import ObjectStore
from git_teleport.repo.status import Change
from git_teleport.repo.trees import EXECUTABLE, FILE, Entry, edit_tree
from git_teleport.runner.holdback import Holdback
from git_teleport.seed.capture import hashing, off_limits
from git_teleport.text import printable


class Artifacts:
    """Make one before the command runs. An earlier job's file stays, but is not this one's."""

    def __init__(self, checkout: Checkout, pathspecs: Sequence[str]) -> None:
        self._checkout, self._pathspecs = checkout, list(map(os.fsencode, pathspecs))
        self._before = self._stamps()

    def commit(self, objects: ObjectStore, holdback: Holdback, notes: list[str]) -> str | None:
        checkout, paths, earlier = self._checkout, [], []
        stamps = self._stamps()
        found = dict.fromkeys(stamps, Change(untracked=True))
        barred = off_limits.find(checkout, found)
        notes += (f"left behind: {printable(path)} ({why})" for path, why in barred.items())
        for path in off_limits.outside(found, barred):
            if stamps[path] == self._before.get(path):
                earlier.append(printable(path))
            elif reason := holdback.objection_to_artifact(checkout, path):
                notes.append(f"left behind: {printable(path)} ({reason})")
            else:
                paths.append(path)
        if earlier:
            more = f" and {len(earlier) - 1} more" if len(earlier) > 1 else ""
            notes.append(
                f"not written by this job, and still in {checkout.top}: {earlier[0]}{more}"
            )
        if not paths:
            return None
        entries = {
            path: Entry(EXECUTABLE if os.access(checkout.path(path), os.X_OK) else FILE, oid)
            for path, oid in hashing.exact_bytes(checkout, paths).items()
        }
        tree = edit_tree(objects, checkout.empty_tree, entries)
        return objects.write_commit(tree, [], "Artifacts\n", 1)

    def _stamps(self) -> dict[bytes, tuple[int, ...]]:
        paths = ignored_files(self._checkout, self._pathspecs)
        found = {path: os.lstat(self._checkout.path(path)) for path in paths}
        return {
            path: (each.st_ino, each.st_size, each.st_mtime_ns, each.st_ctime_ns)
            for path, each in found.items()
            if stat.S_ISREG(each.st_mode)
        }


def ignored_files(checkout: Checkout, pathspecs: Sequence[bytes]) -> list[bytes]:
    if not pathspecs:
        return []
    listing = checkout.git.run("ls-files", "-zoi", "--exclude-standard", "--", *pathspecs)
    return listing.split(b"\0")[:-1]
