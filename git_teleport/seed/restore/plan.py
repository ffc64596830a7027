"""Deciding whether unpacked work may replace what a checkout and its submodules hold."""

import contextlib
import os

from git_teleport.errors import BadSeed, Refusal
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.engine import open_objects
from git_teleport.repo.reader import stream_blob
from git_teleport.repo.trees import GITLINK
from git_teleport.seed.bundle import Bundle
from git_teleport.seed.capture.stash import write_stash
from git_teleport.seed.limits import MAX_SUBMODULE_DEPTH
from git_teleport.seed.manifest import Snapshot, Submodule
from git_teleport.seed.marks import Marks, branch_tips, companions_of, fingerprint
from git_teleport.seed.positions import line_of
from git_teleport.seed.restore import branches, file_checks, own_work
from git_teleport.seed.restore.journal import PINS, Journal, TouchedSubmodule, retire_pins
from git_teleport.seed.restore.local import Local
from git_teleport.seed.restore.lock import exclusive
from git_teleport.seed.restore.move import Move
from git_teleport.seed.restore.own_work import Replaceable
from git_teleport.seed.restore.policy import MergeTerms, Policy, Site
from git_teleport.seed.restore.repository import Module, is_vacant
from git_teleport.seed.restore.unpack import Unpacked
from git_teleport.text import printable

_EXISTING = Site()


