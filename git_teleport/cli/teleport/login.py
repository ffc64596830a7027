"""git teleport login"""

import os
import sys

import click

from git_teleport.cli import options, ui
from git_teleport.errors import Failure
from git_teleport.repo.config import Config
from git_teleport.repo.git import Git
from git_teleport.stores import choose
from git_teleport.stores.hub import token_storage
from git_teleport.stores.hub.address import hub_url

url_argument = click.argument("location", metavar="[URL]", required=False)


def named_hub(location: str | None, config: Config) -> str:
    """The URL that was given, or else the store in use."""
    chosen = choose.chosen_location(location, config)
    if not location and not choose.is_hub(chosen):
        raise click.UsageError("the store in use is not a hub, so give the hub's URL")
    return hub_url(chosen)


@click.command("login")
@url_argument
@click.option("--plaintext", is_flag=True, help="Keep the token in a private file instead.")
@click.option(
    "--default/--no-default",
    "as_default",
    default=None,
    help="Make this hub teleport.store (default: if there is none).",
)
@options.reporting
def command(location: str | None, plaintext: bool, as_default: bool | None) -> None:
    """Check a hub's token, asked for or read from stdin, and keep it in the OS keyring."""
    from git_teleport.stores.hub.store import open_hub_store

    config = Config.read()
    url = named_hub(location, config)
    if not plaintext:
        token_storage.require_keyring(url)
    token = _read_token(url)
    try:
        identity = open_hub_store(url, config, token).identity()
    except Failure as failure:
        if failure.code in ("unauthorized", "too_many_failed_logins"):
            failure.hint = "ask the hub's operator for one from 'git teleport token create'"
        raise
    if plaintext:
        kept_in = str(token_storage.keep_in_file(url, token))
    else:
        token_storage.keep_in_keyring(url, token)
        kept_in = "the keyring"
    ui.receipt(f"Logged in to {url} as {identity.user}; the token is in {kept_in}")
    if os.environ.get(token_storage.TOKEN_VARIABLE, token) not in (token, ""):
        ui.warn(f"{token_storage.TOKEN_VARIABLE} is set to another token, and is used first")
    is_default = _choose_store(url, config, as_default)
    ui.emit({"url": url, "user": identity.user, "scopes": identity.scopes, "default": is_default})


def _read_token(url: str) -> str:
    if sys.stdin.isatty():
        typed = ui.ask_unseen(f"Token for {url}")
        return token_storage.clean_token(typed, "what you typed")
    return token_storage.clean_token(sys.stdin.buffer.read(4096).decode(errors="replace"), "stdin")


def _choose_store(url: str, config: Config, wanted: bool | None) -> bool:
    current = config.get("teleport.store")
    if wanted or (wanted is None and not current):
        Git(None, os.environ).text("config", "--global", "teleport.store", url)
        ui.receipt("It is now your store (teleport.store in your global git config)")
        return True
    is_default = (current or "").rstrip("/") == url
    if wanted is None and not is_default:
        ui.hint(f"your store is unchanged; switch with 'git config --global teleport.store {url}'")
    return is_default
