"""The refs that a move sets and deletes, all or none."""

from collections.abc import Collection, Mapping

from git_teleport.errors import Refusal
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.git import GitFailed, lines
from git_teleport.repo.refnames import short_name
from git_teleport.seed.marks import branch_tips
from git_teleport.seed.operation import own_refs
from git_teleport.seed.restore.journal import Destination
from git_teleport.seed.restore.local import Local


class RefChanges:
    """`old` and `new` have the same names. None is a ref that does not exist."""

    def __init__(self, local: Local, destination: Destination, view: Checkout) -> None:
        self._local, self._view, self._target = local, view, destination.snapshot
        wanted: dict[str, str | None] = dict.fromkeys(own_refs(local.operation))
        wanted |= destination.refs | own_refs(self._target.operation) | branch_tips(self._target)
        current = local.checkout.lookup(wanted)
        self.new = {name: oid for name, oid in wanted.items() if current.get(name) != oid}
        self.old = {name: current.get(name) for name in self.new}

    @property
    def tips(self) -> list[str]:
        """Where HEAD and the changed refs end up."""
        return [*filter(None, [self._target.head, *self.new.values()])]

    def dropped_commits(self, known: Collection[str] = ()) -> list[str]:
        """A line for each of the first few that a branch will lose, but for the `known`."""
        refs, status = self._local.checkout.refs(), self._local.status
        staying = [*known, *self.tips, *(r.commit for n, r in refs.items() if n not in self.new)]
        moved = {name: old for name, old in self.old.items() if name.startswith("refs/heads/")}
        moved |= {} if status.branch else {"HEAD": status.head}
        return [
            f"{short_name(name)}: {line}"
            for name, old in moved.items()
            if old
            for line in self._view.commits_only_on(old, staying)
        ]

    def check(self) -> None:
        """Try them without making them."""
        if not self._local.fresh:
            try:
                update_refs(self._view, self.old, self.new, None)
            except GitFailed as error:
                raise Refusal(
                    "branch_conflict",
                    "a ref cannot be set",
                    hint="rename the branch, or delete the stale lock, that is in its way",
                    details=error.details,
                ) from None

    def write(self, checkout: Checkout, action: str) -> None:
        target, reason = self._target, ("-m", f"teleport: {action}")
        update_refs(checkout, self.old, self.new, action)
        if target.branch and (target.branch != self._local.status.branch):
            checkout.git.run("symbolic-ref", *reason, "HEAD", target.branch)
        elif target.head and not target.branch:
            checkout.git.run("update-ref", *reason, "--no-deref", "HEAD", target.head)


def update_refs(
    checkout: Checkout,
    old: Mapping[str, str | None],
    new: Mapping[str, str | None],
    action: str | None,
) -> None:
    """All or none, and only from `old`. With no `action` for the reflog, it is only tried."""
    null = checkout.null_oid
    if updates := [f"update {name} {oid or null} {old[name] or null}" for name, oid in new.items()]:
        reason = ("-m", f"teleport: {action}") if action else ()
        script = lines(["start", *updates, *(["commit"] if action else ["prepare", "abort"])])
        checkout.git.run("update-ref", *reason, "--no-deref", "--stdin", stdin=script)
