"""The "work" section of a session: what was sent, from where, and what came before it."""

from typing import NamedTuple

from git_teleport.model.counts import Counts


class CommitSummary(NamedTuple):
    oid: str
    subject: str


class StayedBehind(NamedTuple):
    path: str
    reason: str


class Withheld(NamedTuple):
    """A file that a job was given on request, but that no commit may hold."""

    path: bytes
    committed_mode: int = 0  # of the version that HEAD has, if any
    committed_oid: str = ""


class Work(NamedTuple):
    """Text here is for people, and already printable. The seed is the exact record."""

    branch: str | None = None  # without refs/heads/
    head: str | None = None
    repository_name: str = ""
    host: str = ""
    checkout_id: str = ""
    automatic: bool = False  # sent by `watch` or a hook
    scope: str = "head"
    size: int = 0
    counts: Counts = Counts()
    commits: tuple[CommitSummary, ...] = ()  # the newest few of those counted
    operation: str | None = None  # a paused "merge", "rebase", ...
    left_behind: tuple[StayedBehind, ...] = ()
    ancestors: tuple[str, ...] = ()  # the sessions that this one continues, nearest first
    base_tips: tuple[str, ...] = ()  # the commit that each of `base_file_ids` ends at
    base_is_cut: bool = False  # the bases lack some of the history behind their tips
    anchors: tuple[str, ...] = ()  # commits by which a shallow clone can recognise the repository
    fork_point: str | None = None  # where the counted commits start
    tree: str | None = None  # that a job must start from: the files, less what is withheld
    preview_file_id: str | None = None  # for a hub's page, unless an event holds the preview
    withheld: tuple[Withheld, ...] | None = None  # from a job on it; None if that is not known
