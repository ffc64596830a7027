"""Turning what a job left in its checkout into commits and a thin seed."""

import contextlib
import os
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from git_teleport import disk
from git_teleport.errors import Failure, Refusal
from git_teleport.model.job import JobSpec
from git_teleport.model.result import Result
from git_teleport.repo.checkout import Checkout
from git_teleport.runner import outside_links, withheld
from git_teleport.runner.artifacts import Artifacts, EarlierFiles
from git_teleport.runner.folder import Folder
from git_teleport.runner.holdback import Holdback
from git_teleport.runner.rescue import Rescue
from git_teleport.runner.warm_checkout import Started, commit
from git_teleport.seed.assemble import Thinness
from git_teleport.seed.capture.capture import Capture, capture
from git_teleport.seed.capture.selection import Selection
from git_teleport.seed.capture.stash import WorkingState
from git_teleport.seed.create import Ladder, build_seed, write_seed
from git_teleport.seed.manifest import Manifest, Snapshot
from git_teleport.text import printable

_MOST_NOTES = 50


class Outset(NamedTuple):
    """What a job's changes are measured against, as data for a process that outlives its runner."""

    top: str
    rescue: str
    sent: Manifest
    start: str
    branches: tuple[str, ...]
    notes: tuple[str, ...]
    snapshots: dict[bytes, Snapshot]  # by the submodule's path, which is empty for the top
    files: EarlierFiles


