import os
import shlex
import sys
from pathlib import Path

import click

from git_teleport.cli import options, ui
from git_teleport.cli.context import ask_line, ask_passphrase, ask_way, teleport
from git_teleport.cli.render.receipts import print_resumed
from git_teleport.errors import Failure
from git_teleport.repo.git import unlocated_environment


@click.command("resume")
@click.argument("session_id", metavar="[BRANCH|ID]", required=False)
@click.option(
    "--into",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="A new directory, or another checkout.",
)
@options.merging
@options.ways_forward
@click.option(
    "--launch", is_flag=True, help="Start the coding agent on the conversation that came along."
)
@click.option(
    "--from", "source", metavar="HOST[:DIR]", help="Take it straight from a checkout, over ssh."
)
@options.selecting
@options.conversation
@options.identity
@options.store
@options.dry_run
@options.reporting
def command(
    session_id: str | None,
    into: Path | None,
    merge: bool,
    allow_conflicts: bool,
    stash: bool,
    worktree: bool,
    launch: bool,
    source: str | None,
    untracked: bool | None,
    include: tuple[str, ...],
    exclude: tuple[str, ...],
    transcript: str | None,
    redact: bool,
    memory: bool | None,
    identities: tuple[Path, ...],
    store_location: str | None,
    dry_run: bool,
) -> None:
    """Continue sent work here: by default this branch's, or else the newest, if it is news.

    Outside a repository, create the checkout. With --from, the work need not have been sent.
    """
    if source is None:
        selecting = ("--untracked", "--include", "--exclude", "--transcript", "--redact")
        options.refuse_given("needs --from", *selecting, "--memory")
        resumed = teleport(store_location).resume(
            session_id,
            into=into,
            merge=merge,
            allow_conflicts=allow_conflicts,
            stash=stash,
            worktree=worktree,
            require_transcript=launch,
            dry_run=dry_run,
            ask=ask_way,
            choose=ask_line,
            identities=identities,
            passphrase=ask_passphrase,
        )
    elif session_id:
        raise click.UsageError("--from takes the work that is checked out there, so name no other")
    else:
        options.refuse_given("cannot be used with --from", "--store", "--identity")
        resumed = teleport().resume_from(
            source,
            into=into,
            merge=merge,
            allow_conflicts=allow_conflicts,
            stash=stash,
            worktree=worktree,
            untracked=untracked,
            include=include,
            exclude=exclude,
            transcript=transcript or ("auto" if launch else None),
            redact=redact,
            memory=memory,
            dry_run=dry_run,
            ask=ask_way,
        )
    ui.emit(resumed)
    print_resumed(resumed, dry_run=dry_run, is_direct=source is not None)
    if resumed.conflicts:
        raise click.exceptions.Exit(1)
    if launch and resumed.transcript:
        _launch(resumed.transcript.command, resumed.directory)


def _launch(command: list[str], directory: str) -> None:
    sys.stdout.flush()
    os.chdir(directory)
    try:
        os.execvpe(command[0], command, unlocated_environment())
    except FileNotFoundError:
        raise Failure(
            "no_agent",
            f"the work is here, but '{command[0]}' is not on PATH",
            hint=f"install it, then run: {shlex.join(command)}",
        ) from None
