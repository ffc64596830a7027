"""Which sessions may be deleted. The tip of an open line never is, unless it is named."""

import contextlib
import os
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from git_teleport.errors import Failure, Refusal
from git_teleport.model.descent import Descent, joined
from git_teleport.model.sections import metadata_of
from git_teleport.model.session import SESSION_ID, Session, new_session_id, timestamp
from git_teleport.model.status import UNFINISHED, Status
from git_teleport.model.work import Work
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.config import Config
from git_teleport.repo.git import Git
from git_teleport.session.find import keys_to_search, repository_keys
from git_teleport.session.lines.choice import line_named
from git_teleport.session.lines.closure import still_closed
from git_teleport.session.lines.shared import SharedSeeds, is_frontier
from git_teleport.session.lines.survey import survey
from git_teleport.session.lines.tips import (
    Tip,
    by_line,
    descent_of,
    is_in_a_line,
    point_of,
    tips_among,
)
from git_teleport.stores.base import Store
from git_teleport.text import printable

RECENT = 5
_HOURLY_FOR, _DAILY_FOR = timedelta(days=1), timedelta(days=30)
_ENDINGS_LAST = timedelta(days=90)


class Prunable(NamedTuple):
    sessions: list[Session]
    ended: list[Tip]  # the tips among them
    open_tips: list[Session]  # old enough to expire, were they not


def configured_age(config: Config, *, everywhere: bool) -> float | None:
    """One repository's `teleport.expire` says nothing about another's sessions."""
    if everywhere:
        config = Config.read(Git(Path("/")))
    return config.duration("teleport.expire", 0) if config.get("teleport.expire") else None


def prunable(
    store: Store, checkout: Checkout | None, older_than: float | None, *, everywhere: bool
) -> Prunable:
    """The user's own: those of the checkout's repository, or else of any."""
    keys = repository_keys(checkout, checkout.resolve("HEAD")) if checkout else None
    closed = still_closed(survey(store, checkout), checkout, store) if checkout else []
    sessions = [s for s in store.sessions(None if everywhere else keys) if not s.is_shared]
    in_lines = list(filter(is_in_a_line, sessions))
    tips = tips_among(map(Tip.of, in_lines), {})
    # One that was empty when it was sent may be a reset, and what it replaced an only copy.
    ended = [tip for tip in tips if tip.id in closed and not tip.is_empty]
    remaining = [tip for tip in tips if tip not in ended]
    gone = {each.id for each in superseded_by(ended, remaining, in_lines)}
    gone.update(each.id for each in thinned(in_lines, remaining, RECENT))
    gone.update(each.id for each in (*_long_deleted(tips, in_lines), *_spent_endings(in_lines)))
    ours = (each for each in sessions if everywhere or not keys or _is_of(each, keys))
    expired = [] if older_than is None else [s for s in ours if _has_expired(s, older_than)]
    open_tips = {tip.id: tip for tip in tips if not (tip.ends_line or tip.id in closed)}
    needed = {*open_tips, *(each.id for each in _bases_of_forks(open_tips.values(), in_lines))}
    gone.update(each.id for each in expired if each.id not in needed)
    return Prunable(
        [each for each in sessions if each.id in gone],
        [tip for tip in tips if tip.id in gone],
        [each for each in expired if each.id in open_tips],
    )


def thin_out(store: Store, checkout: Checkout) -> None:
    """Delete the automatic sessions of this repository that `gc` would."""
    sessions = list(filter(is_in_a_line, store.sessions(keys_to_search(checkout))))
    tips = tips_among(map(Tip.of, sessions), {})
    gone = [each.id for each in thinned(sessions, [t for t in tips if not t.ends_line], RECENT)]
    store.delete_sessions(gone)


def _long_deleted(tips: Sequence[Tip], sessions: Sequence[Session]) -> Iterator[Session]:
    """The work of branches and stashes whose deletion is as old as an undo of it can be."""
    cutoff = timestamp(datetime.now(UTC) - _DAILY_FOR)
    endings = [tip for tip in tips if tip.was_deleted and tip.created_at < cutoff]
    return (s for s in superseded_by(endings, tips, sessions) if s.status != Status.CLOSED)


def _has_expired(session: Session, older_than: float) -> bool:
    is_old = (datetime.now(UTC) - session.created).total_seconds() >= older_than
    return is_old and session.status not in (*UNFINISHED, Status.CLOSED)


def _spent_endings(sessions: Sequence[Session]) -> Iterator[Session]:
    """Old ones under which nothing is left that would become a tip again."""
    for ending in (each for each in sessions if each.status == Status.CLOSED):
        under = (s for s in sessions if point_of(s).is_within(point_of(ending).version))
        if datetime.now(UTC) - ending.created > _ENDINGS_LAST and all(s is ending for s in under):
            yield ending


