"""Making the preview of a capture, or of what a job changed. It shows no secret.

Only git's own processes read the repository here, so another thread may be using the capture.
"""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence

from git_teleport.model import preview
from git_teleport.model.preview import Artifact, ChangedFile, Comparison, Preview, PreviewIndex
from git_teleport.model.result import Result
from git_teleport.model.work import CommitSummary, Work
from git_teleport.repo.file_patches import FilePatch, file_patches
from git_teleport.repo.git import Git, GitFailed
from git_teleport.repo.trees import GITLINK, Difference, Entry
from git_teleport.seed.capture.capture import Capture
from git_teleport.seed.secrets import find_secrets, has_credential_name
from git_teleport.text import printable
from git_teleport.units import KIB

_SHORT_PATCH = 4 * KIB  # what each file still gets once half of the room has gone
_ROOM_FOR_PATHS = 2048 * KIB
_Found = Iterator[tuple[bytes, Capture, FilePatch]]  # with the folder of its submodule


def preview_of_work(captured: Capture, work: Work, since: str | None) -> Preview:
    """From the commit `since`, or else HEAD, to the files."""
    snapshot, patches = captured.snapshot, _Patches()
    trees = (since or snapshot.head_tree, work.tree or snapshot.files_tree)
    changes = patches.compare(_changes(captured, *trees, b""), _state_in)
    staged = patches.compare(_only_staged(captured, b""), _state)
    is_listed = work.counts.commits <= len(work.commits) or not snapshot.head
    revisions = (f"-{work.counts.commits}", snapshot.head or "", "--not", "--remotes")
    commits = () if is_listed else _commits(captured.checkout.git, revisions)
    return Preview(PreviewIndex(changes, staged, since or snapshot.head, commits), patches.content)


def preview_of_job(captured: Capture, result: Result, modules: Mapping[bytes, Capture]) -> Preview:
    git, patches, start = captured.checkout.git, _Patches(), result.start or ""

    def found() -> _Found:
        yield from _between(captured, start, result.tip or start, b"")
        for path, tree in result.submodules.items():
            yield from _between(modules[path], tree, modules[path].snapshot.files_tree, path + b"/")

    listing = git.run("ls-tree", "-rlz", result.artifacts) if result.artifacts else b""
    rows = listing.split(b"\0")[:-1]
    named = (row.split(b"\t", 1) for row in rows[: preview.MOST_ARTIFACTS])
    index = PreviewIndex(
        patches.compare(found(), _state),
        since=start,
        commits=_commits(git, [f"{start}..{result.tip}"]) if result.tip else (),
        artifacts=tuple(Artifact(path, int(about.split()[3])) for about, path in named),
        artifact_count=len(rows),
    )
    return Preview(index, patches.content)


class _Patches:
    """Each file is cut by itself, so that none can crowd out those after it."""

    def __init__(self) -> None:
        self._content, self._room_for_paths = bytearray(), _ROOM_FOR_PATHS
        self._room_for_files = preview.MOST_FILES

    @property
    def content(self) -> bytes:
        return bytes(self._content)

    def compare(self, found: _Found, state: Callable[[Capture, FilePatch], str]) -> Comparison:
        files, count, added, removed, is_partial = [], 0, 0, 0, False
        try:
            for folder, captured, patch in found:
                more, fewer = patch.counts or (0, 0)
                count, added, removed = count + 1, added + more, removed + fewer
                if self._room_for_files and self._room_for_paths > 0:
                    files.append(self._add(folder, patch, state(captured, patch)))
        except GitFailed:  # a partial clone may lack the old files, and the work must still go
            is_partial = True
        return Comparison(tuple(sorted(files)), count, added, removed, is_partial)

    def _add(self, folder: bytes, patch: FilePatch, state: str) -> ChangedFile:
        (path, old, new), start = patch.change, len(self._content)
        added, removed = patch.counts or (None, None)
        old_path = patch.old_path and folder + patch.old_path
        modes = (old.mode if old else 0, new.mode if new else 0)
        file = ChangedFile(folder + path, state, old_path, *modes, added, removed, patch.size)
        self._room_for_files -= 1
        self._room_for_paths -= len(file.path) + len(old_path or b"")
        room = preview.LARGEST_PATCHES - start
        room = preview.LARGEST_PATCH if room > start else min(room, _SHORT_PATCH)
        hunks = patch.hunks
        if patch.is_large:
            return file._replace(gap="large")
        if len(hunks) > room:
            hunks, file = hunks[: hunks.rfind(b"\n", 0, room) + 1], file._replace(gap="cut")
        if hunks and _may_tell_secret(patch, hunks):
            return file._replace(gap="secret")
        self._content += hunks
        return file._replace(start=start, end=len(self._content))


