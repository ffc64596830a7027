"""What a job brings back beside its commits: ignored files on request, and stripped ones whole."""

import os
import re
import stat
from collections.abc import Iterable, Iterator, Sequence, Set
from typing import NamedTuple

from git_teleport.model.session import SessionContext
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.objects import ObjectStore
from git_teleport.repo.status import Change
from git_teleport.repo.trees import EXECUTABLE, FILE, Entry, edit_tree
from git_teleport.runner import stripped
from git_teleport.runner.holdback import Holdback
from git_teleport.seed.capture import hashing, off_limits
from git_teleport.text import printable, some_of

_EXCLUDING = re.compile(rb":/?[!^]|:\([^)]*exclude")


class EarlierFiles(NamedTuple):
    """As the command found them. An earlier job's file stays, but is not this one's."""

    filters: tuple[str, ...]
    stamps: dict[bytes, tuple[int, ...]]

    @classmethod
    def of(cls, checkout: Checkout, context: SessionContext) -> "EarlierFiles":
        filters = {*stripped.clean_filters(checkout), *context.view.clean_filters}
        given = ignored_files(checkout, list(map(os.fsencode, context.artifacts)))
        filtered = stripped.filtered_files(checkout, filters)
        return cls(tuple(filters), _stamps(checkout, [*given, *filtered]))


class Artifacts:
    def __init__(self, checkout: Checkout, context: SessionContext, earlier: EarlierFiles) -> None:
        self._checkout, self._pathspecs = checkout, list(map(os.fsencode, context.artifacts))
        self._filters, self._before = set(earlier.filters), earlier.stamps
        self.stripped: list[bytes] = []  # git would take these for unchanged in the next job
        self.held_back: list[bytes] = []  # of those

    def commit(self, objects: ObjectStore, holdback: Holdback, notes: list[str]) -> str | None:
        checkout, paths, earlier = self._checkout, [], []
        stamps = _stamps(checkout, ignored_files(checkout, self._pathspecs))
        filtered = _stamps(checkout, stripped.filtered_files(checkout, self._filters)).items()
        written = {path: stamp for path, stamp in filtered if stamp != self._before.get(path)}
        self.stripped = stripped.stripped_among(checkout, written)
        unstripped = stripped.without_filter(checkout, written)
        whole = {path: written[path] for path in (*self.stripped, *unstripped)}
        notes += self._unmatched(stamps.keys(), whole.keys())
        stamps |= whole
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
        self.held_back = sorted(set(self.stripped).difference(paths))
        if named := set(self.stripped).intersection(paths):
            notes.append(f"stripped in commits, and whole among the artifacts: {some_of(named)}")
        if named := set(unstripped).intersection(paths):
            host = os.uname().nodename
            places = "among the artifacts, in the job's own commits and on an agent's branch"
            notes.append(
                f"{host} lacks their filter, so these are whole {places}: {some_of(named)}"
            )
        if not paths:
            return None
        entries = {
            path: Entry(EXECUTABLE if os.access(checkout.path(path), os.X_OK) else FILE, oid)
            for path, oid in hashing.exact_bytes(checkout, paths).items()
        }
        tree = edit_tree(objects, checkout.empty_tree, entries)
        return objects.write_commit(tree, [], "Artifacts\n", 1)

    def _unmatched(self, ignored: Set[bytes], whole: Set[bytes]) -> Iterator[str]:
        wanted = [each for each in self._pathspecs if not _EXCLUDING.match(each)]
        for pathspec in () if ignored and len(wanted) == 1 else wanted:
            matched = self._checkout.git.run("ls-files", "-zco", "--", pathspec).split(b"\0")[:-1]
            if ignored.isdisjoint(matched) and whole.isdisjoint(matched):
                what = "no ignored file; others come back as changes" if matched else "no file"
                yield f"the artifact '{printable(pathspec)}' matched {what}"


def _stamps(checkout: Checkout, paths: Iterable[bytes]) -> dict[bytes, tuple[int, ...]]:
    found = {path: hashing.lstat(checkout, path) for path in paths}
    return {
        path: (each.st_ino, each.st_size, each.st_mtime_ns, each.st_ctime_ns)
        for path, each in found.items()
        if each and stat.S_ISREG(each.st_mode) and checkout.holds(path)
    }


def ignored_files(checkout: Checkout, pathspecs: Sequence[bytes]) -> list[bytes]:
    if not pathspecs:
        return []
    listing = checkout.git.run("ls-files", "-zoi", "--exclude-standard", "--", *pathspecs)
    return listing.split(b"\0")[:-1]
