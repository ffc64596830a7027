import click

from git_teleport.cli import options, ui
from git_teleport.cli.context import teleport
from git_teleport.cli.render.receipts import print_sent


@click.command("send")
@click.option("-m", "--message", metavar="TITLE", help="The session's title.")
@click.option(
    "--self-contained", is_flag=True, help="Store the history too, not only what the remote lacks."
)
@options.sizing
@options.selecting
@click.option(
    "--transcript",
    metavar="WHICH",
    help="Attach a conversation: claude, codex, auto, none, an id or a file.",
)
@click.option("--redact", is_flag=True, help="Mask secrets in the conversation that is sent.")
@click.option("-f", "--force", is_flag=True, help="Send it even if it has been sent already.")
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
    force: bool,
    store_location: str | None,
    dry_run: bool,
) -> None:
    """Put this checkout's commits, index, edits and untracked files in the store.

    Nothing here changes.
    """
    sent = teleport(store_location).send(
        message,
        untracked=untracked,
        include=include,
        exclude=exclude,
        self_contained=self_contained,
        scope=scope,
        max_size=max_size,
        transcript=transcript,
        redact=redact,
        force=force,
        dry_run=dry_run,
    )
    ui.emit(sent)
    print_sent(sent, name_store=bool(store_location))
