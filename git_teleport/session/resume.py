"""Continuing a session's work, and its conversation."""

import contextlib
import functools
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from git_teleport import caller
from git_teleport.errors import Failure, Refusal
from git_teleport.model.session import Session
from git_teleport.progress import Progress, Warn, silent, unheard
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.config import Config
from git_teleport.repo.git import Git
from git_teleport.seed.manifest import is_safe_path
from git_teleport.seed.marks import CONVERSATION_ARRIVED
from git_teleport.seed.positions import Positions, line_of
from git_teleport.seed.restore.move import Move
from git_teleport.session import receipts
from git_teleport.session.destination import Ask, Way, arrive
from git_teleport.session.find import naming_unreadable
from git_teleport.session.lines.arrival import LineArrival, SessionArrival
from git_teleport.session.lines.choice import ChooseLine, Chosen, choose, choose_for_new_directory
from git_teleport.session.lines.commands import command_for
from git_teleport.session.lines.examination import Examination
from git_teleport.session.lines.standing import LineState, Standing, standings
from git_teleport.session.lines.tips import Tip, descent_of, is_in_a_line, last_sighting
from git_teleport.session.receipts import ConversationReceipt, ResumeReceipt
from git_teleport.session.surroundings import Surroundings
from git_teleport.session.way_back import remember_store
from git_teleport.stores.base import Store

if TYPE_CHECKING:
    from git_teleport.agents.arrival import Arrival


class ResumeOptions(NamedTuple):
    into: Path | None = None
    way: Way | None = None
    allow_conflicts: bool = False
    require_transcript: bool = False
    dry_run: bool = False
    ask: Ask | None = None
    choose_line: ChooseLine | None = None
    follow: Callable[[Move], None] | None = None  # nobody asked; this may still refuse it
    line: str | None = None  # that the work tree is on, if it is not to be switched
    examination: Examination | None = None  # of the checkout, if that has begun


def resume(
    here: Surroundings,
    name: str | None,
    options: ResumeOptions,
    progress: Progress = silent,
    warn: Warn = unheard,
) -> ResumeReceipt:
    """The work and its conversation. Both are checked before either is written."""
    replaced = Checkout.rooted_at(options.into) if options.into else here.checkout
    with replaced.reading() if replaced else contextlib.nullcontext():
        return _resume(here, replaced, name, options, progress, warn)


def _resume(
    here: Surroundings,
    replaced: Checkout | None,
    name: str | None,
    options: ResumeOptions,
    progress: Progress,
    warn: Warn,
) -> ResumeReceipt:
    checkout, config, store = here
    with naming_unreadable(store, warn):
        session, standing, others = _choice(here, replaced, name, options)
    if replaced and standing and standing.equals and standing.is_current and not options.dry_run:
        Positions(replaced).include(standing.line, standing.equals)
    if not session:
        assert replaced
        receipt = receipts.of_no_news(replaced, standing, list(map(command_for, others)))
        return _with_carried(receipt, replaced, store, None, options)
    replaced = None if options.way == "worktree" else replaced
    arrival = _arrival_of(session)(store, session, replaced, progress)
    talk = None
    if not options.dry_run and (transcript := session.transcript):
        talk = store.fetch_file(transcript.file_id, progress)

    def remember(directory: Path) -> list[str]:
        # A colleague's store is not where the user's own work should go.
        return [] if session.is_handover else remember_store(here, directory)

    receipt = take(arrival, standing, talk, checkout, config, options, remember)
    if replaced and not options.dry_run and any(each.is_current for each in others):
        others = _news_elsewhere(replaced, store)  # the work tree has left that line
    receipt.news = list(map(command_for, others))
    if standing and len(standing.news) > 1:  # its line has another tip
        rival = standing._replace(is_current=True, state=LineState.DIVERGED)
        receipt.news.insert(0, command_for(rival))
    return _with_carried(receipt, replaced, store, session, options)


def _arrival_of(session: Session) -> type[LineArrival]:
    if not session.is_handover:
        return LineArrival
    from git_teleport.session.handover.reception import HandoverArrival

    return HandoverArrival


def take(
    arrival: SessionArrival,
    standing: Standing | None,
    packed_conversation: Iterable[bytes] | None,
    checkout: Checkout | None,
    config: Config,
    options: ResumeOptions,
    remember_source: Callable[[Path], list[str]],
) -> ResumeReceipt:
    """A session that has been chosen, whether or not it comes from a store."""
    session, replaced = arrival.session, arrival.replaced
    is_new = not (checkout or options.way == "worktree")
    directory = options.into or (directory_for(session) if is_new else None)
    start = functools.partial(
        arrival.restore,
        is_diverged=bool(replaced and standing and standing.state == LineState.DIVERGED),
        allow_conflicts=options.allow_conflicts,
        dry_run=options.dry_run,
        follow=options.follow,
        line=options.line,
    )

    def is_mergeable(refusal: Refusal) -> bool:
        line = descent_of(session).line
        is_on_it = replaced and line_of(replaced.current_branch()) == line
        return arrival.can_merge and (bool(is_on_it) or refusal.code == "diverged")

    with contextlib.ExitStack() as stack:
        talk = None
        if packed_conversation is not None:
            from git_teleport.agents.conversation import receive

            talk = stack.enter_context(receive(packed_conversation))
        restored = arrive(
            start, checkout, directory, session.id, options.way, options.ask, is_mergeable
        )
        if not options.dry_run:
            arrival.note(restored)
            restored.notes.extend(remember_source(restored.directory))
        conversation = None
        if talk:
            left = [os.fsdecode(each.path) for each in restored.manifest.left_behind]
            conversation = install_conversation(
                talk, restored.directory, left, config, is_own=not session.is_shared
            )
    # Otherwise this machine has turns that no store has yet.
    if conversation and conversation.outcome in ("new", "extended") and not arrival.is_direct:
        with contextlib.suppress(Failure, OSError):
            (Checkout.at(restored.directory).state / CONVERSATION_ARRIVED).touch()
    receipt = receipts.of_resumed(restored, session, conversation, [])
    receipt.parked, receipt.merged = arrival.parked_by(restored), restored.has_merged
    return receipt


