import sys
import time

import click

from git_teleport.cli import options, ui
from git_teleport.cli.render.receipts import left_behind_lines, say_store_is_local
from git_teleport.errors import Failure
from git_teleport.repo.checkout import Checkout
from git_teleport.seed.capture.capture import Capture
from git_teleport.session import watch
from git_teleport.session.send import Sent
from git_teleport.session.snapshot import CaptureOptions
from git_teleport.stores.choose import is_on_this_machine_only, open_store
from git_teleport.units import format_size


@click.command("watch")
@click.option(
    "--settle", type=options.DURATION, help="How long the work must rest first (default 10s)."
)
@click.option(
    "--keep", type=click.IntRange(min=1), metavar="N", help="Keep only N sessions on each line."
)
@click.option("--once", is_flag=True, help="Send if anything has changed, and stop.")
@options.selecting
@options.store
@options.reporting
def command(
    settle: float | None,
    keep: int | None,
    once: bool,
    untracked: bool | None,
    include: tuple[str, ...],
    exclude: tuple[str, ...],
    store_location: str | None,
) -> None:
    """Send whenever the work has changed and settled, until interrupted.

    Of the sessions that it has sent on a line, the last five are kept, then one for each hour of
    the last day, and one for each day of the last month.
    """
    checkout = Checkout.current()
    store = open_store(store_location, checkout.config)
    keep = keep or watch.configured_keep(checkout.config)
    chosen = CaptureOptions(untracked, include, exclude)
    with watch.sole_watcher(checkout, store, chosen, settle, ui.warn) as watcher:
        if is_on_this_machine_only(store):
            say_store_is_local()
        if not once:
            ui.status(f"Watching {checkout.top}, and sending to {store.location}")
            _keep_watching(watcher, keep)
        elif not _poll(watcher, keep, set()):
            ui.receipt("Nothing has changed")
            ui.emit({"id": None})


def _keep_watching(watcher: watch.Watcher, keep: int | None) -> None:
    named: set[str] = set()
    complaint = None
    while True:
        started = time.monotonic()
        try:
            if _poll(watcher, keep, named):
                complaint = None
        except BrokenPipeError:
            raise
        except (Failure, OSError) as error:  # the network may come back, or the secret be removed
            if not watcher.checkout.git_dir.exists():
                raise
            failure = Failure.of(error)
            if complaint != (complaint := (failure.message, failure.details)):
                ui.report(failure, "error")
        time.sleep(watcher.schedule.pause_after(time.monotonic() - started))


def _poll(watcher: watch.Watcher, keep: int | None, named: set[str]) -> bool:
    if result := watcher.poll(time.monotonic):
        _announce(*result, named)
        watch.prune(watcher.checkout, watcher.store, keep)
    return bool(result)


def _announce(sent: Sent, captured: Capture, named: set[str]) -> None:
    """What stays behind is named once, not on every send."""
    session, size = sent.session, format_size(sent.uploaded_bytes)
    moment = ui.Styled(time.strftime("%H:%M:%S "), "dim")
    ui.receipt(moment, "Sent ", ui.Styled(session.id, "yellow"), f' "{session.title}" ({size})')
    for line in left_behind_lines(captured.checkout.top, captured.all_left_behind()):
        if line not in named:
            named.add(line)
            ui.receipt(f"  {line}")
    ui.emit({"id": session.id, "title": session.title, "left_behind": captured.all_left_behind()})
    sys.stdout.flush()
