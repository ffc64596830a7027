"""Reading a session's work back out of a store."""

import contextlib
import functools
import itertools
import os
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from git_teleport import caller
from git_teleport.errors import Failure
from git_teleport.model.result import Result
from git_teleport.model.session import SESSION_ID, Session
from git_teleport.progress import Progress, Warn, silent, unheard
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.config import Config
from git_teleport.repo.git import Git
from git_teleport.seed.bundle import Bundle
from git_teleport.seed.manifest import is_safe_path
from git_teleport.seed.restore.plan import Policy
from git_teleport.seed.restore.restore import Restore, Restored
from git_teleport.seed.restore.unpack import Base
from git_teleport.session.destination import Ask, Way, arrive
from git_teleport.session.find import naming_unreadable, newest_to_resume
from git_teleport.session.receipts import ConversationReceipt, ResumeReceipt, of_restored
from git_teleport.session.surroundings import Surroundings
from git_teleport.session.way_back import remember_store
from git_teleport.stores.base import Store

if TYPE_CHECKING:
    from git_teleport.agents.arrival import Arrival


class ResumeOptions(NamedTuple):
    into: Path | None = None
    way: Way | None = None
    require_transcript: bool = False
    dry_run: bool = False


def resume(
    here: Surroundings,
    session_id: str | None,
    options: ResumeOptions,
    progress: Progress = silent,
    warn: Warn = unheard,
    ask: Ask | None = None,
) -> ResumeReceipt:
    """The work and its conversation. Both are checked before either is written."""
    checkout, config, store = here
    with naming_unreadable(store, warn):
        session = _chosen_session(here, session_id, options)
    is_new = not (checkout or options.way == "worktree")
    directory = options.into or (directory_for(session) if is_new else None)
    with contextlib.ExitStack() as stack:
        arrival = None
        if not options.dry_run and (transcript := session.transcript):
            from git_teleport.agents.conversation import receive

            arrival = stack.enter_context(receive(store.read_file(transcript.file_id, progress)))
        restored = arrive(
            lambda when: resuming(
                store, session, when_dirty=when, dry_run=options.dry_run, progress=progress
            ),
            checkout,
            directory,
            session.id,
            options.way,
            ask,
        )
        if not options.dry_run:
            restored.notes.extend(remember_store(here, restored.directory))
        conversation = _install(arrival, restored, config) if arrival else None
    return ResumeReceipt(
        **vars(of_restored(restored)), id=session.id, title=session.title, transcript=conversation
    )


def seeds_of(
    store: Store, session: Session, progress: Progress = silent
) -> tuple[Bundle, list[Base]]:
    """The session's seed, and the bases that are read only if a checkout lacks their history.

    For a job that has ended, that is the state which it ended with.
    """
    seeds = seeds_under(store, session, progress)
    if (result := session.section(Result)) and result.file_id:
        return Bundle(store.read_file(result.file_id, progress)), seeds
    if not session.session_context.seed_bundle_file_id:
        raise Failure(
            "no_seed", f"session {session.id} holds no work", hint="see 'git teleport list'"
        )
    return Bundle(seeds[-1].chunks()), seeds[:-1]


def seeds_under(store: Store, session: Session, progress: Progress = silent) -> list[Base]:
    """All that a job's result may build on: the session's bases, and then its own seed."""
    session.check_supported()
    context = session.session_context
    tips = [tip if tip.isalnum() else "" for tip in session.work.base_tips]
    named = itertools.zip_longest(context.base_file_ids, tips[: len(context.base_file_ids)])
    return [
        Base(tip or "", functools.partial(store.read_file, file_id, progress))
        for file_id, tip in (*named, (context.seed_bundle_file_id, ""))
        if file_id
    ]


def resuming(
    store: Store,
    session: Session,
    *,
    when_dirty: Literal["refuse", "stash", "discard"] = "refuse",
    dry_run: bool = False,
    progress: Progress = silent,
) -> Restore:
    lineage = (session.id, *filter(SESSION_ID.fullmatch, session.work.ancestors))
    policy = Policy("resume", lineage, when_dirty, session.created_at)
    return Restore(*seeds_of(store, session, progress), policy, dry_run)


def directory_for(session: Session) -> Path:
    """Where a resume from outside any repository puts the checkout."""
    name = session.work.repository_name
    is_plain = name.isprintable() and "/" not in name and not name.startswith(("-", "."))
    return caller.directory() / (name if is_plain and is_safe_path(name.encode()) else session.id)


def _chosen_session(here: Surroundings, session_id: str | None, options: ResumeOptions) -> Session:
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
    wanted_for = (options.into and Checkout.rooted_at(options.into)) or checkout
    session = store.session(session_id) if session_id else newest_to_resume(store, wanted_for)
    session.check_supported()
    if options.require_transcript and not session.transcript:
        raise Failure(
            "no_transcript",
            f"session {session.id} has no conversation to launch",
            hint="send it with 'send --transcript', or resume without --launch",
        )
    return session


def _install(arrival: "Arrival", restored: Restored, config: Config) -> ConversationReceipt:
    from git_teleport.agents.conversation import install

    left = [os.fsdecode(each.path) for each in restored.manifest.left_behind]
    try:
        installed = install(arrival, restored.directory, left_behind=left, config=config)
    except (Failure, OSError) as error:
        failure = Failure.of(error)
        raise Failure(
            failure.code,
            f"the work is in '{restored.directory}', but not its conversation: {failure.message}",
            hint=failure.hint,
        ) from error
    agent, conversation_id, path, outcome, command = installed
    return ConversationReceipt(agent, conversation_id, str(path), outcome, command)