def _may_tell_secret(patch: FilePatch, hunks: bytes) -> bool:
    """A patch also has the lines that were removed, which no seed need hold."""
    if any(map(has_credential_name, filter(None, (patch.change.path, patch.old_path)))):
        return True
    for mark in b"\n+", b"\n-", b"\n ":
        hunks = hunks.replace(mark, b"\n\r")  # so that the next does not take a second mark
    return any(find_secrets(hunks.replace(b"\n\r", b"\n")))


def _between(captured: Capture, old: str, new: str, folder: bytes) -> _Found:
    for patch in file_patches(captured.checkout.git, old, new, preview.LARGEST_PATCH):
        yield folder, captured, patch


def _changes(captured: Capture, old: str, new: str, folder: bytes) -> _Found:
    """A submodule's work starts at the commit that the superproject named at its own start."""
    named, seen = _gitlinks(captured, old), set()
    for found in _between(captured, old, new, folder):
        seen.add(found[2].change.path)
        yield found
    for path, _, inner, _ in captured.submodules:
        start, head = named.get(path), inner.snapshot.head
        has_moved = start and head and start != head
        if has_moved and path not in seen:  # the files' tree names the commit that is staged
            hunks = f"@@ -1 +1 @@\n-Subproject commit {start}\n+Subproject commit {head}\n".encode()
            change = Difference(path, Entry(GITLINK, str(start)), Entry(GITLINK, str(head)))
            yield folder, captured, FilePatch(change, None, None, (1, 1), hunks)
        since = (has_moved and inner.checkout.resolve(str(start))) or inner.snapshot.head_tree
        yield from _changes(inner, since, inner.snapshot.files_tree, folder + path + b"/")


def _gitlinks(captured: Capture, tree: str) -> dict[bytes, str]:
    if not (paths := [b":(literal)" + each.path for each in captured.submodules]):
        return {}
    listing = captured.checkout.git.run("ls-tree", "-z", tree, "--", *paths)
    found = re.findall(rb"(?:^|(?<=\0))160000 commit (\w+)\t([^\0]*)", listing)
    return {path: oid.decode() for oid, path in found}


def _only_staged(captured: Capture, folder: bytes) -> _Found:
    snapshot = captured.snapshot
    paths = {
        path
        for path, change in captured.changes.items()
        if change.staged != change.head and change.work_mode is not None and not change.stages
    }
    if paths:
        found = _between(captured, snapshot.head_tree, snapshot.index_tree, folder)
        yield from (each for each in found if each[2].change.path in paths)
    for path, _, inner, _ in captured.submodules:
        yield from _only_staged(inner, folder + path + b"/")


def _state(_: Capture, patch: FilePatch) -> str:
    if patch.old_path:
        return "renamed"
    return "deleted" if not patch.change.new else "modified" if patch.change.old else "added"


def _state_in(captured: Capture, patch: FilePatch) -> str:
    state, change = _state(captured, patch), captured.changes.get(patch.change.path)
    if change and change.stages:
        return "conflicted"
    return "untracked" if change and change.untracked and state == "added" else state


def _commits(git: Git, revisions: Sequence[str]) -> tuple[CommitSummary, ...]:
    options = ("--no-commit-header", "--format=%H %s", "--encoding=UTF-8")
    with git.start("rev-list", *options, *revisions, "--") as listing:
        rows = zip(range(preview.MOST_COMMITS), listing.stdout, strict=False)
        pairs = [row.rstrip(b"\n").partition(b" ")[::2] for _, row in rows]
    return tuple(
        CommitSummary(os.fsdecode(oid), "***" if any(find_secrets(said)) else printable(said)[:200])
        for oid, said in pairs
    )
