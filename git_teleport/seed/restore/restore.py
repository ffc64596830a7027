"""Recreating a seed's work: in a checkout, in a new directory, or in a new linked work tree."""

import contextlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from git_teleport.errors import Refusal
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.refnames import short_name
from git_teleport.seed.bundle import Bundle
from git_teleport.seed.manifest import Manifest, Snapshot
from git_teleport.seed.marks import Marks
from git_teleport.seed.restore import branches, repository
from git_teleport.seed.restore.plan import Plan
from git_teleport.seed.restore.policy import Policy, Site
from git_teleport.seed.restore.unpack import Base, Unpacked, unpack


class Restored(NamedTuple):
    directory: Path
    manifest: Manifest
    snapshot: Snapshot  # as written, which may be on another branch than the manifest's
    notes: list[str]
    changed: bool
    undoable: bool
    conflicts: Sequence[bytes] = ()
    has_merged: bool = False


class Restore(NamedTuple):
    """A seed on its way in. Each method reads the bundle to its end, so call only one."""

    bundle: Bundle
    bases: Sequence[Base] = ()
    policy: Policy = Policy()
    dry_run: bool = False

    def into(self, path: Path) -> Restored:
        """The checkout whose top is `path`, or a new one there."""
        repository.recover(path)
        if checkout := Checkout.rooted_at(path):
            return self.here(checkout)
        header, manifest = self.bundle.header, self.bundle.leading_manifest()
        with repository.new_checkout(
            path, header.object_format, manifest, keep=not self.dry_run
        ) as new:
            return self._clone(new, path)

    def _clone(self, new: Checkout, path: Path) -> Restored:
        with new.reading(), contextlib.ExitStack() as stack:
            unpacked = stack.enter_context(
                unpack(new, self.bundle, self.bases, vouched=True, is_disposable=not self.dry_run)
            )
            plan = Plan(new, unpacked, self.policy, stack, Site(fresh=True, cloning=True))
            restored = self._carry_out(plan, path, undoable=False)
            default = unpacked.manifest.default_branch
            if default and new.resolve(default.tracking_ref):
                head = f"refs/remotes/{default.remote}/HEAD"
                new.git.run("symbolic-ref", head, default.tracking_ref)
        return restored

    def here(self, checkout: Checkout) -> Restored:
        with checkout.reading(), contextlib.ExitStack() as stack:
            unpacked = self._unpack(checkout, stack)
            if self.policy.branch:
                unpacked = branches.under_name(unpacked, self.policy.branch)
            plan = Plan(checkout, unpacked, self.policy, stack)
            return self._carry_out(plan, checkout.top, undoable=self.policy.when_dirty != "discard")

    def in_worktree(self, checkout: Checkout, path: Path, suffix: str) -> Restored:
        """If the branch cannot be used there, the work gets a new one, named with `suffix`."""
        with contextlib.ExitStack() as stack:
            stack.enter_context(repository.room_for_worktree(checkout, path))
            unpacked = self._unpack(checkout, stack)
            snapshot = _on_a_free_branch(checkout, unpacked, suffix)
            start = snapshot.head or checkout.resolve("HEAD")
            if not start:
                raise Refusal(
                    "empty_repo", "a linked work tree needs a commit", hint="name a new directory"
                )
            if self.dry_run:
                notes = list(unpacked.manifest.notes)
                return Restored(path, unpacked.manifest, snapshot, notes, True, False)
            unpacked.quarantine.admit()
            new = stack.enter_context(repository.new_worktree(checkout, path, start))
            plan = Plan(new, unpacked, self.policy, stack, Site(fresh=True), snapshot)
            restored = self._carry_out(plan, path, undoable=False)
        if (original := unpacked.manifest.snapshot.working_branch) != snapshot.working_branch:
            restored.notes.append(
                f"this is a new branch, as '{short_name(original or '')}' is taken"
            )
        return restored

    def _unpack(self, checkout: Checkout, stack: contextlib.ExitStack) -> Unpacked:
        vouched = self.policy.when_dirty == "discard" or bool(
            Marks(checkout).among([*self.policy.lineage, self.policy.continued or ""])
        )
        return stack.enter_context(unpack(checkout, self.bundle, self.bases, vouched=vouched))

    def _carry_out(self, plan: Plan, directory: Path, *, undoable: bool) -> Restored:
        changed = not plan.changes_nothing
        if not self.dry_run:
            plan.carry_out()
        manifest = plan.unpacked.manifest
        return Restored(
            directory,
            manifest,
            plan.snapshot,
            plan.notes,
            changed,
            undoable and changed,
            plan.conflicts,
            plan.has_merged,
        )


def _on_a_free_branch(checkout: Checkout, unpacked: Unpacked, suffix: str) -> Snapshot:
    snapshot, refs = unpacked.manifest.snapshot, checkout.refs("refs/heads/")
    branch = snapshot.working_branch
    current = None if checkout.is_bare else checkout.current_branch()
    if not branch or not (
        branch == current
        or checkout.is_rebasing
        or branches.refusal_to_set(unpacked.view, snapshot, refs, {})
    ):
        return snapshot
    stem = f"refs/heads/{short_name(branch).replace('/', '-')}-{suffix}"
    names = (stem if number == 1 else f"{stem}-{number}" for number in range(1, len(refs) + 2))
    return branches.renamed(snapshot, next(name for name in names if name not in refs))
