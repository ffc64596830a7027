"""Taking a snapshot of a checkout without disturbing it."""

import contextlib
import os
import re
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from git_teleport.errors import Failure, Finding, Refusal
from git_teleport.model.counts import Counts
from git_teleport.repo import remotes
from git_teleport.repo.checkout import Checkout, Ref
from git_teleport.repo.engine import open_objects
from git_teleport.repo.objects import ObjectStore
from git_teleport.repo.status import Change, PendingStatus
from git_teleport.seed import annex, stand_ins
from git_teleport.seed.capture import hashing, leaks, notes, receivable, selection
from git_teleport.seed.capture.continuation import continuation_of
from git_teleport.seed.capture.selection import Selection
from git_teleport.seed.capture.stash import WorkingState, build_state, clean_state
from git_teleport.seed.capture.untracked import start_status
from git_teleport.seed.limits import MAX_SUBMODULE_DEPTH
from git_teleport.seed.manifest import LeftBehind, Snapshot, Sparse, is_safe_path
from git_teleport.seed.operation import Operation, read_operation
from git_teleport.text import printable

EVERYTHING = Selection()


class Capture(NamedTuple):
    objects: ObjectStore
    state: WorkingState
    refs: dict[str, Ref]  # branches, tags and remote-tracking branches
    changes: dict[bytes, Change]
    left_behind: dict[bytes, str]
    sparse: Sparse | None = None
    submodules: tuple["CapturedSubmodule", ...] = ()
    withheld: tuple[bytes, ...] = ()  # these two as in Manifest
    supersedes: dict[str, tuple[str, ...]] = {}  # noqa: RUF012 (never mutated)
    wishes: Selection = EVERYTHING
    notes: tuple[str, ...] = ()
    other_commits: tuple[str, ...] = ()  # that travel too, though the snapshot names none of them

    @property
    def checkout(self) -> Checkout:
        return self.objects.checkout

    @property
    def snapshot(self) -> Snapshot:
        return self.state.snapshot

    def default_branch(self) -> remotes.RemoteBranch | None:
        return remotes.default_branch(self.checkout, self.snapshot.branch, self.refs)

    def without_tags(self, but: Collection[str] = ()) -> "Capture":
        refs = {n: r for n, r in self.refs.items() if n in but or not n.startswith("refs/tags/")}
        return self._replace(refs=refs)

    def all_left_behind(self) -> list[LeftBehind]:
        found = [LeftBehind(*item) for item in self.left_behind.items()]
        for submodule in self.submodules:
            inner = submodule.capture.all_left_behind()
            found += (LeftBehind(submodule.path + b"/" + path, why) for path, why in inner)
        return sorted(found)

    def all_notes(self) -> list[str]:
        inner = (
            f"in {printable(submodule.path)}, {note}"
            for submodule in self.submodules
            for note in submodule.capture.all_notes()
        )
        return [*self.notes, *inner]

    @contextlib.contextmanager
    def on_trial(self, *, keep: bool = True) -> Iterator[None]:
        """A tentative capture's files stay only if the whole block succeeds, and with `keep`."""
        with contextlib.ExitStack() as stack:
            for submodule in self.submodules:
                stack.enter_context(submodule.capture.on_trial(keep=keep))
            with self.objects.postponing():
                yield
            with contextlib.suppress(OSError):  # the block has done what was asked
                if keep:
                    self.objects.keep()

    def counts(self) -> Counts:
        """Of files; commits are counted when the history is walked."""
        plain = [change for change in self.changes.values() if not change.stages]
        own = Counts(
            staged=sum(change.staged != change.head for change in plain),
            modified=sum(c.work_mode is not None and not c.untracked for c in plain),
            untracked=sum(change.untracked for change in plain),
            conflicted=len(self.changes) - len(plain),
        )
        inner = (submodule.capture.counts() for submodule in self.submodules)
        return Counts(*map(sum, zip(own, *inner, strict=True)))


class CapturedSubmodule(NamedTuple):
    path: bytes
    name: bytes
    capture: Capture
    gitlinks: tuple[str, ...]  # the commits that the superproject's HEAD and index name


def capture(
    checkout: Checkout | PendingStatus, wishes: Selection = EVERYTHING, *, tentative: bool = False
) -> Capture:
    """Raises Refusal if the work holds a secret. Pass what `start_status` gave to start sooner.

    A `tentative` capture leaves no large file in the repository unless a seed is built from it.
    """
    if isinstance(checkout, Checkout):
        checkout = start_status(checkout, wishes.untracked)
    secrets: list[Finding] = []
    captured = _capture(checkout, wishes, secrets, tentative, depth=0)
    if secrets:
        raise Refusal(
            "secret_found",
            "the work holds what looks like a live secret",
            hint="remove it; or leave the file behind with --exclude PATH, "
            "or take it anyway with --include PATH",
            findings=secrets,
        )
    snapshot = captured.snapshot
    if not snapshot.head and not snapshot.has_wip:
        raise Failure(
            "empty_repo",
            "there are no commits and no files to take",
            hint="add a file or make a commit first",
            details=(
                *(f"{printable(p)} stays behind: {why}" for p, why in captured.all_left_behind()),
                *captured.notes,
            ),
        )
    return captured


def capture_commit(
    checkout: Checkout, commit: str, branch: str | None = None, *, submodules: bool = True
) -> Capture:
    """A clean checkout of `commit`, whatever the work tree holds."""
    objects = open_objects(checkout)
    state = clean_state(commit, branch, objects.commit(commit).tree)
    inner = submodules_at(checkout, commit) if submodules else ()
    return Capture(objects, state, checkout.refs(), {}, {}, None, inner)