class Plan:
    """Making one changes nothing, and raises Refusal rather than lose anything."""

    def __init__(
        self,
        checkout: Checkout,
        unpacked: Unpacked,
        policy: Policy,
        stack: contextlib.ExitStack,
        site: Site = _EXISTING,
        snapshot: Snapshot | None = None,
    ) -> None:
        self.checkout, self.unpacked = checkout, unpacked
        self._policy, self._stack, self._site = policy, stack, site
        self.snapshot = snapshot or unpacked.manifest.snapshot
        if not site.fresh:
            stack.enter_context(exclusive(checkout, note=Journal(checkout).new_id()))
        with checkout.start_listing_refs(
            "refs/heads/", "refs/tags/", "refs/remotes/", PINS
        ) as listing:
            self._local = Local(checkout, fresh=site.fresh)
            refs = checkout.listed_refs(listing)
        if policy.line and not site.depth:
            branches.require_line(policy.line, line_of(self._working_branch()))
        self._refs = {name: ref for name, ref in refs.items() if not name.startswith(PINS)}
        self._has_pins = len(refs) > len(self._refs)
        if policy.deleted_tags and not site.depth:
            self.unpacked = branches.without_deleted_tags(unpacked, refs, policy.deleted_tags)
        marks = Marks(checkout)
        self._continued = marks.among([policy.continued or ""])
        parked = marks.among([policy.parked or ""])
        self._marks = [*self._continued, *marks.nearest(policy.lineage), *parked]
        self._stashes = False
        self._sent_state: Snapshot | None = None
        self._notes = list(unpacked.manifest.notes)
        self._arriving = self.snapshot
        self._merge = None if site.fresh else policy.merge
        # Only the branch takes part in a merge while the work tree is on another.
        self._is_merging_edits = bool(
            self._merge and (site.depth or self._working_branch() == self.snapshot.working_branch)
        )
        self._replaced = self._replaceable()
        if not self._merge and policy.when_dirty != "discard":
            self._guard_commits()
        self._submodules = [self._plan_submodule(each) for each in unpacked.manifest.submodules]
        if self._merge:
            self._plan_merge(self._merge)
        self.move = self._plan_move()
        if policy.check:
            policy.check(self.move)
        if policy.is_diverged and not site.depth and not self.changes_nothing:
            raise Refusal("diverged", "the work has changed both here and there")

    @property
    def changes_nothing(self) -> bool:
        return self.move.changes_nothing and all(
            plan.changes_nothing for *_, plan in self._submodules
        )

    @property
    def has_merged(self) -> bool:
        """Whether work from here has become part of it."""
        is_changed = self._merge and fingerprint(self.snapshot) != fingerprint(self._arriving)
        return bool(is_changed) or any(plan.has_merged for *_, plan in self._submodules)

    @property
    def conflicts(self) -> list[bytes]:
        """Those that a merge has left."""
        own = {each.path for each in self.snapshot.conflicts} if self._merge else ()
        inner = (each.path + b"/" + p for each, _, plan in self._submodules for p in plan.conflicts)
        return sorted([*own, *inner])

    @property
    def notes(self) -> list[str]:
        inner = (
            f"{printable(each.path)}: {note}"
            for each, _, plan in self._submodules
            for note in plan.notes
        )
        own = ["the work that was here is now in 'git stash'"] if self._stashes else []
        return [*self._notes, *own, *inner]

    def carry_out(self, record_id: str | None = None) -> None:
        policy, move = self._policy, self.move
        if self._has_pins:
            retire_pins(self.checkout)
        with contextlib.ExitStack() as stack:
            if not self.changes_nothing:
                self.unpacked.quarantine.admit()
                if not self._site.fresh and policy.when_dirty != "discard":
                    record_id = record_id or Journal(self.checkout).new_id()
                    touched = [
                        TouchedSubmodule(each.path, module.name, not plan._site.fresh)
                        for each, module, plan in self._submodules
                    ]
                    lines = {line_of(self._working_branch()), line_of(self.snapshot.working_branch)}
                    moved = lines if policy.lineage and not self._site.depth else ()
                    stack.enter_context(
                        move.journalled(policy.action, record_id, touched, lines=moved)
                    )
                if self._stashes:
                    self._stash()
                move.write(policy.action)
            for _, module, plan in self._submodules:
                if plan._site.fresh:
                    plan._relocate(module.attach())
                plan.carry_out(record_id)
        if policy.lineage:
            # A merge leaves work that has yet to be sent, on top of what came.
            marked = self._arriving if self._merge else self.snapshot
            manifest = self.unpacked.manifest._replace(snapshot=marked)
            withheld = set(manifest.withheld) - self._replaced.unsent
            manifest = manifest._replace(withheld=tuple(sorted(withheld)))
            kept = (move.kept - self._local.unchanged(move.kept)) | self._replaced.spared.keys()
            here = {name: ref.oid for name, ref in self._refs.items()} | move.destination.refs
            companions = companions_of(manifest, self.unpacked.header.refs)
            companions = {name: oid for name, oid in companions.items() if here.get(name) == oid}
            Marks(self.checkout).add_arrival(
                policy.lineage, policy.time, manifest, move.arriving, kept, companions
            )

    def _replaceable(self) -> Replaceable:
        local, when_dirty, unpacked = self._local, self._policy.when_dirty, self.unpacked
        if when_dirty == "discard":
            return Replaceable(set(local.changes))
        if self._merge and self._is_merging_edits:
            from git_teleport.seed.restore.merge_plan import taking_part

            return taking_part(local, self._continued, unpacked, self._merge.base)
        if sent := own_work.sent_earlier(local, self._marks):
            state = local.present(sent.paths, sent.index_only).snapshot
            unstored = Marks(self.checkout).among(self._policy.unstored)
            if not own_work.would_be_lost(state, unstored, unpacked.view, self.snapshot):
                self._sent_state, withheld = state, set(unpacked.manifest.withheld)
                return own_work.less_withheld(local, sent, withheld, unpacked.view, self.snapshot)
        paths = own_work.own_changes(local, self._marks)
        if not own_work.is_already(local, paths, self.snapshot):
            at_risk = own_work.unlike(local, paths, unpacked.view, self.snapshot)
            own_work.refuse_to_replace(local, at_risk, may_stash=when_dirty == "stash")
        return Replaceable(paths)

    def _working_branch(self) -> str | None:
        operation = self._local.operation
        return self._local.status.branch or (operation.branch if operation else None)

    def _plan_merge(self, terms: MergeTerms) -> None:
        from git_teleport.seed.restore.merge_plan import merged

        paths, index_only = self._replaced[:2]
        ours = self._local.present(paths, index_only).snapshot if self._is_merging_edits else None
        heads = {each.path: plan.snapshot.head for each, _, plan in self._submodules}
        gitlinks = {path: head for path, head in heads.items() if head and ours}
        self.snapshot, note = merged(
            terms, ours, self.unpacked, self._refs, gitlinks, is_submodule=bool(self._site.depth)
        )
        self._notes += filter(None, [note])
        self._submodules = [each for each in self._submodules if self._has_gitlink(each[0].path)]
        merged_tips = {name: {ref.oid} for name, ref in self._refs.items()}
        if refusal := branches.refusal_to_set(
            self.unpacked.view, self.snapshot, self._refs, merged_tips
        ):
            raise refusal
        if not ours:
            branches.refuse_to_orphan(
                self.unpacked.view, self._local.status, self._refs, self.snapshot.commits
            )

    def _has_gitlink(self, path: bytes) -> bool:
        tree, git = self.snapshot.files_tree, self.unpacked.view.git
        return git.run("ls-tree", "-z", tree, "--", b":(literal)" + path).startswith(b"160000 ")

    def _guard_commits(self) -> None:
        view, status, site = self.unpacked.view, self._local.status, self._site
        superseded = branches.superseded_tips(self.unpacked.manifest, self._marks)
        for name in branch_tips(self.snapshot):
            stood = (tip for mark in self._continued for tip in mark.tips.get(name, ())[:1])
            superseded.setdefault(name, set()).update(stood, filter(None, [self._policy.stood_at]))
        if refusal := branches.refusal_to_set(view, self.snapshot, self._refs, superseded):
            # A submodule's branch that nobody is on need not hold up the rest.
            if not (site.depth and self.snapshot.head and status.branch != self.snapshot.branch):
                raise refusal
            self.snapshot = branches.renamed(self.snapshot, None)
        if site.depth and site.fresh:  # one that was checked out once still has its HEAD
            status = status._replace(head=self.checkout.resolve("HEAD"))
        seen = [*self.snapshot.commits, *site.recorded, *(mark.head for mark in self._marks)]
        branches.refuse_to_orphan(view, status, self._refs, seen)
        for name, tip in branch_tips(self.snapshot).items():
            if name in self._refs and self._refs[name].oid in superseded.get(name, ()):
                rewritten = view.commits_only_on(self._refs[name].oid, [tip])
                self._notes += (f"replaced the commit {line}" for line in rewritten)

    def _plan_move(self) -> Move:
        unpacked, policy, replaced = self.unpacked, self._policy, self._replaced
        target = replaced.with_spared(unpacked.view, self.snapshot)
        destination = branches.destination_of(
            unpacked, target, self._refs, cloning=self._site.cloning
        )
        destination = branches.with_companions(destination, unpacked, self._refs, self._marks)
        for submodule, _, plan in self._submodules:
            section = f"submodule.{os.fsdecode(submodule.name)}"
            if self.checkout.config.get(f"{section}.url") is None:
                urls = sorted(
                    plan.unpacked.manifest.remotes, key=lambda remote: remote.name != "origin"
                )
                destination.config.update({f"{section}.url": remote.url for remote in urls[:1]})
                destination.config[f"{section}.active"] = "true"
        file_checks.refuse_committed_twins(self.checkout, unpacked, self.snapshot)
        move = Move(
            self._local,
            destination,
            replaced.paths,
            view=unpacked.view,
            force=policy.when_dirty != "refuse",
            index_only=replaced.index_only,
            unsent=replaced.unsent,
        )
        file_checks.check_exact_bytes(unpacked, self._arriving)
        move.check_room(file_checks.allowance_for_files(self.checkout, unpacked))
        move.refs.check()
        self._notes += move.copies.notes if policy.when_dirty != "discard" else ()
        here = move.present.snapshot
        if policy.when_dirty == "stash" and here.has_wip and here != self._sent_state:
            self._stashes = not move.changes_nothing
        self._notes += branches.unapplied(unpacked, destination, self._refs)
        for path in (p for p, old, new in move.writes if old and old.mode == GITLINK and not new):
            if not is_vacant(self.checkout.top / os.fsdecode(path)):
                self._notes.append(f"'{printable(path)}' is no longer a submodule; its files stay")
        return move

    def _plan_submodule(self, submodule: Submodule) -> tuple[Submodule, Module, "Plan"]:
        name, git = printable(submodule.path), self.unpacked.view.git
        if not self._has_gitlink(submodule.path) or self._site.depth >= MAX_SUBMODULE_DEPTH:
            raise BadSeed(f"the seed has a submodule '{name}' where its files have none")
        bundle = Bundle(stream_blob(git, submodule.seed))
        module = Module(self.checkout, submodule.path, submodule.name)
        staged = self._local.status.gitlinks.get(submodule.path)
        site = Site(depth=self._site.depth + 1, recorded=(staged,) if staged else ())
        try:
            if not (checkout := module.checked_out()):
                if staged and not is_vacant(module.top):
                    raise Refusal(
                        "dirty", "it is not checked out, yet has files", hint="move them away"
                    )
                module = module.unless_in_use()
                site = site._replace(fresh=True, cloning=not module.git_dir.exists())
                checkout = module.detached(
                    bundle.header.object_format, bundle.leading_manifest(), self._stack
                )
            unpacked = self._stack.enter_context(self._policy.unpack_submodule(checkout, bundle))
            terms = (
                self._merge.within(submodule.path)
                if self._merge and self._is_merging_edits
                else None
            )
            policy = self._policy._replace(merge=terms)
            return submodule, module, Plan(checkout, unpacked, policy, self._stack, site)
        except Refusal as refusal:
            refusal.message = f"in the submodule '{name}', {refusal.message}"
            raise

    def _relocate(self, checkout: Checkout) -> None:
        """Go on in the submodule's real work tree, now that the superproject has made room."""
        self.checkout = self.move.checkout = checkout
        for submodule, module, _ in self._submodules:
            module.top = checkout.top / os.fsdecode(submodule.path)

    def _stash(self) -> None:
        state = self.move.present.state
        with open_objects(self.checkout) as objects:
            stash = write_stash(objects, state, state.snapshot.head)[-1]
        self.checkout.git.run("stash", "store", "-m", f"set aside by {self._policy.action}", stash)
