import os
import sys
import time
from typing import TYPE_CHECKING, NoReturn

import click

from git_teleport.api import Teleport
from git_teleport.cli import options, ui
from git_teleport.cli.context import teleport
from git_teleport.cli.render.receipts import left_behind_lines, say_store_is_local
from git_teleport.cli.render.service import print_installed, print_uninstalled
from git_teleport.session.watched import WatchTerms
from git_teleport.stores.choose import default_location
from git_teleport.units import format_size

if TYPE_CHECKING:
    from git_teleport.session.service.errands import WatchEvent


@click.command("watch")
@click.option("--install", is_flag=True, help="Have the service watch this repository.")
@click.option("--uninstall", is_flag=True, help="Have it stop; with --all, for every repository.")
@click.option("--all", "every", is_flag=True, help="Watch all that have been added: the service.")
@click.option("--follow/--no-follow", default=None, help="Take newer work on the current branch.")
@click.option(
    "--settle", type=options.DURATION, help="How long the work must rest first (default 10s)."
)
@click.option(
    "--keep", type=click.IntRange(min=1), metavar="N", help="Keep only N sessions on each line."
)
@click.option("--once", is_flag=True, help="Send if anything has changed, and stop.")
@options.selecting
@options.store
@options.dry_run
@options.reporting
def command(
    install: bool,
    uninstall: bool,
    every: bool,
    follow: bool | None,
    settle: float | None,
    keep: int | None,
    once: bool,
    untracked: bool | None,
    include: tuple[str, ...],
    exclude: tuple[str, ...],
    store_location: str | None,
    dry_run: bool,
) -> None:
    """Send whenever the work has changed and settled, and fetch news ahead, until interrupted.

    Of the sessions that it has sent on a line, the last five are kept, then one for each hour of
    the last day, and one for each day of the last month.
    """
    here, terms = (
        teleport(store_location),
        WatchTerms(follow, settle, keep, untracked, include, exclude),
    )
    if install and (uninstall or every or once):
        raise click.UsageError("--install cannot be used with --uninstall, --all or --once")
    if uninstall and (once or terms != WatchTerms()):
        raise click.UsageError("--uninstall takes only --all; to stop following, use --no-follow")
    if dry_run and not (install or uninstall):
        raise click.UsageError("--dry-run needs --install or --uninstall")
    if install:
        ui.emit(receipt := here.install_service(terms, dry_run=dry_run))
        print_installed(receipt, dry_run=dry_run)
    elif uninstall:
        ui.emit(receipt := here.uninstall_service(all=every, dry_run=dry_run))
        print_uninstalled(receipt, dry_run=dry_run)
    elif once:
        here.watch(narrator := _Narrator(once=True, every=every), all=every, once=True, terms=terms)
        narrator.conclude()
    else:
        _keep_watching(here, terms, every=every)


def _keep_watching(here: Teleport, terms: WatchTerms, *, every: bool) -> NoReturn:
    from git_teleport.cli.footprint import Footprint
    from git_teleport.integration.upgrade import Upgrade

    is_script = os.access(sys.argv[0], os.X_OK)
    program = [sys.argv[0]] if is_script else [sys.executable, "-P", "-m", "git_teleport"]
    footprint, upgrade = Footprint(), Upgrade(program)

    def is_upgraded() -> bool:
        footprint.shrink()
        return upgrade.is_ready()

    here.watch(_Narrator(once=False, every=every), all=every, until=is_upgraded, terms=terms)
    ui.status("Starting again, since git-teleport has been upgraded")
    os.execv(program[0], [*program, *sys.argv[1:]])


class _Narrator:
    def __init__(self, *, once: bool, every: bool) -> None:
        self._once, self._every = once, every
        self._named: set[str] = set()  # what stays behind is named once, not on every send
        self._heard: set[str] = set()

    def __call__(self, event: "WatchEvent") -> None:
        self._heard.add(event.event)
        if event.failure:
            if self._every:
                ui.status(f"In {event.work_tree}:")
            ui.report(event.failure, "error")
        elif event.event == "watching":
            if event.store == default_location():
                say_store_is_local()
            if not self._once:
                ui.status(f"Watching {event.work_tree}, and sending to {event.store}")
        elif event.event == "fired":
            when = ui.Styled(time.strftime("%H:%M:%S "), "dim")
            ui.receipt(when, "Started ", ui.Styled(event.id or "", "yellow"), f" for {event.title}")
            ui.emit(
                {
                    "event": "fired",
                    "work_tree": event.work_tree,
                    "id": event.id,
                    "schedule": event.title,
                }
            )
        else:
            self._announce(event)
        sys.stdout.flush()

    def conclude(self) -> None:
        if "problem" in self._heard:
            raise click.exceptions.Exit(1)
        if self._heard <= {"watching"}:
            ui.receipt("Nothing has changed")
            ui.emit({"id": None})

    def _announce(self, event: "WatchEvent") -> None:
        is_sent = event.event == "sent"
        ui.receipt(
            ui.Styled(time.strftime("%H:%M:%S "), "dim"),
            "Sent " if is_sent else "Took ",
            ui.Styled(event.id or "", "yellow"),
            f' "{event.title}"',
            f" ({format_size(event.uploaded_bytes)})" if is_sent else "",
            f" in {event.work_tree}" if self._every else "",
        )
        for line in left_behind_lines(event.work_tree, event.left_behind):
            if line not in self._named:
                self._named.add(line)
                ui.receipt(f"  {line}")
        keys = ("event", "work_tree", "id", "title", "left_behind")
        ui.emit({key: getattr(event, key) for key in keys})
