"""Turning what a job left in its checkout into commits and a thin seed."""

import os
import time
from collections.abc import Iterator
from pathlib import Path

from git_teleport.errors import Refusal
from git_teleport.jobs.order import Order
from git_teleport.model.result import Result
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.trees import EXECUTABLE, FILE, Entry, edit_tree
from git_teleport.runner import withheld as withholding
from git_teleport.runner.rescue import Rescue
from git_teleport.runner.warm_checkout import Started, commit, ignored_files
from git_teleport.seed.assemble import Thinness
from git_teleport.seed.capture import hashing
from git_teleport.seed.capture.capture import Capture, capture
from git_teleport.seed.capture.selection import Selection
from git_teleport.seed.capture.stash import WorkingState
from git_teleport.seed.create import Ladder, build_seed, write_seed
from git_teleport.seed.secrets import has_credential_name
from git_teleport.text import printable

_MOST_NOTES = 50


class Gathering:
    """Make one before the command runs."""

    def __init__(self, started: Started, order: Order, rescue: Rescue) -> None:
        self._started, self._order, self._rescue = started, order, rescue
        self._submodules = {}
        if started.sent.submodules:
            self._submodules = dict(_submodule_states(self._capture(started.checkout)[0]))

    def result(self, ending: Result, seed: Path) -> Result:
        order, start, sent = self._order, self._started.start, self._started.sent.snapshot
        captured, notes = self._capture(self._started.checkout)
        objects, now = captured.objects, captured.snapshot
        has_commits = now.head not in (None, start, sent.head)
        tip = now.head if now.head and has_commits else start
        tree = withholding.without(objects, now.files_tree, order.withheld)
        if tree != objects.commit(tip).tree:
            message = f"{printable(order.title)}\n\nWhat job {order.id} left uncommitted."
            tip = commit(objects, order, tree, tip, message, int(time.time()))
        changed = [
            p for p, state in _submodule_states(captured) if self._submodules.get(p) != state
        ]
        notes += (
            f"changes in the submodule {printable(path)} are on no branch; "
            f"'git teleport pull --apply {order.id}' merges them"
            for path in changed
        )
        artifacts = self._artifacts(captured, notes)
        left = [each.path for each in captured.all_left_behind()]
        rescued = self._rescue.files(captured.checkout, left)
        rescued += self._rescue.refs(captured.checkout, [tip, *sent.commits, *now.commits])
        ending = ending._replace(notes=(*ending.notes, *notes[:_MOST_NOTES], *rescued))
        if tip == start and not (changed or artifacts or order.agent):
            return ending
        if not (has_commits or now.operation or sent.operation or sent.conflicts):
            # To be resumed, the work is unfinished again, as it was sent.
            now = sent._replace(files_tree=now.files_tree, raw=now.raw, private=now.private)
            if order.began_on:
                now = now._replace(
                    head=order.began_on, head_tree=objects.commit(order.began_on).tree
                )
            captured = captured._replace(state=WorkingState(now, now.files_tree))
        also = tuple(dict.fromkeys(filter(None, (start, tip, artifacts))))
        thinness = Thinness(since=tuple(sent.commits))
        with build_seed(captured, Ladder(("head",), None), thinness, also) as built:
            write_seed(built, seed)
        began = {path: self._submodules[path][1] for path in changed if path in self._submodules}
        ending = ending._replace(submodules=began)
        return ending._replace(start=start, tip=None if tip == start else tip, artifacts=artifacts)

    def _capture(self, checkout: Checkout) -> tuple[Capture, list[str]]:
        given = tuple(f":(literal){os.fsdecode(each.path)}" for each in self._order.withheld)
        wishes, secrets = Selection(untracked=True, include=given), {}
        try:
            captured = capture(checkout, wishes)
        except Refusal as refusal:
            # One file with a secret in it must not cost the rest of the result.
            secrets = {printable(each.path): f"holds {each.reason}" for each in refusal.findings}
            excluded = tuple(f":(literal){path}" for path in secrets)
            captured = capture(checkout, wishes._replace(exclude=excluded))
        left = ((printable(path), why) for path, why in captured.all_left_behind())
        return captured, [f"left behind: {path} ({secrets.get(path, why)})" for path, why in left]

    def _artifacts(self, captured: Capture, notes: list[str]) -> str | None:
        checkout, objects = captured.checkout, captured.objects
        paths = []
        for path in ignored_files(checkout, list(map(os.fsencode, self._order.artifacts))):
            if has_credential_name(path):
                notes.append(f"left behind: {printable(path)} (looks like a credential)")
            elif os.path.isfile(checkout.path(path)) and not os.path.islink(checkout.path(path)):
                paths.append(path)
        if not paths:
            return None
        entries = {
            path: Entry(EXECUTABLE if os.access(checkout.path(path), os.X_OK) else FILE, oid)
            for path, oid in hashing.exact_bytes(checkout, paths).items()
        }
        tree = edit_tree(objects, checkout.empty_tree, entries)
        return objects.write_commit(tree, [], "Artifacts\n", 1)


def _submodule_states(captured: Capture) -> Iterator[tuple[bytes, tuple[str | None, str]]]:
    for path, _, inner, _ in captured.submodules:
        yield path, (inner.snapshot.head, inner.snapshot.files_tree)
        yield from ((path + b"/" + below, state) for below, state in _submodule_states(inner))
