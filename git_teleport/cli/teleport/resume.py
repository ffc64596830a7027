import contextlib
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from git_teleport.cli import arriving, options, ui
from git_teleport.cli.context import surroundings
from git_teleport.cli.describing import arrival_json, print_arrival
from git_teleport.errors import Failure
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.git import Git, unlocated_environment

if TYPE_CHECKING:
    from git_teleport.session.conversation import Installed

_CONVERSATION = {
    "new": "is here",
    "extended": "now has the turns from the other side",
    "kept": "here already had all of it",
    "both": "went on in both places, so the arriving one has a new id",
}


@click.command("resume")
@click.argument("session_id", metavar="[ID]", required=False)
@click.option(
    "--into",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="A new directory, or another checkout.",
)
@arriving.ways_forward
@click.option(
    "--launch", is_flag=True, help="Start the coding agent on the conversation that came along."
)
@options.store
@options.dry_run
@options.reporting
def command(
    session_id: str | None,
    into: Path | None,
    stash: bool,
    worktree: bool,
    launch: bool,
    store_location: str | None,
    dry_run: bool,
) -> None:
    """Continue sent work here: by default this repository's newest, from another checkout.

    Outside a repository, create the checkout.
    """
    from git_teleport.session.find import newest_to_resume
    from git_teleport.session.resume import directory_for, resuming

    checkout, config, store = surroundings(store_location)
    into = into.resolve() if into else None
    if not (checkout or into) and Git().succeeds("rev-parse", "--git-dir"):
        raise Failure(
            "not_a_repository",
            "this is a git directory, not a work tree",
            hint="run this in the work tree, or name a directory with --into",
        )
    wanted_for = (into and Checkout.rooted_at(into)) or checkout
    session = store.session(session_id) if session_id else newest_to_resume(store, wanted_for)
    has_conversation = "transcript" in session.metadata
    if launch and not has_conversation:
        raise Failure(
            "no_transcript",
            f"session {session.id} has no conversation to launch",
            hint="send it with --transcript, or resume without --launch",
        )
    installed = None
    with contextlib.ExitStack() as stack:
        arrival = None
        if has_conversation and not dry_run:
            from git_teleport.session import conversation

            if transcript := session.transcript:
                chunks = store.read_file(transcript.file_id, ui.progress)
                arrival = stack.enter_context(conversation.receive(chunks))
        restored = arriving.arrive(
            lambda when: resuming(
                store, session, when_dirty=when, dry_run=dry_run, progress=ui.progress
            ),
            checkout,
            into or (None if checkout or worktree else directory_for(session)),
            session.id,
            stash=stash,
            worktree=worktree,
        )
        print_arrival(restored, "resume", f'{session.id} "{session.title}"', dry_run=dry_run)
        if arrival:
            left = [os.fsdecode(each.path) for each in restored.manifest.left_behind]
            installed = conversation.install(
                arrival, restored.directory, left_behind=left, config=config
            )
            ui.receipt(f"The {installed.agent} conversation {_CONVERSATION[installed.outcome]}")
            ui.receipt(f"Continue it with: {installed.command_line}")
    transcript_json = installed and installed._asdict() | {"path": str(installed.path)}
    ui.emit(
        {
            "id": session.id,
            "title": session.title,
            **arrival_json(restored),
            "transcript": transcript_json,
        }
    )
    if launch and installed:
        _launch(installed, restored.directory)


def _launch(installed: "Installed", directory: Path) -> None:
    sys.stdout.flush()
    os.chdir(directory)
    try:
        os.execvpe(installed.command[0], installed.command, unlocated_environment())
    except FileNotFoundError:
        raise Failure(
            "no_agent",
            f"the work is here, but '{installed.command[0]}' is not on PATH",
            hint=f"install it, then run: {installed.command_line}",
        ) from None
