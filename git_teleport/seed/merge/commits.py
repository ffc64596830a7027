"""Bringing two branches' commits together. Those that a remote holds are never rewritten."""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

from git_teleport import caller
from git_teleport.repo.commits import Person, reparented
from git_teleport.repo.git import lines
from git_teleport.seed.merge.trees import MergedTree, TreeMerger


class MergedHead(NamedTuple):
    head: str | None  # ours, if the commits conflict
    tree: MergedTree
    note: str | None = None  # for commits that had to be made


class CommitMerger(NamedTuple):
    trees: TreeMerger
    published: Sequence[str] | None  # what remotes hold; None if nothing may be rewritten
    message: str  # for a merge commit
    settle: Callable[[MergedTree], MergedTree]  # of its conflicts, what the files can decide
    forks: dict[tuple[str, str], str | None]  # the common ancestors that git has been asked for

    def merge(self, base: str | None, ours: str | None, theirs: str | None) -> MergedHead:
        """`base` is the HEAD that both last had, which either may have rewritten since."""
        if not (ours and theirs):
            return self._at(ours or theirs)
        if base in (ours, theirs) or ours == theirs:
            return self._at(theirs if base == ours else ours)
        if self.tree_of(ours) == self.tree_of(theirs) and self._are_alike(ours, theirs):
            # Two machines merged at once. Were each to take the other's, they would swap for ever.
            return self._at(min(ours, theirs))
        fork = self.common_ancestor(ours, theirs)
        we_rewrote, they_rewrote = (
            base not in (None, fork) and self.common_ancestor(base, side) != base
            for side in (ours, theirs)
        )
        # The new commits go on top of the rewritten ones.
        onto, moving = (ours, theirs) if we_rewrote and not they_rewrote else (theirs, ours)
        if not (we_rewrote or they_rewrote):
            base = fork
        # If only one has rewritten, the one that is behind was reset on purpose.
        if we_rewrote == they_rewrote and fork in (ours, theirs):
            return self._at(theirs if fork == ours else ours)
        merged = self.trees.merge(*(trees := [*map(self.tree_of, (base, ours, theirs))]))
        replayed = self._replayed(moving, onto, base)
        if replayed and (merged.stages or self.tree_of(replayed[-1]) == merged.tree):
            count = len(replayed) - 1
            whose = "of the commits here" if moving == ours else "of the arriving commits"
            note = f"replayed {count} {whose} on top of the others" if count else None
            return self._at(replayed[-1])._replace(note=note)
        settled = self.settle(merged)
        chosen = merged.conflicts - settled.conflicts
        if not all(self.trees.keeps_edits(path, *trees, settled.tree) for path in chosen):
            return MergedHead(ours, merged)
        if settled.stages:
            return MergedHead(ours, settled)
        head = self._merge_commit(settled.tree, ours, theirs)
        return MergedHead(head, settled, "made a merge commit")

    def common_ancestor(self, ours: str | None, theirs: str | None) -> str | None:
        if not (ours and theirs) or ours == theirs:
            return theirs and ours
        if (ours, theirs) not in self.forks:
            self.forks[ours, theirs] = self.trees.objects.merge_base(ours, theirs)
        return self.forks[ours, theirs]

    def tree_of(self, commit: str | None) -> str:
        objects = self.trees.objects
        return objects.commit(commit).tree if commit else objects.checkout.empty_tree

    def _at(self, head: str | None) -> MergedHead:
        return MergedHead(head, MergedTree(self.tree_of(head)))

    def _are_alike(self, ours: str, theirs: str) -> bool:
        """They have the same commits of their own, in another order, and no remote has those."""
        sides = [self._walk(tip, [other]) for tip, other in ((ours, theirs), (theirs, ours))]
        first, second = (sorted(map(self._identity, side)) for side in sides)
        return first == second and not any(map(self._is_fixed, sides))

    def _replayed(self, tip: str, onto: str, base: str | None) -> list[str] | None:
        """`onto`, then the new commits. None if they cannot be made."""
        objects, hidden = self.trees.objects, [onto, *filter(None, [base])]
        if self._is_fixed(own := self._walk(tip, hidden)):
            return None
        git, made = objects.checkout.git, [onto]
        unlike = git.text("rev-list", "--cherry-pick", "--right-only", f"{onto}...{tip}").split()
        there = functools.cache(lambda: {*map(self._identity, self._walk(onto, [tip])[-1000:])})
        for oid in own:
            commit = objects.commit(oid)
            before, now = self.tree_of(next(iter(commit.parents), None)), self.tree_of(made[-1])
            is_empty = before == commit.tree
            if self._identity(oid) in there() if is_empty else oid not in unlike:
                continue
            if (merged := self.trees.merge(before, now, commit.tree)).stages:
                return None
            if is_empty or merged.tree != now:
                content = reparented(objects.read(oid), merged.tree, made[-1])
                made.append(objects.write("commit", content))
        return made

    def _is_fixed(self, commits: list[str]) -> bool:
        if not commits:
            return False
        if self.published is None or any(
            len(self.trees.objects.commit(c).parents) > 1 for c in commits
        ):
            return True
        return not set(commits) <= set(self._walk(commits[-1], self.published))

    def _walk(self, tip: str, hidden: Sequence[str]) -> list[str]:
        """Parents first."""
        options = ("--reverse", "--topo-order", "--ignore-missing", "--stdin")
        revisions = lines([tip, *(f"^{oid}" for oid in hidden)])
        return self.trees.objects.checkout.git.text("rev-list", *options, stdin=revisions).split()

    def _identity(self, oid: str) -> tuple[bytes, bytes]:
        """What a replay leaves as it was: the author's line, and the message."""
        header, _, message = self.trees.objects.read(oid).partition(b"\n\n")
        return header.partition(b"\nauthor ")[2].partition(b"\n")[0], message

    def _merge_commit(self, tree: str, ours: str, theirs: str) -> str:
        objects, environ = self.trees.objects, caller.environ()
        config, time = objects.checkout.config, max(objects.commit(c).time for c in (ours, theirs))
        author = Person(
            environ.get("GIT_AUTHOR_NAME") or config.get("user.name") or "",
            environ.get("GIT_AUTHOR_EMAIL") or config.get("user.email") or "",
        )
        return objects.write_commit(tree, [ours, theirs], self.message, time + 1, author)
