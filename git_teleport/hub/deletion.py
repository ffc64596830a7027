"""Deleting a session as `git teleport rm` does, after saying what that could lose."""

from typing import Any, Literal

from sqlalchemy import Connection, Row

from git_teleport.errors import Failure
from git_teleport.hub import catalog, lines, sessions
from git_teleport.hub.accounts import Caller
from git_teleport.hub.state import Hub, digest
from git_teleport.model.sections import Sealed, name_of
from git_teleport.model.session import Session
from git_teleport.model.status import UNFINISHED
from git_teleport.model.work import Work
from git_teleport.session.lines.tips import Tip
from git_teleport.session.retention import ending_of

Risk = Literal["only_tip", "tip", "result", "unreadable", "none"]


def risk_of(db: Connection, row: Row[Any]) -> Risk:
    """Why the hub's copy may be the only one."""
    if row.status in UNFINISHED:
        hint = f"cancel it first; or run 'git teleport rm --force {row.id}'"
        raise Failure("bad_status", f"job {row.id} is {row.status}", hint=hint)
    session = catalog.readable(row)
    if not session or name_of(Sealed) in session.metadata:
        return "unreadable"
    if (result := session.result) and (result.has_changes or result.may_be_completed):
        return "result"
    if (rivals := lines.rivals_of(db, row)) is None:
        return "none"
    others = filter(None, map(catalog.readable, catalog.by_pks(db, rivals)))
    has_diverged = any(_is_one_project(session, each) for each in others)
    return "tip" if has_diverged else "only_tip"


def remove(hub: Hub, caller: Caller, row: Row[Any], risk: Risk, request: str) -> None:
    """A tip's line is closed, or a machine that has the work would send it again."""
    sessions.remove(hub, caller, row.id, request)
    if risk in ("only_tip", "tip"):
        ending = ending_of([Tip.of(catalog.record_of(row))]).with_sections(Work())
        try:
            sessions.create_like(hub, caller, ending, (), {}, digest(f"{request} ending"))
        except Failure as failure:
            if failure.code != "quota_exceeded":  # which is a reason to delete
                raise


def _is_one_project(first: Session, second: Session) -> bool:
    """Projects made from one template share a first commit, and nothing else."""
    shared = set(first.repository_keys).intersection(second.repository_keys)
    return any(not key.startswith("root:") for key in shared)
