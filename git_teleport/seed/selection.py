"""Deciding which changes leave the machine, and why the others stay."""

import os
import posixpath
import re
import stat
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple, Self

from git_teleport.errors import Failure
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.git import GitFailed, nul_terminated
from git_teleport.repo.status import Change, Status
from git_teleport.repo.trees import GITLINK, SYMLINK
from git_teleport.seed.hashing import hash_files, lstat
from git_teleport.seed.manifest import is_safe_path
from git_teleport.seed.secrets import has_credential_name

CREDENTIAL = "looks like a credential"
EXCLUDED = "excluded"
UNTRACKED = "untracked"
HIDDEN_EDIT = "edited under skip-worktree or assume-unchanged"
NESTED = "nested repository"
SPECIAL = "not a regular file"
UNREADABLE = "unreadable"
UNSAFE_NAME = "git would not check out this name"

_MAGIC = re.compile(r"(:\([^)]*\)|:[/!^]*:?)?(.*)", re.S)


class Selection(NamedTuple):
    """What the user asked for. Pathspecs are relative to the top of the work tree."""

    untracked: bool | None = None  # None: as configured
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()

    @classmethod
    def typed_in_cwd(
        cls,
        checkout: Checkout,
        untracked: bool | None,
        include: Iterable[str],
        exclude: Iterable[str],
    ) -> Self:
        def from_top(pathspec: str) -> str:
            magic, pattern = _split_magic(pathspec)
            if "top" in magic or "/" in magic:
                return pathspec
            folder, name = os.path.split(os.path.abspath(pattern))
            for candidate in (
                os.path.abspath(pattern),
                os.path.join(os.path.realpath(folder), name),
            ):
                relative = os.path.relpath(candidate, checkout.top)
                if pathspec and relative.split("/")[0] != "..":
                    return magic + relative
            raise Failure(
                "bad_pathspec",
                f"'{pathspec}' is outside the repository",
                hint=f"name a path under '{checkout.top}'",
            )

        return cls(untracked, tuple(map(from_top, include)), tuple(map(from_top, exclude)))

    def within(self, submodule: bytes) -> "Selection":
        """The same wishes, as a submodule sees them."""

        def translated(pathspecs: Iterable[str]) -> Iterator[str]:
            for magic, pattern in map(_split_magic, pathspecs):
                if pattern.startswith(prefix := f"{os.fsdecode(submodule)}/"):
                    yield magic + (pattern.removeprefix(prefix) or ".")
                elif pattern.startswith("*"):
                    yield magic + pattern

        return Selection(self.untracked, (*translated(self.include),), (*translated(self.exclude),))

    def over_config(self, checkout: Checkout) -> "Selection":
        config = checkout.config
        return Selection(
            config.boolean("seed.untracked", True) if self.untracked is None else self.untracked,
            (*self.include, *filter(None, config.get_all("seed.include"))),
            (*self.exclude, *filter(None, config.get_all("seed.exclude"))),
        )


class Choice(NamedTuple):
    changes: dict[bytes, Change]
    left_behind: dict[bytes, str]
    vouched: set[bytes]  # included by name, so not searched for secrets


def choose(checkout: Checkout, status: Status, asked: Selection, borrowed: Sequence[str]) -> Choice:
    """`borrowed` are the commits that a paused operation takes its content from."""
    selection = asked.over_config(checkout)
    # Flags beat configuration; otherwise, leaving a file behind is the safer reading.
    excluded = _matching(checkout, status, selection.exclude, ignored=bool(selection.include))
    if asked.include and selection.exclude != asked.exclude:
        excluded -= _matching(checkout, status, asked.include, ignored=True)
        excluded |= _matching(checkout, status, asked.exclude, ignored=True)
    included = _matching(checkout, status, selection.include, ignored=True) - excluded

    left = uncarriable(checkout, status)
    changes = dict(status.changes)
    for path, change in hidden_edits(checkout, status).items():
        if path in included:
            changes[path] = change
        else:
            left[path] = HIDDEN_EDIT
    ignored = {path for path in included if status.is_ignored(path)}
    changes |= as_untracked(checkout, changes, ignored)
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
        elif has_credential_name(path) and _is_new_content(checkout, status, path, borrowed):
            reason = CREDENTIAL
        if reason:
            left[path] = reason
            if change.stages or (reason == UNTRACKED and change.head):
                changes[path] = change._replace(work_mode=None, untracked=False)
            else:
                del changes[path]
    left |= dict.fromkeys(excluded & status.gitlinks.keys(), EXCLUDED)
    return Choice(changes, left, included)


