"""git teleport token"""

import click

from git_teleport.cli import options, ui
from git_teleport.cli.teleport.serve import with_storage
from git_teleport.hub.settings import SCOPES, Storage


def _scopes(text: str) -> list[str]:
    if unknown := set(text.split(",")) - set(SCOPES):
        raise ValueError(f"'{min(unknown)}' is not one of {', '.join(SCOPES)}")
    return text.split(",")


@click.group("token")
def command() -> None:
    """Manage a hub's tokens. Run this where its data is; the hub may be running."""


@command.command()
@click.argument("user")
@click.option(
    "--scope",
    "scopes",
    type=options.Parsed("scope", _scopes),
    multiple=True,
    help="Allow only read, write or worker; may be repeated.",
)
@click.option("--label", default="", metavar="TEXT", help="What the token is for.")
@click.option("--expires", type=options.DURATION, help="How long it lasts (for ever).")
@with_storage(blobs=False)
@options.reporting
def create(
    place: Storage, user: str, scopes: tuple[list[str], ...], label: str, expires: float | None
) -> None:
    """Print a new token for USER, who is added if new. It cannot be shown again."""
    from git_teleport.hub import accounts, state

    allowed = [scope for given in scopes for scope in given] or SCOPES
    with state.open_database(place) as database:
        token_id, token = accounts.create_token(database, user, allowed, label, expires)
    ui.say(token)
    ui.emit({"id": token_id, "user": user, "token": token})


@command.command("list")
@with_storage(blobs=False)
@options.reporting
def list_tokens(place: Storage) -> None:
    """List tokens by their ids."""
    from git_teleport.hub import accounts, state

    with state.open_database(place, create=False) as database:
        tokens = accounts.list_tokens(database)
    width = max((len(token.user) for token in tokens), default=0)
    for token in tokens:
        until = f" to {token.expires_at[:10]}" if token.expires_at else ""
        scopes, lifetime = ",".join(token.scopes), token.created_at[:10] + until
        details = f"  {token.user:{width}}  {scopes:17}  {lifetime}  {token.label}"
        ui.say(ui.Styled(token.id, "yellow"), details.rstrip())
    ui.emit(tokens)


@command.command()
@click.argument("token_id", metavar="ID")
@with_storage(blobs=False)
@options.reporting
def revoke(place: Storage, token_id: str) -> None:
    """End a token, and the browser logins made with it. Its user's sessions stay."""
    from git_teleport.hub import accounts, state

    with state.open_database(place, create=False) as database:
        revoked = accounts.revoke_token(database, token_id)
    ui.receipt(f"Revoked token {revoked}")
    ui.emit({"id": revoked})
