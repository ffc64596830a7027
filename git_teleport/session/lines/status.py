"""`git teleport status`: a row for each line, and what to do next."""

import contextlib
from collections import Counter
from typing import NamedTuple

from git_teleport.errors import Failure
from git_teleport.progress import Warn
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.config import Config
from git_teleport.repo.refnames import short_name
from git_teleport.repo.work_trees import work_trees
from git_teleport.seed.positions import Positions
from git_teleport.session.carry.names import is_in_use
from git_teleport.session.lines.commands import command_for, program_at
from git_teleport.session.lines.examination import Examination
from git_teleport.session.lines.exclusions import is_excluded
from git_teleport.session.lines.standing import LineState, Standing, standings
from git_teleport.session.lines.stashes import stash_standings
from git_teleport.session.lines.tips import Sighting, last_sighting
from git_teleport.session.service.health import ServiceHealth, service_health
from git_teleport.session.surroundings import Companion, Surroundings
from git_teleport.stores.choose import (
    chosen_location,
    impatient,
    is_encrypted,
    location_of,
    open_store,
)

_MOST_OUTSIDE = 10  # a repository, where every one's lines are shown


class LineRow(NamedTuple):
    branch: str  # "HEAD" for work on no branch
    state: str
    id: str | None  # these five are the tip's
    host: str | None
    created_at: str | None
    title: str | None
    holds: str | None
    tips: int  # how many of them are news
    current: bool
    parked: bool
    work_tree: str | None


class StatusReceipt(NamedTuple):
    store: str
    lines: list[LineRow]
    unreadable: dict[str, str]  # sessions that may be newer than any tip
    seen_at: float | None  # when the store was last looked at
    next: str | None  # a command
    stashes: dict[str, int]  # how many are in each state
    service: ServiceHealth | None  # if any repository is watched


def status(
    examination: Examination | None,
    named: str | None,
    warn: Warn,
    also: Companion,
    *,
    every: bool,
    offline: bool,
) -> StatusReceipt:
    """Of the checkout that is being examined, if any. `every` adds the lines that are closed."""
    checkout = examination.checkout if examination else None
    config = checkout.config if checkout else Config.read()
    with checkout.reading() if checkout else contextlib.nullcontext():
        if offline:
            location = location_of(chosen_location(named, config))
            seen = last_sighting(checkout, location) if checkout else None
            return _receipt(examination, location, seen, every)
        seen = _look(named, checkout, config, warn, also)
        return _receipt(examination, seen.store, seen, every)


def _look(
    named: str | None, checkout: Checkout | None, config: Config, warn: Warn, also: Companion
) -> Sighting:
    from git_teleport.session.find import naming_unreadable
    from git_teleport.session.lines.survey import survey

    store = open_store(named, impatient(config))
    try:
        with also(Surroundings(checkout, config, store)), naming_unreadable(store, warn):
            return survey(store, checkout)
    except Failure as failure:
        if checkout and last_sighting(checkout, store.location):
            offer = "'git teleport status --offline' goes by what was last seen"
            failure.hint = f"{failure.hint}; or {offer}" if failure.hint else offer
        raise


def _receipt(
    examination: Examination | None, store: str, sighting: Sighting | None, every: bool
) -> StatusReceipt:
    seen = sighting or Sighting(store, 0, [], [], {})
    checkout = examination.checkout if examination else None
    if examination and checkout:
        found = standings(examination, seen, work_trees(checkout))
        for each in (each for each in found if each.is_current and each.equals):
            Positions(checkout).include(each.line, each.equals)
        found = [_with_carried(each, checkout, seen) if each.is_current else each for each in found]
    else:
        tips = [tip for tip in seen.tips if not (tip.ends_line or tip.is_stash)]
        tips = tips[: None if every else _MOST_OUTSIDE]
        found = [Standing(tip.line, LineState.BEHIND, tip, [tip]) for tip in tips]
    shown = [
        each
        for each in found
        if every or each.is_current or each.state != LineState.CLOSED
        if (each.tip and not each.tip.ends_line) or each.state != LineState.SYNCED
    ]
    unreadable, time = (sighting.unreadable, sighting.time) if sighting else ({}, None)
    states = (each.state.value for each in stash_standings(checkout, seen)[1]) if checkout else ()
    stashes = dict(Counter(state for state in states if state != LineState.CLOSED))
    travelling = [
        each for each in found if not (checkout and is_excluded(checkout.config, each.line))
    ]
    command = _next_command(travelling, stashes)
    rows, service = list(map(_row, shown)), service_health(checkout)
    return StatusReceipt(store, rows, unreadable, time, command, stashes, service)


def _with_carried(standing: Standing, checkout: Checkout, seen: Sighting) -> Standing:
    """Carried files are part of no line, so they show on the one that is checked out."""
    is_relevant = is_in_use(checkout) or any(tip.carried_names for tip in seen.tips)
    if standing.has_news or not (is_relevant and is_encrypted(seen.store, checkout.config)):
        return standing
    from git_teleport.session.carry.departure import Luggage
    from git_teleport.session.carry.inventory import news_among

    if (luggage := Luggage(checkout)).has_conflicts:
        return standing._replace(state=LineState.DIVERGED)
    if news_among(checkout, seen.tips, standing.line):
        return standing._replace(state=LineState.BEHIND)
    return standing._replace(state=LineState.UNSENT) if luggage.is_unsent else standing


def _row(standing: Standing) -> LineRow:
    tip = standing.tip if standing.tip and not standing.tip.ends_line else None
    return LineRow(
        short_name(standing.line),
        standing.state.value,
        tip.id if tip else None,
        tip.host if tip else None,
        tip.created_at if tip else None,
        tip.title if tip else None,
        tip.holds if tip else None,
        len(standing.news),
        standing.is_current,
        standing.is_parked,
        standing.work_tree,
    )


def _next_command(found: list[Standing], stashes: dict[str, int]) -> str | None:
    """A sync, unless a narrower command does all that is due."""
    due = [each for each in found if each.has_news or each.state == LineState.UNSENT]
    if len(due) > 1 or stashes.keys() - {LineState.SYNCED}:
        return "git teleport sync"
    for each in due:
        if each.has_news:
            return command_for(each)
        is_checked_out = each.is_current or each.work_tree
        return f"{program_at(each)} send" if is_checked_out else "git teleport sync"
    return None