class Changes:
    """Make one before the command runs, or else from the `outset` of one that was."""

    def __init__(
        self,
        started: Started,
        spec: JobSpec,
        variables: Mapping[str, str],
        rescue: Rescue,
        outset: Outset | None = None,
    ) -> None:
        self._started, self._spec, self._rescue = started, spec, rescue
        self.holdback = Holdback(variables)
        self._held_back: dict[bytes, str] = {}
        self.outset = outset or self._as_it_stands()
        self._began = self.outset.snapshots
        self._artifacts = Artifacts(started.checkout, spec.context, self.outset.files)

    @classmethod
    def since(cls, outset: Outset, spec: JobSpec, variables: Mapping[str, str]) -> "Changes":
        checkout, snapshot = Checkout.at(Path(outset.top)), outset.snapshots[b""]
        started = Started(
            checkout, outset.sent, outset.start, snapshot, outset.branches, outset.notes
        )
        return cls(started, spec, variables, Rescue(Path(outset.rescue)), outset)

    @property
    def stripped(self) -> list[bytes]:
        """Files that the result has whole, and that the next job must not find."""
        return self._artifacts.stripped

    def result(self, ending: Result, folder: Folder, *, from_source: bool) -> Result:
        """`from_source` is for a job that had no seed, whose start its owner may have to fetch."""
        spec, start, sent = self._spec, self._started.start, self._started.sent.snapshot
        with outside_links.start_listing(checkout := self._started.checkout) as listing:
            captured, notes = self._capture_without_secrets()
            outward = outside_links.notes_on(
                checkout, listing, is_contained=bool(spec.context.image)
            )
        left = [each.path for each in captured.all_left_behind()]
        captured = self._without_names(b"", captured, notes)
        objects, now = captured.objects, captured.snapshot
        has_commits = now.head not in (None, start, sent.head)
        tip = now.head if now.head and has_commits else start
        tree = withheld.without(objects, now.files_tree, spec.context.withheld)
        if tree != objects.commit(tip).tree:
            message = f"{printable(spec.session.title)}\n\n{spec.last_commit_note}".lstrip()
            tip = commit(objects, spec, tree, tip, message, int(time.time()))
        changed = [
            path
            for path, inner in _submodules(captured)
            if _state(self._began.get(path)) != _state(inner.snapshot)
        ]
        notes += (
            f"changes in the submodule {printable(path)} are on no branch; "
            f"'git teleport pull --apply {spec.id}' merges them"
            for path in changed
        )
        artifacts = self._artifacts.commit(objects, self.holdback, notes)
        self._rescue.files(checkout, [*left, *self._artifacts.held_back])
        rescued = self._rescue.notes()
        carried = [tip, *sent.commits, *now.commits, *self._started.branches]
        rescued += self._rescue.refs(checkout, carried)
        ending = ending._replace(
            notes=(*ending.notes, *self._started.notes, *outward, *notes[:_MOST_NOTES], *rescued)
        )
        if tip == start and not (changed or artifacts or spec.is_for_agent):
            return ending
        if not (has_commits or now.operation or sent.operation or sent.conflicts):
            # To be resumed, the work is unfinished again, as it was sent.
            now = sent._replace(files_tree=now.files_tree, raw=now.raw, private=now.private)
            if began_on := spec.context.began_on:
                now = now._replace(head=began_on, head_tree=objects.commit(began_on).tree)
            captured = captured._replace(state=WorkingState(now, now.files_tree))
        also = tuple(dict.fromkeys(filter(None, (start, tip, artifacts))))
        is_fetchable = from_source and captured.default_branch()
        thinness = Thinness(remote=True) if is_fetchable else Thinness(since=tuple(sent.commits))
        # Submodules lean on their remotes, as in the job's own session.
        leaning = {each.path: Thinness(remote=True) for each in captured.submodules}
        # But the next turn may start from this seed, on a worker that cannot reach them.
        if not (spec.is_for_agent and spec.session.is_for_workers):
            thinness = thinness._replace(submodules=leaning)
        with build_seed(captured, Ladder(("head",), None), thinness, also) as built:
            write_seed(built, folder.result_seed)
        began = {path: self._began[path].files_tree for path in changed if path in self._began}
        ending = ending._replace(submodules=began)
        ending = ending._replace(
            start=start, tip=None if tip == start else tip, artifacts=artifacts
        )
        if ending.has_changes and spec.session.has_page:
            from git_teleport.seed.preview import preview_of_job

            with contextlib.suppress(Failure, OSError):  # the result counts for more
                preview = preview_of_job(captured, ending, dict(_submodules(captured)))
                disk.write_file(folder.result_preview, preview.packed(), durable=False)
        return ending

    def _as_it_stands(self) -> Outset:
        checkout, sent, start, snapshot, branches, notes = self._started
        snapshots, context = {b"": snapshot}, self._spec.context
        if sent.submodules or (context.setup and (checkout.top / ".gitmodules").exists()):
            snapshots |= {path: inner.snapshot for path, inner in _submodules(self._capture())}
        places, files = (
            (str(checkout.top), str(self._rescue.folder)),
            EarlierFiles.of(checkout, context),
        )
        return Outset(*places, sent, start, branches, notes, snapshots, files)

    def _capture_without_secrets(self) -> tuple[Capture, list[str]]:
        """One file with a secret in it must not cost the rest of the result."""
        self._held_back.clear()
        captured, notes = self._capture(), []
        for path, inner in [(b"", captured), *_submodules(captured)]:
            notes += self._take_back_commits(path, inner)
        captured = self._capture() if notes else captured
        found = {
            os.path.join(above, path): reason
            for above, inner in [(b"", captured), *_submodules(captured)]
            if above in self._began
            for path, reason in self.holdback.files(inner, self._began[above].files_tree).items()
        }
        if found:
            self._held_back |= found
            captured = self._capture()
        for path, why in captured.all_left_behind():
            notes.append(f"left behind: {printable(path)} ({self._held_back.get(path, why)})")
        return captured, notes

    def _without_names(self, path: bytes, captured: Capture, notes: list[str]) -> Capture:
        inner = (
            each._replace(
                capture=self._without_names(os.path.join(path, each.path), each.capture, notes)
            )
            for each in captured.submodules
        )
        rest = self.holdback.without_names(captured, self._began.get(path))
        if (paused := captured.snapshot.operation) and not rest.snapshot.operation:
            notes.append(f"left behind: a paused {paused.name} (holds the value of a variable)")
        return rest._replace(submodules=tuple(inner))

    def _take_back_commits(self, path: bytes, captured: Capture) -> list[str]:
        """If one holds a secret. Their changes are then uncommitted, and are judged by the file."""
        began, head = self._began.get(path), captured.snapshot.head
        if not (began and head and (base := began.head or self._started.start) != head):
            return []
        if not (reason := self.holdback.objection_to_commits(captured, [base, *began.commits])):
            return []
        rescue = self._rescue.within(path)
        captured.checkout.git.run("update-ref", "refs/heads/held-back", head)
        captured.checkout.git.run("update-ref", "HEAD", base)
        kept = rescue.refs(captured.checkout, [base, *began.commits]) if path else []
        return [f"its commits were squashed, since one {reason}", *kept]

    def _capture(self) -> Capture:
        def literal(paths: Iterator[bytes]) -> tuple[str, ...]:
            return tuple(f":(literal){os.fsdecode(path)}" for path in paths)

        given = literal(each.path for each in self._spec.context.withheld)
        wishes = Selection(untracked=True, include=given)
        try:
            return capture(
                self._started.checkout, wishes._replace(exclude=literal(iter(self._held_back)))
            )
        except Refusal as refusal:
            found = {each.path: f"holds {each.reason}" for each in refusal.findings}
            if found.keys() <= self._held_back.keys():
                raise
            self._held_back |= found
            return self._capture()


def _submodules(captured: Capture) -> Iterator[tuple[bytes, Capture]]:
    for path, _, inner, _ in captured.submodules:
        yield path, inner
        yield from ((path + b"/" + below, deeper) for below, deeper in _submodules(inner))


def _state(snapshot: Snapshot | None) -> tuple[str | None, str] | None:
    return (snapshot.head, snapshot.files_tree) if snapshot else None
