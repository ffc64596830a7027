"""The terms on which work arrives."""

import functools
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Literal, NamedTuple

from git_teleport.repo.checkout import Checkout
from git_teleport.seed.bundle import Bundle
from git_teleport.seed.restore import branches
from git_teleport.seed.restore.move import Move
from git_teleport.seed.restore.unpack import Unpacked, unpack

if TYPE_CHECKING:
    from git_teleport.seed.merge.states import SharedState

_Unpacker = Callable[[Checkout, Bundle], AbstractContextManager[Unpacked]]


class MergeTerms(NamedTuple):
    base: "SharedState | None"
    allow_conflicts: bool = False
    # For when nobody asked for a merge: only if the work here is all in a remote or in theirs.
    only_if_trivial: bool = False
    has_its_edits: bool = True  # the work tree has the line's; else only the branch takes part
    parked_on: str | None = None  # the commit that they were on, if a resume took them away

    def within(self, submodule: bytes) -> "MergeTerms":
        return self._replace(base=self.base and self.base.submodules.get(submodule), parked_on=None)


class Policy(NamedTuple):
    action: str = "restore"
    # The session that is arriving and then its ancestors. Work that left here as one of them
    # may be replaced.
    lineage: tuple[str, ...] = ()
    # "discard" is for a checkout of our own: it moves any branch and keeps no undo record.
    when_dirty: Literal["refuse", "stash", "discard"] = "refuse"
    time: str = ""  # of the session
    continued: str | None = None  # the mark that it is known to descend from, or is merged with
    stood_at: str | None = None  # the branch's commit in that, which a sync takes with no mark
    parked: str | None = None  # a mark of another line, whose edits are safe in a store
    unstored: tuple[str, ...] = ()  # marks of other lines, whose edits may be nowhere else
    is_diverged: bool = False  # it is to be refused, even if nothing would be lost
    merge: MergeTerms | None = None
    line: str | None = None  # that the work tree must still be on
    check: Callable[[Move], None] | None = None  # may refuse, once the checkout is locked
    deleted_tags: branches.TagMemory | None = None
    branch: str | None = None  # what the arriving branch is called in an existing checkout
    unpack_submodule: _Unpacker = functools.partial(unpack, vouched=True)


class Site(NamedTuple):
    """How the checkout came to be there."""

    fresh: bool = False  # it has no files and no index yet
    cloning: bool = False  # and no refs
    depth: int = 0  # of a submodule
    recorded: tuple[str, ...] = ()  # commits that the superproject names
