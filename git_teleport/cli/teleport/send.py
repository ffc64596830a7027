import shlex
from pathlib import Path

import click

from git_teleport.cli import capturing, options, ui
from git_teleport.cli.describing import position
from git_teleport.repo.checkout import Checkout
from git_teleport.units import format_size


@click.command("send")
@click.option("-m", "--message", metavar="TITLE", help="The session's title.")
@click.option(
    "--self-contained", is_flag=True, help="Store the history too, not only what the remote lacks."
)
@capturing.sizing
@options.selecting
@click.option(
    "--transcript",
    metavar="WHICH",
    help="Attach a conversation: claude, codex, auto, none, an id or a file.",
)
@click.option("--redact", is_flag=True, help="Mask secrets in the conversation that is sent.")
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
    store_location: str | None,
    dry_run: bool,
) -> None:
    """Put this checkout's commits, index, edits and untracked files in the store.

    Nothing here changes.
    """
    from git_teleport.stores.choose import default_location, open_store

    checkout = Checkout.current()
    store = open_store(store_location, checkout.config)
    captured = capturing.take_snapshot(
        checkout, untracked, include, exclude, outputs=[Path(store.location)]
    )
    from git_teleport.session.send import Sending, rehearse, send

    how = Sending(message, self_contained, scope, max_size, transcript, redact)
    sent = rehearse(captured, store, how) if dry_run else send(captured, store, how, ui.progress)
    session, seed = sent.session, sent.shipment.seed
    url = None if dry_run else store.session_url(session.id)
    ui.emit(
        capturing.seed_json(seed, captured)
        | {
            "id": None if dry_run else session.id,
            "title": session.title,
            "scope": sent.work.scope,
            "file_id": session.session_context.seed_bundle_file_id or None,
            "uploaded_bytes": 0 if dry_run else sent.uploaded_bytes,
            "session_url": url,
            "notes": sent.notes,
        }
    )
    opening = ["Would send"] if dry_run else ["Sent ", ui.Styled(session.id, "yellow")]
    size = format_size(max(sent.uploaded_bytes, seed.size))
    ui.receipt(*opening, f' "{session.title}" from {position(captured.snapshot)} ({size})')
    for line in capturing.summary_lines(seed, captured, sent.work.scope, sent.notes):
        ui.receipt(line)
    if dry_run:
        return
    if url:
        ui.receipt(f"  {url}")
    flag = f" --store {shlex.quote(store.location)}" if store_location else ""
    ui.receipt(f"Resume with: git teleport resume {session.id}{flag}")
    if store.location == default_location() and not (
        ui.output.quiet or ui.output.json or session.parent_id
    ):
        ui.hint("this store is on this machine only; 'git teleport setup' chooses a shared one")
