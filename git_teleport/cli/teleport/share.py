"""git teleport share"""

import shlex

import click

from git_teleport.cli import options, ui
from git_teleport.errors import Failure
from git_teleport.repo.config import Config
from git_teleport.stores import choose


@click.command("share")
@click.argument("session_id", metavar="ID")
@click.argument("user")
@click.option("--revoke", is_flag=True, help="Stop sharing it with USER.")
@options.store
@options.reporting
def command(session_id: str, user: str, revoke: bool, store_location: str | None) -> None:
    """Let another user of the hub see and resume a session, with the history it builds on."""
    from git_teleport.stores.hub.store import open_hub_store

    config = Config.read()
    location = choose.chosen_location(store_location, config)
    if not choose.is_hub(location):
        hint = "name a hub with --store; or use 'git teleport send --for KEY', with any store"
        raise Failure("not_a_hub", "only a hub has users to share with", hint=hint)
    store = open_hub_store(location, config)
    shared = store.share(session_id, user, revoke=revoke)
    url = store.session_url(shared.session_id)
    if revoke:
        ui.receipt(f"{shared.session_id} is no longer shared with {user}")
    else:
        ui.receipt(f"Shared {shared.session_id} with {user}: {url}")
        arguments = shlex.join(["--store", store.location, shared.session_id])
        ui.receipt(f"They resume it with: git teleport resume {arguments}")
        if choose.is_encrypted(location, config):
            ui.hint("they can open only what was sent with 'git teleport send --for KEY'")
    ui.emit({"id": shared.session_id, "users": shared.users, "session_url": url})