def submodules_at(checkout: Checkout, commit: str) -> tuple[CapturedSubmodule, ...]:
    """Those that are checked out, each clean at the commit that `commit` names."""
    found = []
    for path, name in submodule_names(checkout).items():
        gitlink = checkout.git.text(
            "rev-parse", "-q", "--verify", f"{commit}:{os.fsdecode(path)}", ok=(0, 1)
        )
        submodule = Checkout.rooted_at(checkout.top / os.fsdecode(path))
        if gitlink and submodule and submodule.resolve(gitlink):
            found.append(CapturedSubmodule(path, name, capture_commit(submodule, gitlink), ()))
    return tuple(found)


def submodule_names(checkout: Checkout) -> dict[bytes, bytes]:
    """By path, as .gitmodules has them."""
    if not (checkout.top / ".gitmodules").is_file():
        return {}
    listing = checkout.git.run("config", "-z", "--file", ".gitmodules", "--list", ok=(0, 128))
    pairs = re.findall(rb"(?:^|\0)submodule\.([^\0\n]+)\.path\n([^\0]+)", listing)
    return {path: name for name, path in pairs if is_safe_path(path) and is_safe_path(name)}


def _capture(
    pending: PendingStatus, wishes: Selection, secrets: list[Finding], tentative: bool, depth: int
) -> Capture:
    checkout = pending.checkout
    with checkout.start_listing_refs() as listing:
        objects = open_objects(checkout)
        objects.is_tentative = tentative
        refs = checkout.listed_refs(listing)
    operation = read_operation(checkout)
    status = stand_ins.seen_through(checkout, pending.result())
    borrowed = _borrowed_commits(objects, operation, wishes) if operation else []
    changes, left_behind, vouched = selection.choose(checkout, status, wishes, borrowed)
    hashed = annex.with_content(objects, changes, hashing.hash_changes(objects, changes))
    hashed = stand_ins.as_arrived(checkout, hashed)
    hashed, raw = hashing.with_line_ends(objects, hashed)
    vanished = {p for p, c in changes.items() if c.untracked and not (c.head or hashed.entries[p])}
    changes = {path: change for path, change in changes.items() if path not in vanished}
    secrets += leaks.new_secrets(objects, changes, hashed.entries, vouched, borrowed)
    state = build_state(objects, status, changes, hashed, raw, operation)
    default = remotes.default_branch(checkout, state.snapshot.branch, refs)
    published = default.oid if default else None
    receivable.check_trees(objects, state.snapshot, published)
    configured = wishes.over_config(checkout)
    said = (
        *notes.of_status(status, state.snapshot),
        *notes.of_exclusions(checkout, status.head, configured.exclude),
        *notes.of_annex(objects, state.snapshot, published),
    )

    names = submodule_names(checkout) if status.gitlinks else {}
    submodules = []
    for path, staged in status.gitlinks.items():
        is_there = path not in left_behind and checkout.holds(path + b"/.git")
        inner = Checkout.rooted_at(checkout.top / os.fsdecode(path)) if is_there else None
        if inner and (path not in names or depth == MAX_SUBMODULE_DEPTH):
            left_behind[path] = selection.NESTED
        elif inner:
            found: list[Finding] = []
            inner_wishes = configured.within(path)
            if configured.untracked and wishes.untracked is None:  # it may hide its own
                inner_wishes = inner_wishes._replace(untracked=None)
            started = start_status(inner, inner_wishes.untracked)
            captured = _capture(started, inner_wishes, found, tentative, depth + 1)
            secrets += (each._replace(path=path + b"/" + each.path) for each in found)
            gitlinks = (staged, *_named_commits(status.changes.get(path, Change())))
            submodules.append(CapturedSubmodule(path, names[path], captured, gitlinks))
    own = Capture(objects, state, refs, changes, left_behind, _sparse(checkout), tuple(submodules))
    continued = continuation_of(checkout, status, state.snapshot, changes, left_behind)
    return own._replace(wishes=wishes, notes=said, **continued._asdict())


def _borrowed_commits(objects: ObjectStore, operation: Operation, wishes: Selection) -> list[str]:
    for stash in operation.autostashes:
        if objections := selection.objections_to_stash(objects, stash, wishes):
            raise Refusal(
                "secret_found",
                f"the paused {operation.name} has an autostash, with changes that must not leave",
                hint=f"finish or abort the {operation.name}; or take them with --include PATH",
                findings=objections,
            )
    borrowed = [oid for oid in operation.commits if oid not in operation.autostashes]
    if found := leaks.secrets_in_texts(objects, operation.new_texts, borrowed):
        raise Refusal(
            "secret_found",
            f"the paused {operation.name} holds what looks like a live secret",
            hint=f"finish or abort the {operation.name}",
            findings=found,
        )
    return borrowed


def _named_commits(change: Change) -> Iterable[str]:
    return (entry.oid for entry in (change.head, *change.stages) if entry)


def _sparse(checkout: Checkout) -> Sparse | None:
    patterns = checkout.git_dir / "info/sparse-checkout"
    if not (checkout.is_sparse and patterns.is_file()):
        return None
    cone, index = map(checkout.config.boolean, ("core.sparseCheckoutCone", "index.sparse"))
    return Sparse(patterns.read_bytes(), cone, index)
