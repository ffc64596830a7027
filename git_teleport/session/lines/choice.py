"""Which session a name stands for, and which `resume` takes when it is given none."""

import contextlib
from collections.abc import Callable, Sequence
from typing import NamedTuple

from git_teleport.errors import Failure, NotFound, Refusal
from git_teleport.model.descent import DETACHED
from git_teleport.model.session import SESSION_ID, Session
from git_teleport.model.status import Status
from git_teleport.repo.checkout import Checkout
from git_teleport.session.lines.standing import LineState, Standing, standings
from git_teleport.session.lines.survey import survey
from git_teleport.session.lines.tips import Sighting, Tip
from git_teleport.stores.base import Store

# Given the lines that have news, newest first, chooses one.
ChooseLine = Callable[[Sequence[Standing]], Standing]


class Choice(NamedTuple):
    session: Session | None  # None if there is nothing to take
    standing: Standing | None = None  # of its line, or else of the current one
    others: Sequence[Standing] = ()  # the other lines that have news


def line_named(name: str) -> str:
    return name if name == DETACHED or name.startswith("refs/heads/") else f"refs/heads/{name}"


def session_named(store: Store, checkout: Checkout | None, name: str) -> Session:
    """By its id, by its branch if it is the newest tip there, or else by the start of its id."""
    found = by_whole_id(store, name)
    tips = [] if found else _tips_of(survey(store, checkout), name)
    return found or _work(store.session(tips[0].id if tips else name))


def by_whole_id(store: Store, name: str) -> Session | None:
    with contextlib.suppress(NotFound):
        if SESSION_ID.fullmatch(name):
            return _work(store.session(name))
    return None


def choose_for_new_directory(store: Store, checkout: Checkout | None, name: str | None) -> Choice:
    """The newest tip, even if it is this checkout's own."""
    if name:
        return Choice(session_named(store, checkout, name))
    sighting = survey(store, checkout)
    tips = [tip for tip in sighting.tips if not tip.ends_line]
    tips.sort(key=lambda tip: tip.id in sighting.closed and not tip.is_empty)
    if not tips:
        raise _nothing_sent(store, checkout)
    return Choice(store.session(tips[0].id))


def choose(store: Store, checkout: Checkout, name: str | None, ask: ChooseLine | None) -> Choice:
    if name and (session := by_whole_id(store, name)):
        return Choice(session)
    sighting = survey(store, checkout)
    if name and not any(tip.line == line_named(name) for tip in sighting.tips):
        return Choice(_work(store.session(name)))
    if not sighting.tips and not sighting.unreadable:
        raise _nothing_sent(store, checkout)
    found = standings(checkout, sighting)
    current, news = next((s for s in found if s.is_current), None), [s for s in found if s.has_news]
    if name:
        chosen: Standing | None = next(each for each in found if each.line == line_named(name))
    elif current and current.has_news:
        chosen = current
    else:
        free = [each for each in news if not each.work_tree]
        chosen = ask(free) if ask and len(free) > 1 else next(iter(free), current)
    others = [each for each in news if each is not chosen]
    if name and chosen and chosen.tip and chosen.state == LineState.CLOSED:
        raise Refusal(
            "line_closed",
            f"the work on '{name}' has been merged, or deleted",
            hint=None
            if chosen.tip.ends_line
            else f"take it with 'git teleport resume {chosen.tip.id}'",
        )
    is_wanted = name and chosen and (chosen.is_parked or not chosen.is_current)
    if chosen and chosen.tip and (chosen.has_news or is_wanted):
        return Choice(store.session(chosen.tip.id), chosen, others)
    if sighting.unreadable:
        raise Refusal(
            "store_incomplete",
            "there may be newer work, in sessions that cannot be read",
            hint="let the store finish syncing, or delete them with 'git teleport rm'",
            details=sorted(sighting.unreadable),
        )
    return Choice(None, chosen, others)


def _tips_of(sighting: Sighting, name: str) -> list[Tip]:
    return [tip for tip in sighting.tips if tip.line == line_named(name) and not tip.ends_line]


def _work(session: Session) -> Session:
    if session.status == Status.CLOSED:
        raise NotFound(f"'{session.id}' holds no work", hint="see 'git teleport list'")
    return session


def _nothing_sent(store: Store, checkout: Checkout | None) -> Failure:
    if others := store.other_keys():
        return Failure(
            "wrong_key",
            "no work was sent with your key; the store has sessions under these others",
            hint="run 'git teleport key export' where the work is, and 'key import --force' here",
            details=sorted(others),
        )
    return NotFound(
        f"'{store.location}' has no sent work" + (" for this repository" if checkout else ""),
        hint="run 'git teleport send' where the work is, with the same store on both sides",
    )
