"""Listening, and stopping without cutting anyone off."""

import contextlib
import signal
import socket
import ssl
import tempfile
from collections.abc import Callable, Iterator
from types import FrameType

import uvicorn

from git_teleport import disk
from git_teleport.errors import Failure, Refusal
from git_teleport.hub import catalog, janitor
from git_teleport.hub.app import create_app
from git_teleport.hub.settings import Limits, Listener, Storage
from git_teleport.hub.state import Hub, open_hub
from git_teleport.stores.hub.address import hub_url, is_loopback

GRACE = 20  # seconds that requests under way get to finish
_KEEP_ALIVE = 120  # longer than proxies keep theirs, or they would reuse one as it closes


def serve(
    place: Storage, limits: Limits, listener: Listener, ready: Callable[[Hub, str], None]
) -> None:
    """Serve until SIGTERM or SIGINT. `ready` gets the URL once connections are accepted."""
    public_url = listener.public_url and hub_url(listener.public_url)
    check_encryption(listener)
    with _listening(listener) as listening, open_hub(place, limits) as hub:
        if place.schedule_key:
            hub.vault.check()
        # Uploads wait in nameless files, and /tmp may be memory.
        tempfile.tempdir = str(disk.private_directory(place.directory / "tmp"))
        catalog.catch_up(hub)
        config = uvicorn.Config(
            create_app(hub, public_url),
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            server_header=False,
            forwarded_allow_ips=["127.0.0.1", "::1", *listener.trusted_proxies],
            timeout_keep_alive=_KEEP_ALIVE,
            timeout_graceful_shutdown=GRACE,
            ssl_certfile=listener.certificate,
            ssl_keyfile=listener.key,
        )
        server = _Server(config, hub)
        for number in (signal.SIGINT, signal.SIGTERM):  # uvicorn raises them again when it is done
            signal.signal(number, server.handle_exit)
        ready(hub, public_url or _own_url(listener, listening.getsockname()[1]))
        with janitor.running(hub):
            server.run([listening])


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, hub: Hub) -> None:
        super().__init__(config)
        self._hub = hub

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        self._hub.bell.is_closing = True
        super().handle_exit(sig, frame)


def check_encryption(listener: Listener) -> None:
    if listener.certificate:
        try:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(listener.certificate, listener.key, password="")
        except OSError as error:
            raise Failure(
                "tls_error",
                f"the certificate and key cannot be used: {error.strerror}",
                hint="give a PEM chain as --tls-cert, and its unencrypted key as --tls-key",
            ) from None
    elif not is_loopback(listener.host) and not listener.trusted_proxies:
        raise Refusal(
            "insecure_listener",
            f"on '{listener.host}' without TLS, tokens would cross the network unencrypted",
            hint="add --tls-cert and --tls-key, or name the proxy that adds TLS in --trusted-proxy",
        )


@contextlib.contextmanager
def _listening(listener: Listener) -> Iterator[socket.socket]:
    family = socket.AF_INET6 if ":" in listener.host else socket.AF_INET
    # Unless the protocol is named, asyncio leaves Nagle's algorithm on: 40 ms for each answer.
    with socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP) as listening:
        try:
            listening.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            listening.bind((listener.host.strip("[]"), listener.port))
            listening.listen(2048)
        except OSError as error:
            raise Failure(
                "cannot_listen",
                f"cannot listen on {listener.host} port {listener.port}: {error.strerror}",
                hint="choose another --port or --host",
            ) from None
        yield listening


def _own_url(listener: Listener, port: int) -> str:
    host = listener.host.strip("[]")
    if host in ("0.0.0.0", "::"):
        host = socket.gethostname() if listener.certificate else "localhost"
    scheme = "https" if listener.certificate else "http"
    return f"{scheme}://{f'[{host}]' if ':' in host else host}:{port}"
