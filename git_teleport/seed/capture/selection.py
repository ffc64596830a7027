"""Deciding which changes leave the machine, and why the others stay."""

import functools
import os
import posixpath
import stat
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple, Self

from git_teleport.errors import Finding
from git_teleport.repo.blobs import hash_files
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.objects import ObjectStore
from git_teleport.repo.reader import stream_blob
from git_teleport.repo.status import Change, GitStatus
from git_teleport.repo.trees import GITLINK, SYMLINK, changed_files, differences, start_diff
from git_teleport.seed.capture import leaks, off_limits, pathspecs
from git_teleport.seed.capture.credentials import new_credentials
from git_teleport.seed.capture.folders import find_oddities
from git_teleport.seed.capture.hashing import link_target, lstat
from git_teleport.seed.capture.receivable import path_problem
from git_teleport.seed.capture.untracked import wants_untracked
from git_teleport.seed.secrets import files

CREDENTIAL = files.CREDENTIAL
PRIVATE = "carried only where git ignores it"
EXCLUDED = "excluded"
IGNORED = "ignored here"
UNTRACKED = "untracked"
HIDDEN_EDIT = "edited under skip-worktree or assume-unchanged"
NESTED = "nested repository"
SPECIAL = "not a regular file"
UNREADABLE = "unreadable"


class Selection(NamedTuple):
    """What the user asked for. Pathspecs are relative to the top of the work tree."""

    untracked: bool | None = None  # None: as configured
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    outputs: tuple[Path, ...] = ()  # what the caller will write, which must not end up in itself
    is_for_others: bool = False  # so the configuration includes nothing
    private: frozenset[bytes] = frozenset()  # not to be taken for untracked work

    @classmethod
    def typed_in_cwd(
        cls,
        checkout: Checkout,
        untracked: bool | None,
        include: Iterable[str],
        exclude: Iterable[str],
    ) -> Self:
        from_top = functools.partial(pathspecs.from_top, checkout)
        return cls(untracked, tuple(map(from_top, include)), tuple(map(from_top, exclude)))

    def within(self, submodule: bytes) -> "Selection":
        """The same wishes, as a submodule sees them."""
        folder = os.fsdecode(submodule)
        include, exclude = (
            tuple(inner for outer in given for inner in pathspecs.within(folder, outer))
            for given in (self.include, self.exclude)
        )
        return self._replace(include=include, exclude=exclude, private=frozenset())

    def over_config(self, checkout: Checkout) -> "Selection":
        config = checkout.config
        usual = () if self.is_for_others else config.get_all("seed.include")
        return self._replace(
            untracked=wants_untracked(config, self.untracked),
            include=(*self.include, *filter(None, usual)),
            exclude=(*self.exclude, *filter(None, config.get_all("seed.exclude"))),
        )


class Choice(NamedTuple):
    changes: dict[bytes, Change]
    left_behind: dict[bytes, str]
    vouched: set[bytes]  # included by name, so not searched for secrets


def choose(
    checkout: Checkout, status: GitStatus, asked: Selection, borrowed: Sequence[str]
) -> Choice:
    """`borrowed` are the commits that a paused operation takes its content from."""
    selection = asked.over_config(checkout)
    matching = functools.partial(pathspecs.matching, checkout, status.head)
    # Flags beat configuration; otherwise, leaving a file behind is the safer reading.
    excluded = matching(selection.exclude, ignored=bool(selection.include))
    if asked.include and selection.exclude != asked.exclude:
        excluded -= matching(asked.include, ignored=True)
        excluded |= matching(asked.exclude, ignored=True)
    included = matching(selection.include, ignored=True) - excluded

    left = uncarriable(checkout, status)
    changes = dict(status.changes)
    for path, change in hidden_edits(checkout, status).items():
        if path in included:
            changes[path] = change
        else:
            left[path] = HIDDEN_EDIT
    ignored = {path for path in included if status.is_ignored(path)}
    changes |= as_untracked(checkout, changes, ignored)
    left |= (limits := off_limits.find(checkout, changes, selection.outputs))
    changes = off_limits.outside(changes, limits)
    # After `rm --cached`, the deletion travels, and git no longer reports the file.
    dropped = (
        p for p, c in changes.items() if c.head and not (c.staged or c.untracked or c.stages)
    )
    kept = as_untracked(checkout, changes, filter(status.is_ignored, dropped))
    left |= dict.fromkeys(kept, IGNORED)
    credentials = new_credentials(checkout, changes, borrowed)
    for path, change in list(changes.items()):
        reason = None
        if path in excluded:
            reason = EXCLUDED
        elif problem := file_problem(checkout, path, change):
            reason = problem
        elif path in included:
            continue
        elif change.untracked and not selection.untracked:
            reason = UNTRACKED
        elif path in selection.private and change.untracked and not change.head:
            reason = PRIVATE
        elif path in credentials:
            reason = CREDENTIAL
        if reason:
            left[path] = reason
            if (change.stages and borrowed) or (reason == UNTRACKED and change.head):
                changes[path] = change._replace(work_mode=None, untracked=False)
            else:
                del changes[path]
    left |= dict.fromkeys(excluded & status.gitlinks.keys(), EXCLUDED)
    return Choice(changes, left, included)