def _bases_of_forks(tips: Iterable[Tip], sessions: Iterable[Session]) -> Iterator[Session]:
    """Where two tips of a line parted. A machine that had neither needs that to merge them."""
    tips_by_line = by_line(tips)
    for session in sessions:
        point, rivals = point_of(session), tips_by_line.get(descent_of(session).line, ())
        above = [tip for tip in rivals if point.is_within(tip.version)]
        if len(above) > 1 and any(is_frontier(point, tip.version) for tip in above):
            yield session


def superseded_by(
    tips: Sequence[Tip], others: Sequence[Tip], sessions: Iterable[Session]
) -> Iterator[Session]:
    """Those tips and all that they descend from, but for what the `others` do too."""

    def is_under(session: Session, above: Sequence[Tip]) -> bool:
        line, point = descent_of(session).line, point_of(session)
        return any(tip.line == line and point.is_within(tip.version) for tip in above)

    working = [tip for tip in others if not tip.ends_line]
    return (s for s in sessions if tips and is_under(s, tips) and not is_under(s, working))


def thinned(
    sessions: Iterable[Session], tips: Sequence[Tip], recent: int, *, keeps_history: bool = True
) -> Iterator[Session]:
    """Of automatic sessions, newest first: all but each line's recent, hourly and daily ones."""
    now, counts, periods = datetime.now(UTC), Counter[object](), set[object]()
    tips_by_line = by_line(tips)
    for session in (each for each in sessions if each.work.automatic):
        line, point, age = descent_of(session).line, point_of(session), now - session.created
        series = (session.work.repository_name, line)  # with --all, many have a branch "main"
        counts[series] += 1
        hour, day = (series, session.created_at[:13]), (series, session.created_at[:10])
        is_latest_of_period = (hour if age < _HOURLY_FOR else day) not in periods
        is_history = keeps_history and age < _DAILY_FOR and is_latest_of_period
        periods.update((hour, day))
        above = tips_by_line.get(line, ())
        is_superseded = any(point.is_within(tip.version) and tip.id != point.id for tip in above)
        # The last that a tip knows of another replica is where a merge would start from.
        is_base = any(is_frontier(point, tip.version) for tip in above if not tip.ends_line)
        if counts[series] > recent and is_superseded and not (is_history or is_base):
            yield session


def named(store: Store, checkout: Checkout | None, name: str, *, force: bool) -> list[str]:
    """The ids that `rm` deletes for a name. A damaged record can be deleted by its whole id."""
    try:
        session = store.session(name) if SESSION_ID.fullmatch(name) else None
    except Failure as error:
        if error.code == "bad_record":
            return [name]
        if error.code != "not_found":
            raise
        session = None
    if not session and checkout:
        tips = [tip for tip in survey(store, checkout).tips if tip.line == line_named(name)]
        if any(not tip.ends_line for tip in tips):
            keys = [key for tip in tips for key in tip.keys]
            in_lines = filter(is_in_a_line, store.sessions(list(dict.fromkeys(keys))))
            return [s.id for s in superseded_by(tips, (), in_lines) if s.status != Status.CLOSED]
    session = session or store.session(name)
    if session.status in UNFINISHED and not force:
        raise Refusal(
            "job_running",
            f"job {session.id} is {session.status}",
            hint=f"stop it with 'git teleport cancel {session.id}'; or add --force",
        )
    return [session.id]


def delete(store: Store, ids: Collection[str], tips: Sequence[Tip]) -> None:
    """The lines of the `tips` among them are ended, or a machine would send the work again."""
    store.delete_sessions(ids)
    for ended in by_line(tip for tip in tips if tip.id in ids and not tip.ends_line).values():
        ending = ending_of(ended)
        # The store may be full, which is a reason to delete.
        with contextlib.suppress(Failure, OSError), store.draft(ending.id) as draft:
            draft.publish(ending)


def forget_copies(checkout: Checkout, ids: Collection[str], *, keeps_bases: bool) -> None:
    """The store cannot know what unsent work here is based on, so its pruning must spare that."""
    seeds = SharedSeeds(checkout)
    for name in {*ids} - (seeds.bases() if ids and keeps_bases else set()):
        seeds.forget(name)


def ending_of(tips: Sequence[Tip], *, deleted_at: str | None = None) -> Session:
    """`deleted_at` is the last commit of a branch or a stash that the user has deleted."""
    line, replica = tips[0].line, os.urandom(6).hex()
    version = joined(*(tip.version for tip in tips), {replica: 1})
    after = max(datetime.fromisoformat(tip.created_at) for tip in tips) + timedelta(microseconds=1)
    work = Work(head=deleted_at, host=printable(os.uname().nodename))
    descent = Descent(line, version, replica, default_tip=tips[0].default_tip)
    return Session(
        new_session_id(),
        "Closed",
        timestamp(max(after, datetime.now(UTC))),
        status=Status.CLOSED,
        repository_keys=tuple(dict.fromkeys(key for tip in tips for key in tip.keys)),
        metadata=metadata_of(work, descent._replace(was_deleted=bool(deleted_at))),
    )


def _is_of(session: Session, keys: Collection[str]) -> bool:
    """Projects made from one template share a first commit, and nothing else."""
    return any(key in keys and not key.startswith("root:") for key in session.repository_keys)
