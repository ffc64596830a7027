"""Which session a name stands for, and which `resume` takes when it is given none."""

import contextlib
import shlex
from collections.abc import Callable, Sequence
from typing import NamedTuple

from git_teleport.errors import Failure, NotFound, Refusal
from git_teleport.model.descent import DETACHED
from git_teleport.model.session import SESSION_ID, Session
from git_teleport.model.status import Status
from git_teleport.repo import engine
from git_teleport.repo.checkout import Checkout
from git_teleport.seed.positions import Positions
from git_teleport.session.lines.examination import Examination
from git_teleport.session.lines.shared import SharedSeeds
from git_teleport.session.lines.standing import LineState, Standing, standings
from git_teleport.session.lines.survey import survey
from git_teleport.session.lines.tips import Sighting, Tip
from git_teleport.stores.base import Store

# Given the lines that have news, newest first, chooses one.
ChooseLine = Callable[[Sequence[Standing]], Standing]


class Chosen(NamedTuple):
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


def choose_for_new_directory(store: Store, checkout: Checkout | None, name: str | None) -> Chosen:
    """The newest tip, even if it is this checkout's own."""
    if name:
        return Chosen(session_named(store, checkout, name))
    sighting = survey(store, checkout)
    tips = [tip for tip in sighting.tips if not (tip.ends_line or tip.is_stash)]
    tips.sort(key=lambda tip: tip.id in sighting.closed and not tip.is_empty)
    if not tips:
        raise _nothing_sent(store, checkout)
    return Chosen(store.session(tips[0].id))


def choose(
    store: Store,
    checkout: Checkout,
    name: str | None,
    ask: ChooseLine | None,
    begun: Examination | None = None,
) -> Chosen:
    if name and (session := by_whole_id(store, name)):
        return Chosen(session)
    with begun or Examination(checkout) as examination:
        if store.is_far and any(each.has_wip for each in Positions(checkout).all().values()):
            engine.load_meanwhile()  # to compare those edits
        sighting = survey(store, checkout)
        if name and not any(tip.line == line_named(name) for tip in sighting.tips):
            return Chosen(_by_start_of_id(store, checkout, name, sighting))
        if not sighting.tips and not sighting.unreadable:
            raise _nothing_sent(store, checkout)
        found = standings(examination, sighting)
    chosen = _open_line_named(found, name) if name else _line_to_resume(found, ask)
    others = [each for each in found if each.has_news and each is not chosen]
    is_elsewhere = chosen and not chosen.is_current and chosen.state != LineState.UNSENT
    is_asked_for = name and chosen and (chosen.is_parked or is_elsewhere)
    # Equal work arrives all the same, with what else it carries, and becomes the shared state.
    is_equal = chosen and chosen.tip and chosen.tip.point.is_within(chosen.equals)
    if chosen and chosen.tip and (chosen.has_news or is_asked_for or is_equal):
        return Chosen(store.session(chosen.tip.id), chosen, others)
    _refuse_if_incomplete(sighting)
    return Chosen(None, chosen, others)


def _line_to_resume(found: Sequence[Standing], ask: ChooseLine | None) -> Standing | None:
    """The current one if it has news, or if no other has."""
    current = next((each for each in found if each.is_current), None)
    free = [each for each in found if each.has_news and not each.work_tree]
    if not free or (current and current.has_news):
        return current
    return ask(free) if ask and len(free) > 1 else free[0]


def _open_line_named(found: Sequence[Standing], name: str) -> Standing:
    standing = next(each for each in found if each.line == line_named(name))
    if (tip := standing.tip) and standing.state == LineState.CLOSED:
        hint = None if tip.ends_line else f"take it with 'git teleport resume {tip.id}'"
        raise Refusal("line_closed", f"the work on '{name}' has been merged, or deleted", hint=hint)
    return standing


def _by_start_of_id(store: Store, checkout: Checkout, name: str, sighting: Sighting) -> Session:
    """If it is no id either, it may be a branch whose tip has vanished, or has yet to arrive."""
    try:
        return _work(store.session(name))
    except NotFound:
        position = Positions(checkout).get(line_named(name))
        if position and (copy := SharedSeeds(checkout).path(position.point.id)).exists():
            raise NotFound(
                f"the work on '{name}' is no longer in the store",
                hint=f"take the copy that is kept here: git seed restore {shlex.quote(str(copy))}",
            ) from None
        _refuse_if_incomplete(sighting)
        raise


def _refuse_if_incomplete(sighting: Sighting) -> None:
    if sighting.unreadable:
        raise Refusal(
            "store_incomplete",
            "there may be newer work, in sessions that cannot be read",
            hint="let the store finish syncing, or delete them with 'git teleport rm'",
            details=sorted(sighting.unreadable),
        )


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
            hint="run 'git teleport setup --invite' where the work is, and 'setup --join' here",
            details=sorted(others),
        )
    return NotFound(
        f"'{store.location}' has no sent work" + (" for this repository" if checkout else ""),
        hint="run 'git teleport send' where the work is, with the same store on both sides",
    )
