"""git teleport serve"""

import getpass
import logging
import shlex
import sys
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from git_teleport import disk
from git_teleport.cli import options, ui
from git_teleport.hub import extras
from git_teleport.hub.settings import Limits, Listener, Storage
from git_teleport.stores.hub import wire

if TYPE_CHECKING:
    from git_teleport.hub.state import Hub

_LIMITS, _LISTENER = Limits(), Listener()
_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def with_storage(*, blobs: bool) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """The options that say where a hub's data is, passed to the verb as `place`."""

    def decorate(verb: Callable[..., None]) -> Callable[..., None]:
        @click.option(
            "--data",
            type=click.Path(file_okay=False, path_type=Path),
            envvar="GIT_TELEPORT_DATA",
            metavar="DIR",
            help="The hub's directory.",
        )
        @click.option(
            "--database-url",
            envvar="GIT_TELEPORT_DATABASE_URL",
            metavar="URL",
            help="Use PostgreSQL: postgresql://USER@HOST/DATABASE.",
        )
        @click.option(
            "--blob-url",
            envvar="GIT_TELEPORT_BLOB_URL",
            metavar="URL",
            hidden=not blobs,
            help="Keep files in S3: s3://BUCKET/PREFIX.",
        )
        @wraps(verb)
        def located(
            data: Path | None, database_url: str | None, blob_url: str | None, **rest: Any
        ) -> None:
            extras.require("hub")
            directory = (data or disk.data_home() / "hub").absolute()
            verb(Storage(directory, database_url, blob_url), **rest)

        return located

    return decorate


@click.command("serve")
@with_storage(blobs=True)
@click.option("--host", default=_LISTENER.host, metavar="ADDRESS", help="Listen here (127.0.0.1).")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=_LISTENER.port,
    metavar="N",
    help="Listen on this port (8417); 0 takes a free one.",
)
@click.option("--public-url", metavar="URL", help="The address that users reach the hub at.")
@click.option("--tls-cert", "certificate", type=_FILE, help="Serve HTTPS with this PEM chain.")
@click.option("--tls-key", "key", type=_FILE, help="The certificate's key.")
@click.option(
    "--trusted-proxy",
    "trusted_proxies",
    multiple=True,
    metavar="ADDRESS",
    help="A proxy, or network of them, that adds TLS.",
)
@click.option(
    "--max-file-size", type=options.SIZE, default=_LIMITS.file_size, help="For each file (4G)."
)
@click.option("--quota", type=options.SIZE, default=_LIMITS.quota, help="For each user (20G).")
@click.option(
    "--retention", type=options.DURATION, help="Delete sessions unchanged for this long (never)."
)
@click.option(
    "--lease",
    type=options.DURATION,
    default=_LIMITS.lease,
    help="Fail a job whose worker is silent for this long (30s).",
)
@click.option(
    "--schedule-key",
    type=_FILE,
    envvar="GIT_TELEPORT_SCHEDULE_KEY_FILE",
    help="Encrypt schedules' variables with this secret.",
)
@options.reporting
def command(
    place: Storage,
    schedule_key: Path | None,
    max_file_size: int,
    quota: int,
    retention: float | None,
    lease: float,
    host: str,
    port: int,
    public_url: str | None,
    certificate: Path | None,
    key: Path | None,
    trusted_proxies: tuple[str, ...],
) -> None:
    """Start a hub: a store and job queue with web pages, served over HTTP."""
    from git_teleport.hub import server

    listener = Listener(host, port, public_url, certificate, key, trusted_proxies)
    if listener.key and not listener.certificate:
        raise click.UsageError("--tls-key needs --tls-cert")
    for name, seconds in (("--lease", lease), ("--retention", retention)):
        if seconds is not None and seconds < 1:
            raise click.UsageError(f"{name} must be at least a second")

    def ready(hub: "Hub", url: str) -> None:
        _announce(hub, url, place)
        _start_logging()

    place = place._replace(schedule_key=schedule_key and schedule_key.absolute())
    server.serve(place, Limits(max_file_size, quota, retention, lease), listener, ready)


def _start_logging() -> None:
    from git_teleport.hub.logs import JsonLines

    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines())
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    # At a terminal, a line for each request would scroll the first token away.
    if ui.output.verbose or not (ui.output.quiet or sys.stderr.isatty()):
        logging.getLogger("git_teleport").setLevel(logging.INFO)


def _announce(hub: "Hub", url: str, place: Storage) -> None:
    from git_teleport.hub import accounts

    ui.receipt("Serving ", ui.Styled(url, "bold"), f" from {place.directory}")
    ui.emit({"url": url, "data": str(place.directory)})
    if not accounts.list_tokens(hub.database):
        user = _own_name()
        if sys.stdout.isatty() and not ui.output.json:  # anything else may be a log
            _, token = accounts.create_token(hub.database, user, label="first start")
            ui.say(f"The token for '{user}', which is shown only now: ", ui.Styled(token, "bold"))
            ui.say(f"On each machine, log in with it: git teleport login {url}")
        else:
            data = f"--data {shlex.quote(str(place.directory))}"
            where = "--database-url URL" if place.database_url else data
            ui.receipt(
                f"Nobody has a token yet. Make one: git teleport token create {where} {user}"
            )
            ui.receipt(f"Then log in with it on each machine: git teleport login {url}")
    sys.stdout.flush()


def _own_name() -> str:
    try:
        name = getpass.getuser()
    except (KeyError, OSError):  # a container's user may have none
        name = ""
    return name if wire.NAME.fullmatch(name) else "me"
