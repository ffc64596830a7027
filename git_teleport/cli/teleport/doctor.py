import click

from git_teleport.cli import options, ui
from git_teleport.integration.doctor import diagnose
from git_teleport.repo.config import Config
from git_teleport.session.surroundings import checkout_if_any

_COLORS = {"ok": "green", "warning": "yellow", "failed": "red"}


@click.command("doctor")
@options.store
@options.reporting
@click.pass_context
def command(context: click.Context, store_location: str | None) -> None:
    """Check git, the key, the store, the service and the environments, and name each fix."""
    checkout = checkout_if_any()
    checks = []
    for name, found in diagnose(
        checkout, checkout.config if checkout else Config.read(), store_location
    ):
        checks.append({"name": name, **found._asdict()})
        write = ui.receipt if found.state == "ok" else ui.say
        write(ui.Styled(f"{found.state:8}", _COLORS[found.state]), f"{name}: {found.detail}")
        if found.fix:
            write(f"{'':8}fix: {found.fix}")
    healthy = all(check["state"] != "failed" for check in checks)
    ui.emit({"ok": healthy, "checks": checks})
    context.exit(0 if healthy else 1)