def objections_to_stash(objects: ObjectStore, stash: str, asked: Selection) -> list[Finding]:
    """A stash is unfinished work too, but can only travel whole."""
    checkout, (base, *parts) = objects.checkout, objects.commit(stash).parents
    selection = asked.over_config(checkout)
    found: list[Finding] = []
    for old, version in zip((base, base, checkout.empty_tree), (stash, *parts), strict=False):
        changes = {p: Change(was, now) for p, was, now in changed_files(checkout.git, old, version)}
        included, excluded = (
            {each.path for each in differences(start_diff(checkout.git, old, version, given))}
            if given and changes
            else set()
            for given in (selection.include, selection.exclude)
        )
        reasons = dict.fromkeys(new_credentials(checkout, changes, [base]) - included, CREDENTIAL)
        reasons |= dict.fromkeys(excluded & changes.keys(), EXCLUDED)
        found += (Finding(path, reason) for path, reason in reasons.items())
        found += leaks.new_secrets(objects, changes, {}, {*included, *reasons}, [base])
    return list(dict.fromkeys(found))


def as_untracked(
    checkout: Checkout, changes: dict[bytes, Change], paths: Iterable[bytes]
) -> dict[bytes, Change]:
    """Changes for files that git does not report, because they are ignored."""
    present = (p for p in paths if (info := lstat(checkout, p)) and not stat.S_ISDIR(info.st_mode))
    return {path: changes.get(path, Change())._replace(untracked=True) for path in present}


def file_problem(checkout: Checkout, path: bytes, change: Change) -> str | None:
    is_staged_link = change.staged is not None and change.staged.mode == SYMLINK
    if change.staged or change.untracked or change.work_mode:  # a deletion does no harm
        is_link = is_staged_link or os.path.islink(checkout.path(path))
        if problem := path_problem(path, is_symlink=is_link):
            return problem
    if not (change.untracked or change.work_mode is not None):
        return None
    try:
        mode = os.lstat(checkout.path(path)).st_mode
    except PermissionError:
        return UNREADABLE
    except OSError:
        return None
    if stat.S_ISREG(mode):
        return None if os.access(checkout.path(path), os.R_OK) else UNREADABLE
    return None if stat.S_ISLNK(mode) or stat.S_ISDIR(mode) else SPECIAL


def hidden_edits(checkout: Checkout, status: GitStatus) -> dict[bytes, Change]:
    """Edits that git was told not to look for."""
    folders: dict[bytes, bool] = {}
    present = {}
    for path, staged in status.hidden.items():
        folder = posixpath.dirname(path)  # a sparse checkout lacks most, so ask once for each
        if folder not in folders:
            folders[folder] = os.path.isdir(checkout.path(folder))
        if folders[folder] and (info := lstat(checkout, path)):
            present[path] = staged, info.st_mode
    readable = [
        path
        for path, (_, mode) in present.items()
        if stat.S_ISREG(mode) and os.access(checkout.path(path), os.R_OK)
    ]
    oids = hash_files(checkout.git, readable, write=False)
    return {
        path: status.changes.get(path, Change(staged, staged))._replace(work_mode=staged.mode)
        for path, (staged, mode) in present.items()
        if oids.get(path) != staged.oid
        and not (
            stat.S_ISLNK(mode)
            and staged.mode == SYMLINK
            and b"".join(stream_blob(checkout.git, staged.oid)) == link_target(checkout, path)
        )
    }


def uncarriable(checkout: Checkout, status: GitStatus) -> dict[bytes, str]:
    """Nested repositories, and what git passes over in silence: pipes, sockets, closed folders."""
    found = dict.fromkeys(status.nested, NESTED)
    for path, change in status.changes.items():
        if change.work_mode == GITLINK and path not in status.gitlinks:
            found[path] = NESTED
    if status.tracked is not None:
        return found
    special, unreadable = find_oddities(checkout, {*status.ignored, *found, *status.gitlinks})
    found |= dict.fromkeys(unreadable, UNREADABLE)
    unignored = set(special) - checkout.ignored_among(special)
    found |= dict.fromkeys(unignored, SPECIAL)
    return found
