"""git teleport logout"""

import os

import click

from git_teleport.cli import options, ui
from git_teleport.cli.teleport.login import named_hub, url_argument
from git_teleport.repo.config import Config
from git_teleport.stores.hub import token_storage


@click.command("logout")
@url_argument
@options.reporting
def command(location: str | None) -> None:
    """Forget a hub's token on this machine. It stays valid until it is revoked."""
    url = named_hub(location, Config.read())
    removed = token_storage.forget_token(url)
    ui.receipt(f"Logged out of {url}" if removed else f"You were not logged in to {url}")
    if os.environ.get(token_storage.TOKEN_VARIABLE):
        ui.warn(f"{token_storage.TOKEN_VARIABLE} is still set")
    ui.emit({"url": url, "removed": removed})
