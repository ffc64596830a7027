"""Connecting before there is anything to ask. requests has no call for that, so this uses its pool.

Whatever goes wrong here, the first request connects as usual, and says why it cannot.
"""

import contextlib
import socket
from typing import Any

import requests

from git_teleport.background import Background
from git_teleport.stores.hub.dialling import Dialled


class Handshake:
    def __init__(self, http: requests.Session, url: str, dialled: Dialled) -> None:
        self._started = Background(1).start(lambda: _connect(http, url, dialled.result()))

    def finish(self) -> None:
        """Wait for it, and leave the connection where the next request will find it."""
        with contextlib.suppress(Exception):
            pool, connection = self._started.result()
            # TLS tickets may have come since, and the pool takes unread input for a hang-up.
            connection.sock.setblocking(False)
            try:
                connection.sock.recv(1)
                connection.close()  # it has hung up, or spoken unasked
            except OSError:
                connection.sock.settimeout(connection.timeout)
            pool._put_conn(connection)


def _connect(http: requests.Session, url: str, plain: socket.socket) -> tuple[Any, Any]:
    with contextlib.ExitStack() as on_failure:
        on_failure.callback(plain.close)
        adapter: Any = http.get_adapter(url)
        request = requests.Request("GET", url).prepare()
        pool = adapter.get_connection_with_tls_context(request, http.verify)
        adapter.cert_verify(pool, url, http.verify, None)
        connection = pool._get_conn()
        on_failure.callback(connection.close)
        for option in connection.socket_options:
            plain.setsockopt(*option)
        connection.timeout, connection._new_conn = plain.gettimeout(), lambda: plain
        connection.connect()  # which checks the certificate as ever
        del connection._new_conn
        on_failure.pop_all()
    return pool, connection
