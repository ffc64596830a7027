"""What git says has changed in a checkout."""

import hashlib
import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from git_teleport.repo.checkout import Checkout
from git_teleport.repo.trees import GITLINK, TREE, Entry, entry, parents_of

_DETACHED = "refs/heads/(detached)"


class Change(NamedTuple):
    head: Entry | None = None
    staged: Entry | None = None
    work_mode: int | None = None  # None: as in the index; 0: deleted
    stages: tuple[Entry | None, ...] = ()  # base, ours and theirs, for a conflict
    intent_to_add: bool = False
    untracked: bool = False


class GitStatus(NamedTuple):
    head: str | None
    branch: str | None  # a full ref name
    changes: dict[bytes, Change]
    ignored: set[bytes]  # files, and directories that are ignored whole
    nested: set[bytes]  # untracked repositories
    gitlinks: dict[bytes, str]
    hidden: dict[bytes, Entry]  # marked skip-worktree or assume-unchanged
    tracked: frozenset[bytes] | None = None  # only if untracked files were not looked for

    def is_ignored(self, path: bytes) -> bool:
        """Whether git would pass over a file there."""
        if self.tracked is not None and path not in self.tracked:
            return True
        return path in self.ignored or not self.ignored.isdisjoint(parents_of(path))


class PendingStatus:
    """Starts git at once, so that it works while Python is still importing."""

    def __init__(self, checkout: Checkout, *, untracked: bool = True) -> None:
        self.checkout, self._untracked = checkout, untracked
        self._status = checkout.git.start(
            "status",
            *("--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames"),
            *(("--untracked-files=all", "--ignored=matching") if untracked else ("-uno",)),
            "--ignore-submodules=dirty",
        )
        self._index = checkout.git.start("ls-files", "-z", "-v", "--stage", "--sparse")

    def result(self) -> GitStatus:
        with self._status, self._index:
            index = b"\0" + self._index.output()
            listing = self._status.output()
        status = _parse(listing)
        for flag, mode, oid, path in _unusual_entries(index):
            if (staged := entry(mode, oid)) and staged.mode == GITLINK:
                status.gitlinks[path] = staged.oid
            elif staged and staged.mode != TREE and flag in b"Shs":
                status.hidden[path] = staged
        self._find_deleted_intents(status)
        if not self._untracked:
            status = status._replace(tracked=frozenset(re.findall(rb"\0[^\t]+\t([^\0]+)", index)))
        # The second is for a ref outside refs/heads. Either could also be a branch's name.
        if status.branch == _DETACHED and status.head and not self.checkout.lookup([_DETACHED]):
            return status._replace(branch=None)
        if status.branch in (_DETACHED, "refs/heads/(null)"):
            return status._replace(branch=self.checkout.current_branch())
        return status

    def stop(self) -> None:
        self._status.stop()
        self._index.stop()

    def _find_deleted_intents(self, status: GitStatus) -> None:
        """A file added with -N and then deleted is reported as an empty file that HEAD has."""
        empty = hashlib.new(self.checkout.object_format, b"blob 0\0").hexdigest()
        suspects = {
            f"HEAD:{os.fsdecode(path)}": path
            for path, change in status.changes.items()
            if change.work_mode == 0 and change.head and change.head.oid == empty
            if not change.stages and b"\n" not in path
        }
        for name in suspects.keys() - self.checkout.lookup(suspects):
            status.changes[suspects[name]] = Change(work_mode=0, intent_to_add=True)


def _unusual_entries(index: bytes) -> Iterator[tuple[bytes, ...]]:
    # One pass in C: nearly every entry is an ordinary "H 100644".
    for match in re.finditer(rb"\0(?!H 1[02])(.) (\d+) (\w+) \d\t([^\0]+)", index):
        yield match.groups()


def _parse(listing: bytes) -> GitStatus:
    headers = {}
    status = GitStatus(None, None, {}, set(), set(), {}, {})
    for record in listing.split(b"\0")[:-1]:
        kind, rest = record[:1], record[2:]
        if kind == b"#":
            key, _, value = os.fsdecode(rest).partition(" ")
            headers[key] = value
        elif kind == b"!":
            status.ignored.add(rest.rstrip(b"/"))
        elif kind == b"?" and rest.endswith(b"/"):
            status.nested.add(rest[:-1])
        elif kind == b"?":  # after `rm --cached`, a path is both deleted and untracked
            status.changes[rest] = status.changes.get(rest, Change())._replace(untracked=True)
        elif kind == b"u":
            *columns, path = rest.split(b" ", 9)
            stages = tuple(map(entry, columns[2:5], columns[6:9]))
            status.changes[path] = Change(stages[1], stages[1], int(columns[5], 8), stages)
        else:
            *columns, path = rest.split(b" ", 7)
            if change := _ordinary_change(*columns):
                status.changes[path] = change
    head = headers["branch.oid"]
    return status._replace(
        head=None if head == "(initial)" else head, branch=f"refs/heads/{headers['branch.head']}"
    )


def _ordinary_change(
    state: bytes, _: bytes, head_mode: bytes, mode: bytes, work: bytes, head_oid: bytes, oid: bytes
) -> Change | None:
    head, index = entry(head_mode, head_oid), entry(mode, oid)
    work_mode = None if state[1:] == b"." else int(work, 8)
    if index and index.mode == work_mode == GITLINK:
        work_mode = None  # where a submodule stands is that submodule's own state
    if state[1:] == b"A" or state == b"DD":
        return Change(head if state[:1] == b"D" else None, None, work_mode, intent_to_add=True)
    return Change(head, index, work_mode) if head != index or work_mode is not None else None