def as_untracked(
    checkout: Checkout, changes: dict[bytes, Change], paths: Iterable[bytes]
) -> dict[bytes, Change]:
    """Changes for files that git does not report, because they are ignored."""
    present = (p for p in paths if (info := lstat(checkout, p)) and not stat.S_ISDIR(info.st_mode))
    return {path: changes.get(path, Change())._replace(untracked=True) for path in present}


def file_problem(checkout: Checkout, path: bytes, change: Change) -> str | None:
    if not (change.untracked or change.work_mode is not None):
        return None
    if not is_safe_path(path):
        return UNSAFE_NAME
    try:
        mode = os.lstat(checkout.path(path)).st_mode
    except PermissionError:
        return UNREADABLE
    except OSError:
        return None
    if stat.S_ISREG(mode):
        return None if os.access(checkout.path(path), os.R_OK) else UNREADABLE
    return None if stat.S_ISLNK(mode) or stat.S_ISDIR(mode) else SPECIAL


def hidden_edits(checkout: Checkout, status: Status) -> dict[bytes, Change]:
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
    oids = dict(zip(readable, hash_files(checkout.git, readable, write=False), strict=True))
    return {
        path: status.changes.get(path, Change(staged, staged))._replace(work_mode=staged.mode)
        for path, (staged, mode) in present.items()
        if oids.get(path) != staged.oid
        and not (
            stat.S_ISLNK(mode)
            and staged.mode == SYMLINK
            and checkout.git.run("cat-file", "blob", staged.oid) == os.readlink(checkout.path(path))
        )
    }


def uncarriable(checkout: Checkout, status: Status) -> dict[bytes, str]:
    """Nested repositories, and what git passes over in silence: pipes, sockets, closed folders."""
    found = dict.fromkeys(status.nested, NESTED)
    for path, change in status.changes.items():
        if change.work_mode == GITLINK and path not in status.gitlinks:
            found[path] = NESTED
    top = checkout.path(b"")
    skipped = {top + path for path in (*status.ignored, *found, *status.gitlinks)}
    folders = [top]
    special: list[bytes] = []
    while folders:
        try:
            with os.scandir(folder := folders.pop()) as listing:
                others = [entry for entry in listing if not entry.is_file(follow_symlinks=False)]
        except PermissionError:
            found[folder[len(top) :]] = UNREADABLE
            continue
        except OSError:
            continue
        for entry in others:
            if entry.path not in skipped and entry.name != b".git" and not entry.is_symlink():
                (folders if entry.is_dir() else special).append(entry.path)
    if special:
        paths = nul_terminated(special)
        ignored = checkout.git.run("check-ignore", "-z", "--stdin", stdin=paths, ok=(0, 1))
        found |= {path[len(top) :]: SPECIAL for path in set(special) - set(ignored.split(b"\0"))}
    return found


def _is_new_content(
    checkout: Checkout, status: Status, path: bytes, borrowed: Collection[str]
) -> bool:
    """False for a deletion, a rename, or a file as some commit already has it."""
    change = status.changes.get(path, Change(untracked=True))
    oids = {change.staged.oid} if change.staged else set()
    if change.untracked or change.work_mode:
        if not os.path.isfile(checkout.path(path)) or os.path.islink(checkout.path(path)):
            return change.staged != change.head and bool(oids)
        oids.update(hash_files(checkout.git, [path], write=False))
    oids -= {other.head.oid for other in status.changes.values() if other.head}
    if oids and b"\n" not in path:
        oids -= set(
            checkout.lookup(f"{commit}:{os.fsdecode(path)}" for commit in borrowed).values()
        )
    return bool(oids)


def _matching(
    checkout: Checkout, status: Status, pathspecs: Sequence[str], *, ignored: bool
) -> set[bytes]:
    if not pathspecs:
        return set()
    options = [] if ignored else ["--exclude-standard"]
    options += [f"--with-tree={status.head}"] if status.head else []
    try:
        listing = checkout.git.run("ls-files", "-z", "-co", *options, "--", *pathspecs)
    except GitFailed as error:
        raise Failure(
            "bad_pathspec",
            "a path to include or exclude is not valid",
            hint="see 'pathspec' in 'git help glossary'",
            details=error.details,
        ) from None
    return set(listing.split(b"\0")[:-1])


def _split_magic(pathspec: str) -> tuple[str, str]:
    match = _MAGIC.fullmatch(pathspec)
    assert match
    return match[1] or "", match[2]
