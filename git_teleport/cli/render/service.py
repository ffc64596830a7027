"""The words for the service."""

from typing import TYPE_CHECKING

from git_teleport.cli import ui
from git_teleport.session.service.health import START_HINT, ServiceHealth

if TYPE_CHECKING:
    from git_teleport.integration.service import ServiceReceipt

_MOST_DETAILS = 5


def print_health(health: ServiceHealth) -> None:
    if not health.running:
        ui.say("Service: ", ui.Styled("not running", "red"), f"; {START_HINT}")
    elif health.watched:
        ui.say("Service: watching", " and following" if health.follow else "")
    for problem in health.problems:
        ui.say(ui.Styled("The service ", "red"), problem.headline)
        for line in (*problem.details[:_MOST_DETAILS], *filter(None, [problem.hint])):
            ui.say("  ", line)


def print_installed(receipt: "ServiceReceipt", *, dry_run: bool) -> None:
    verb = "Would watch" if dry_run else "Watching" if receipt.manager else "Added"
    ui.receipt(f"{verb} {receipt.repository}", ", and following" if receipt.follow else "")
    if receipt.manager:
        ui.receipt(f"  with {receipt.manager}: {receipt.unit}")
    else:
        ui.say("There is no systemd or launchd here. Run this when you log in:")
        ui.say(f"  {receipt.command}")


def print_uninstalled(receipt: "ServiceReceipt", *, dry_run: bool) -> None:
    verb = "Would stop" if dry_run else "Stopped"
    ui.receipt(f"{verb} watching {receipt.repository or 'them'}")
    for path in receipt.repositories:
        ui.receipt(f"  still watched: {path}")
    if receipt.unit and not receipt.repositories:
        ui.receipt(f"  {'would remove' if dry_run else 'removed'} {receipt.unit}")
