"""The order of a sync: take and merge, send, and only then move what no work tree is on."""

import contextlib
import os
import shlex
import time
from collections.abc import Sequence

from git_teleport.errors import Failure, Refusal
from git_teleport.model.descent import DETACHED
from git_teleport.progress import Progress, Warn
from git_teleport.repo import engine, identity, remotes
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.refnames import is_valid_branch, short_name
from git_teleport.repo.work_trees import work_trees
from git_teleport.seed.restore import branches
from git_teleport.seed.restore.undo import refuse_if_interrupted
from git_teleport.seed.restore.undo_groups import UndoGroups, sole_group
from git_teleport.session import retention
from git_teleport.session.find import naming_unreadable
from git_teleport.session.lines import departure
from git_teleport.session.lines.commands import command_for
from git_teleport.session.lines.examination import Examination
from git_teleport.session.lines.exclusions import is_excluded
from git_teleport.session.lines.standing import standings
from git_teleport.session.lines.survey import survey
from git_teleport.session.snapshot import CaptureOptions
from git_teleport.session.sync import stacks
from git_teleport.session.sync.branches import ShelvedBranch
from git_teleport.session.sync.checked_out import CheckedOutLine
from git_teleport.session.sync.exchange import Exchange
from git_teleport.session.sync.report import SyncReceipt
from git_teleport.session.sync.stacks import SyncingLine
from git_teleport.session.sync.stashes import StashList
from git_teleport.stores.base import Store
from git_teleport.stores.choose import is_on_this_machine_only

_THINNING_INTERVAL = 86400
_MOST_TAKEN_AT_ONCE = 50


def sync(
    checkout: Checkout,
    store: Store,
    options: CaptureOptions,
    progress: Progress,
    warn: Warn,
    *,
    dry_run: bool,
) -> SyncReceipt:
    with sole_group(checkout), store.one_look():
        UndoGroups(checkout).recover()
        with Examination(checkout) as examination:
            if store.is_far:
                engine.load_meanwhile()
            with naming_unreadable(store, warn):
                seen = survey(store, checkout)
            exchange = Exchange(checkout, store, seen, options, progress, dry_run=dry_run)
            with exchange.under_way():
                _exchange_all(exchange, examination)
        if published := exchange.outbox.published:
            departure.note_seen(published, checkout, store)
            _thin_out_daily(exchange)
    return SyncReceipt(
        str(checkout.top),
        store.location,
        [each.finished() for each in exchange.reports if each.has_something_to_say],
        seen.unreadable,
        exchange.group.is_recorded or exchange.has_delivered,
        is_on_this_machine_only(store),
    )


def _exchange_all(exchange: Exchange, examination: Examination) -> None:
    checkout = exchange.checkout
    trees = work_trees(checkout)
    checked_out, shelved = _lines_of(exchange, examination, trees)
    lines: list[SyncingLine] = [*checked_out, *shelved]
    stashes = StashList(exchange)
    exchange.store.expect([tip.id for each in (*lines, stashes) for tip in each.wanted])
    _take_news(exchange, shelved)
    _refuse_what_cannot_move(exchange, trees, shelved)
    stacks.rehearse(checkout, checked_out)
    for line in checked_out:
        stacks.hold(checkout, lines)
        line.take_news()
        line.take_carried()
    stacks.hold(checkout, lines)
    stacks.rejoin(exchange, lines)
    _find_roots(exchange, lines)
    for each in lines:
        each.send()
    stashes.sync()
    exchange.outbox.flush()
    for line in checked_out:
        line.send_carried_again()
    exchange.outbox.flush()
    if any(each.is_moving for each in shelved):  # one may have been checked out while we waited
        _refuse_what_cannot_move(exchange, work_trees(checkout), shelved)
    stacks.hold(checkout, lines)
    for branch in shelved:
        branch.settle()
    if not exchange.dry_run:
        exchange.group.change(exchange.before, exchange.after)
    for each in lines:
        _add_next_step(each)


