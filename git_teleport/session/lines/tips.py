"""The sessions that nothing descends from. Light, since `status --offline` reads them."""

import contextlib
import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from git_teleport import disk
from git_teleport.model.descent import DETACHED, STASHES, Descent, Point, Version, tips_of
from git_teleport.repo.checkout import Checkout

if TYPE_CHECKING:
    from git_teleport.model.session import Session

_FORMAT = 1


class Tip(NamedTuple):
    """All that is needed of a session to compare it. Its fields are flat, to be read quickly."""

    id: str
    replica: str
    version: Version
    line: str
    ends_line: bool  # it is no work, but says that what it descends from was deleted on purpose
    created_at: str
    host: str
    title: str
    holds: str  # for people
    head: str | None
    fingerprint: str
    has_wip: bool
    has_own_commits: bool
    is_empty: bool
    witnesses: dict[str, str]
    commits: list[str]  # some that `head` is, or descends from
    ancestors: list[str]
    keys: list[str]
    default_tip: str | None
    has_conversation: bool = False
    carried: dict[str, str] = {}  # noqa: RUF012 (never mutated) each file's version
    carried_names: dict[str, int] = {}  # noqa: RUF012 these two as in `Carried`
    is_linked: bool = False
    was_deleted: bool = False  # see Descent

    @classmethod
    def of(cls, session: "Session") -> "Tip":
        from git_teleport import shapes
        from git_teleport.model.carried import Carried
        from git_teleport.model.status import Status

        work, descent = session.work, descent_of(session)
        carried = session.section(Carried) or Carried({}, {})
        holds = str(work.counts) if any(work.counts) or not descent.has_wip else "submodule changes"
        return cls(
            *_point(session.id, descent),
            descent.line,
            session.status == Status.CLOSED,
            session.created_at,
            work.host,
            session.title,
            f"{work.counts}, a paused {work.operation}" if work.operation else holds,
            work.head if work.head and work.head.isalnum() else None,
            descent.fingerprint,
            descent.has_wip,
            bool(work.counts.commits),
            descent.is_empty,
            shapes.to_json(descent.witnesses),
            [*(each.oid for each in work.commits), *filter(None, [work.fork_point])],
            list(work.ancestors[:4]),
            list(session.repository_keys),
            descent.default_tip,
            bool(session.transcript),
            {path: file.versions[0] for path, file in carried.files.items() if file.versions},
            carried.names,
            carried.is_linked,
            descent.was_deleted,
        )

    @property
    def point(self) -> Point:
        return Point(*self[:3])

    @property
    def is_stash(self) -> bool:
        return self.line.startswith(STASHES)


def descent_of(session: "Session") -> Descent:
    """A session of format 1 is its own replica, and descends from the sessions that it names."""
    if descent := session.section(Descent):
        return descent
    work = session.work
    return Descent(
        f"refs/heads/{work.branch}" if work.branch else DETACHED,
        dict.fromkeys((session.id, *work.ancestors), 1),
        session.id,
        has_wip=any(work.counts[1:]) or bool(work.operation),
        default_tip=work.fork_point or work.head,
    )


def point_of(session: "Session") -> Point:
    return _point(session.id, descent_of(session))


def _point(session_id: str, descent: Descent) -> Point:
    return Point(session_id, descent.replica, {descent.replica: 1} | descent.version)


def is_in_a_line(session: "Session") -> bool:
    """What others share is taken by its id alone, and so is a job."""
    has_work = session.session_context.seed_bundle_file_id or session.section(Descent)
    return session.kind == "send" and not session.is_shared and bool(has_work)


def tips_among(sessions: Iterable[Tip], ancestry: dict[str, Version]) -> list[Tip]:
    """Newest first. `ancestry` has for each line all that its sessions descend from, and grows."""
    tips: list[Tip] = []
    for line, found in by_line(sessions).items():
        points = tips_of([each.point for each in found], ancestry.setdefault(line, {}))
        ids = {point.id for point in points}
        tips += (each for each in found if each.id in ids)
    return sorted(tips, key=lambda each: (each.created_at, each.id), reverse=True)


def by_line(tips: Iterable[Tip]) -> dict[str, list[Tip]]:
    found: dict[str, list[Tip]] = {}
    for tip in tips:
        found.setdefault(tip.line, []).append(tip)
    return found


class Sighting(NamedTuple):
    """What a repository last saw of its lines in a store."""

    store: str
    time: float
    tips: list[Tip]  # newest first
    closed: list[str]  # the ids of those that hold nothing that the default branch lacks
    unreadable: dict[str, str]  # sessions that may be newer, each with what is wrong
    judged: str = ""  # what `closed` was worked out from

    def by_line(self) -> dict[str, list[Tip]]:
        return by_line(self.tips)

    def save(self, checkout: Checkout) -> None:
        """Its time is the file's, so that a look which finds nothing new need not write."""
        path, document = _file_of(checkout), json.dumps([_FORMAT, *self._replace(time=0)]).encode()
        with contextlib.suppress(OSError):
            if not (path.exists() and path.read_bytes() == document):
                disk.write_file(path, document, durable=False)
            os.utime(path, (self.time, self.time))


def last_sighting(checkout: Checkout, store: str) -> Sighting | None:
    with contextlib.suppress(OSError, ValueError, TypeError):
        number, *fields = json.loads((path := _file_of(checkout)).read_bytes())
        if number == _FORMAT and (found := Sighting(*fields)).store == store:
            tips = [Tip(*each) for each in found.tips]
            return found._replace(tips=tips, time=path.stat().st_mtime)
    return None


def _file_of(checkout: Checkout) -> Path:
    return checkout.shared_state / "lines/sighting"
