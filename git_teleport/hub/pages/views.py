"""Records as the templates want them. Any of them may be malformed or opaque."""

import contextlib
from typing import Any, NamedTuple

from sqlalchemy import Row

from git_teleport.errors import Failure
from git_teleport.hub import catalog
from git_teleport.model.result import Result
from git_teleport.model.search import repository_of
from git_teleport.model.sections import FileRequest, Sealed, name_of
from git_teleport.model.session import Session
from git_teleport.model.status import UNFINISHED
from git_teleport.model.work import Work
from git_teleport.text import printable


class ShownSession(NamedTuple):
    session: Session
    owner: str
    work: Work
    result: Result | None

    @property
    def repository(self) -> str:
        return repository_of(self.session, self.work)

    @property
    def is_for_agent(self) -> bool:
        """An encrypted job shows no command either, and nor does a notice or a `cp`'s request."""
        job = self.session
        is_other = job.is_notice or {name_of(Sealed), name_of(FileRequest)} & {*job.metadata}
        return job.kind == "job" and not (job.session_context.command or is_other)

    @property
    def is_unfinished(self) -> bool:
        return self.session.status in UNFINISHED


def summary(row: Row[Any]) -> ShownSession:
    session, work, result = catalog.record_of(row), Work(), None
    with contextlib.suppress(Failure):
        work, result = session.work, session.result
    return ShownSession(session, row.owner, work, result)


def shown(value: object) -> object:
    """Every value in a template passes through this, before it is escaped as HTML."""
    if isinstance(value, str) and not hasattr(value, "__html__"):
        return printable(value, keep="\n\t")
    return "" if value is None else value