def _lines_of(
    exchange: Exchange, examination: Examination, trees: Sequence[Checkout]
) -> tuple[list[CheckedOutLine], list[ShelvedBranch]]:
    checkout, by_top = exchange.checkout, {str(tree.top): tree for tree in trees}
    checked_out, shelved = [], []
    for standing in standings(examination, exchange.seen, trees, keeps_heads_apart=True):
        if is_excluded(checkout.config, standing.line):
            continue
        if standing.is_current or standing.work_tree:
            tree = by_top[standing.work_tree] if standing.work_tree else checkout
            if standing.is_unsent:
                refuse_if_interrupted(tree)
            checked_out.append(CheckedOutLine(exchange, tree, standing))
        elif is_valid_branch(standing.line):
            shelved.append(ShelvedBranch(exchange, standing))
    return checked_out, shelved


def _take_news(exchange: Exchange, shelved: Sequence[ShelvedBranch]) -> None:
    behind = [each for each in shelved if each.has_news]
    for start in range(0, len(behind), _MOST_TAKEN_AT_ONCE):
        some = behind[start : start + _MOST_TAKEN_AT_ONCE]
        with exchange.intake.receiving([tip for each in some for tip in each.wanted]):
            for branch in some:
                branch.take_news()


def _find_roots(exchange: Exchange, lines: Sequence[SyncingLine]) -> None:
    """Each session names its first commits. One walk finds those of all, and is remembered."""
    heads = [each.new_head for each in lines if each.standing.is_unsent]
    if len(heads) > 1:
        default = remotes.default_branch(exchange.checkout, None, exchange.refs)
        with contextlib.suppress(Failure):  # the line that it is about will say so
            identity.root_commits(exchange.checkout, *heads, default.oid if default else None)


def _refuse_what_cannot_move(
    exchange: Exchange, trees: Sequence[Checkout], shelved: Sequence[ShelvedBranch]
) -> None:
    if not (moving := [each for each in shelved if each.is_moving]):
        return
    in_use = branches.branches_in_use(exchange.checkout, trees)
    names = {name for name in exchange.refs if name.startswith("refs/heads/")}
    names -= {each.standing.line for each in moving if each.is_ending} - in_use.keys()
    for each in moving:
        name = each.standing.line
        refusal = branches.refusal_of_name(name, () if each.is_ending else names, in_use)
        if refusal := refusal or _refusal_of_lock(exchange.checkout, name):
            each.report.fail(refusal)
            each.hold_back()
        elif not each.is_ending:
            names.add(name)


def _refusal_of_lock(checkout: Checkout, branch: str) -> Refusal | None:
    """The branches move in one transaction, which one lock would fail."""
    if not os.path.exists(lock := checkout.common_dir / f"{branch}.lock"):
        return None
    hint = f"wait for it; if it crashed, delete '{lock}'"
    return Refusal("locked", "another git command seems to be changing it", hint=hint)


def _add_next_step(line: SyncingLine) -> None:
    """A resume's hints are about its own options, so the whole command is given in their place."""
    report, standing = line.report, line.standing
    options = {
        "conflict": "--merge --allow-conflicts",
        "diverged": "--merge",
        "dirty": "--merge",
        "operation_in_progress": "--worktree",
    }
    if report.error and report.error.code in options:
        command = command_for(standing, options[report.error.code])
        if standing.line == DETACHED and standing.tip:
            command += f" {standing.tip.id}"
        is_paused = report.error.code == "operation_in_progress"
        hint = "finish or abort it, and sync again" if is_paused else None
        report.error, report.next = report.error._replace(hint=hint), command
    elif report.is_parked:
        report.next = f"git teleport resume {shlex.quote(short_name(standing.line))}"


def _thin_out_daily(exchange: Exchange) -> None:
    """It reads every record, and costs a git remote more round trips."""
    stamp = exchange.checkout.shared_state / "lines/thinned"
    with contextlib.suppress(Failure, OSError):
        is_due = stamp.exists() and abs(time.time() - stamp.stat().st_mtime) > _THINNING_INTERVAL
        if is_due or not stamp.exists():
            stamp.touch()
        if is_due:
            retention.thin_out(exchange.store, exchange.checkout)