def directory_for(session: Session) -> Path:
    """Where a resume from outside any repository puts the checkout."""
    name = session.work.repository_name
    is_plain = name.isprintable() and "/" not in name and not name.startswith(("-", "."))
    return caller.directory() / (name if is_plain and is_safe_path(name.encode()) else session.id)


def _choice(
    here: Surroundings, replaced: Checkout | None, name: str | None, options: ResumeOptions
) -> Chosen:
    checkout, _, store = here
    if not checkout and options.way == "worktree":
        checkout = Checkout.bare()
    if not (checkout or options.into) and Git().succeeds("rev-parse", "--git-dir"):
        raise Failure(
            "not_a_repository",
            "this is a git directory, not a work tree",
            hint="add --worktree to continue in a new work tree of this repository"
            if Checkout.bare()
            else "run this in the work tree, or name a directory with --into",
        )
    if options.way == "worktree":
        choice = _choice_for_work_tree(store, checkout, name, options.choose_line)
    elif replaced:
        choice = choose(store, replaced, name, options.choose_line, options.examination)
        choice = _with_its_conversation(choice, store) if options.require_transcript else choice
    else:
        choice = choose_for_new_directory(store, checkout, name)
    if choice.session:
        _check(choice.session, options)
    return choice


def _choice_for_work_tree(
    store: Store, checkout: Checkout | None, name: str | None, ask: ChooseLine | None
) -> Chosen:
    """What is news here, which is why one is wanted; else as for any new directory."""
    with contextlib.suppress(Refusal):
        if checkout and not name and (choice := choose(store, checkout, None, ask)).session:
            return choice._replace(standing=None)
    return choose_for_new_directory(store, checkout, name)


def _with_its_conversation(choice: Chosen, store: Store) -> Chosen:
    """Work that is here already is taken again, for the sake of its conversation."""
    session, standing, _ = choice
    if session or not (standing and standing.tip) or standing.tip.ends_line:
        return choice
    is_here = standing.state != LineState.UNSENT
    return choice._replace(session=store.session(standing.tip.id)) if is_here else choice


def _with_carried(
    receipt: ResumeReceipt,
    checkout: Checkout | None,
    store: Store,
    session: Session | None,
    options: ResumeOptions,
) -> ResumeReceipt:
    """They may be news though the work is not. `checkout` is None if it has just been made."""
    if not store.encrypted or (session and not is_in_a_line(session)):
        return receipt
    seen = last_sighting(checkout, store.location) if checkout else None
    tips = [*([Tip.of(session)] if session else ()), *(seen.tips if seen else ())]
    if not any(tip.carried_names for tip in tips) or (options.dry_run and not checkout):
        return receipt
    from git_teleport.session.carry.arrival import OnConflict, deliver
    from git_teleport.session.carry.inventory import Occasion

    usual: OnConflict = "markers" if options.allow_conflicts else "refuse"
    way: OnConflict = "wait" if options.follow else "stash" if options.way == "stash" else usual
    checkout = checkout or Checkout.at(Path(receipt.directory))
    occasion = Occasion.after(checkout, "resume", with_work=receipt.undoable)
    delivered = deliver(
        checkout, store, tips, occasion, way, chosen=session, dry_run=options.dry_run
    )
    receipt.carried, receipt.conflicts = (
        delivered.written,
        [*receipt.conflicts, *delivered.conflicts],
    )
    receipt.notes.extend(delivered.notes)
    return receipt


def _news_elsewhere(checkout: Checkout, store: Store) -> list[Standing]:
    sighting = last_sighting(checkout, store.location)
    found = standings(checkout, sighting) if sighting else []
    return [each for each in found if each.has_news and not each.is_current]


def _check(session: Session, options: ResumeOptions) -> None:
    session.check_supported()
    if options.require_transcript and not session.transcript:
        raise Failure(
            "no_transcript",
            f"session {session.id} has no conversation to launch",
            hint="send it with 'send --transcript', or resume without --launch",
        )


def install_conversation(
    arrival: "Arrival", directory: Path, left: Sequence[str], config: Config, *, is_own: bool = True
) -> ConversationReceipt:
    from git_teleport.agents.conversation import install

    try:
        installed = install(arrival, directory, left_behind=left, config=config, is_own=is_own)
    except (Failure, OSError) as error:
        failure = Failure.of(error)
        raise Failure(
            failure.code,
            f"the work is in '{directory}', but not its conversation: {failure.message}",
            hint=failure.hint,
        ) from error
    agent, conversation_id, path, outcome, command, memos = installed
    return ConversationReceipt(agent, conversation_id, str(path), outcome, command, tuple(memos))
