"""What git says of a checkout's lines. Light to import, so that git can start early."""

import contextlib
import functools
from typing import NamedTuple, Self

from git_teleport.repo.checkout import Checkout
from git_teleport.repo.refnames import JOB_BRANCHES, is_job_branch
from git_teleport.seed.capture.untracked import start_status
from git_teleport.session.lines.held import Held, held_in

_FIELDS = "--format=%(refname)%00%(objectname)%00%(worktreepath)%00"
_LOCAL = ("--ignore-missing", "--max-count=100000", "HEAD", "--branches")
# A job's branch has the commits that the job began on, but nobody has pushed those as their work.
_NOT_PUSHED = ("--not", f"--exclude=*/{JOB_BRANCHES}*", "--remotes")
_PUSHED_BY_JOBS = f"refs/remotes/*/{JOB_BRANCHES}**"


class LocalBranch(NamedTuple):
    head: str
    work_tree: str


class Examination:
    """Git starts at once, and works while the store is surveyed. Nothing is written on its word."""

    def __init__(self, checkout: Checkout, held: Held | None = None) -> None:
        """`held` is given if the work tree has just been looked at."""
        self.checkout, git = checkout, checkout.git
        self._held = held or (Held("", None) if checkout.is_bare else None)
        with contextlib.ExitStack() as stack:
            self._status = None if self._held else start_status(checkout)
            if self._status:
                stack.callback(self._status.stop)
            listing = git.start("for-each-ref", _FIELDS, "refs/heads/", _PUSHED_BY_JOBS)
            self._listing = stack.enter_context(listing)
            self._walk = stack.enter_context(git.start("rev-list", *_LOCAL, *_NOT_PUSHED, "--"))
            self._stack = stack.pop_all()

    @functools.cached_property
    def held(self) -> Held:
        return self._held or held_in(self.checkout, self._status)

    @functools.cached_property
    def branches(self) -> dict[str, LocalBranch]:
        return {name: ref for name, ref in self._refs.items() if name.startswith("refs/heads/")}

    @functools.cached_property
    def unpushed(self) -> set[str]:
        """A job's pushed result is among them only once the user has put a branch on it."""
        results = {ref.head for name, ref in self._refs.items() if name not in self.branches}
        taken = {ref.head for name, ref in self.branches.items() if not is_job_branch(name)}
        return set(self._walk.output().decode().split()) - (results - taken)

    @functools.cached_property
    def _refs(self) -> dict[str, LocalBranch]:
        words = self._listing.output().decode(errors="surrogateescape").split("\0")
        names = (name.lstrip("\n") for name in words[:-1:3])
        return dict(zip(names, map(LocalBranch, words[1::3], words[2::3]), strict=True))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()


def examining(checkout: Checkout | None) -> contextlib.AbstractContextManager[Examination | None]:
    return Examination(checkout) if checkout else contextlib.nullcontext()
