import click

from git_teleport.cli import options, ui
from git_teleport.cli.context import teleport
from git_teleport.cli.render.receipts import print_delivered, print_sent


@click.command("send")
@click.option("-m", "--message", metavar="TITLE", help="The session's title.")
@click.option(
    "--self-contained", is_flag=True, help="Store the history too, not only what the remote lacks."
)
@options.sizing
@options.selecting
@options.conversation
@click.option(
    "--for",
    "recipients",
    multiple=True,
    metavar="KEY",
    help="Encrypt it for a colleague: a public key, a file of them, or the id that they sent.",
)
@click.option("-f", "--force", is_flag=True, help="Send it even if it has been sent already.")
@click.option("--to", metavar="HOST[:DIR]", help="Put it straight into a checkout, over ssh.")
@options.merging
@options.ways_forward
@options.store
@options.dry_run
@options.reporting
def command(
    message: str | None,
    self_contained: bool,
    scope: str | None,
    max_size: int | None,
    untracked: bool | None,
    include: tuple[str, ...],
    exclude: tuple[str, ...],
    transcript: str | None,
    redact: bool,
    memory: bool | None,
    recipients: tuple[str, ...],
    force: bool,
    to: str | None,
    merge: bool,
    allow_conflicts: bool,
    stash: bool,
    worktree: bool,
    store_location: str | None,
    dry_run: bool,
) -> None:
    """Put this checkout's commits, index, edits and untracked files in the store.

    Nothing here changes. With --to no store is used, and the work is resumed there.
    """
    if to is not None:
        options.refuse_given("cannot be used with --to", "--for", "--store")
        delivered = teleport().send_to(
            to,
            message,
            untracked=untracked,
            include=include,
            exclude=exclude,
            scope=scope,
            max_size=max_size,
            transcript=transcript,
            redact=redact,
            memory=memory,
            merge=merge,
            allow_conflicts=allow_conflicts,
            stash=stash,
            worktree=worktree,
            force=force,
            dry_run=dry_run,
        )
        ui.emit(delivered)
        print_delivered(delivered)
        raise click.exceptions.Exit(1 if delivered.conflicts else 0)
    options.refuse_given("needs --to", "--merge", "--allow-conflicts", "--stash", "--worktree")
    sent = teleport(store_location).send(
        message,
        untracked=untracked,
        include=include,
        exclude=exclude,
        self_contained=self_contained,
        memory=memory,
        recipients=recipients or None,
        scope=scope,
        max_size=max_size,
        transcript=transcript,
        redact=redact,
        force=force,
        dry_run=dry_run,
    )
    ui.emit(sent)
    print_sent(sent, name_store=bool(store_location))
