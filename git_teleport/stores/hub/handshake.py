"""Connecting before there is anything to ask. requests has no call for that, so this uses its pool.

Whatever goes wrong here, the first request connects as usual, and says why it cannot.
"""

import contextlib
from typing import Any

import requests

from git_teleport.background import Background


class Handshake:
    def __init__(self, http: requests.Session, url: str, timeout: float) -> None:
        self._started = Background(1).start(lambda: _connect(http, url, timeout))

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


def _connect(http: requests.Session, url: str, timeout: float) -> tuple[Any, Any]:
    adapter: Any = http.get_adapter(url)
    request = requests.Request("GET", url).prepare()
    pool = adapter.get_connection_with_tls_context(request, http.verify)
    adapter.cert_verify(pool, url, http.verify, None)
    connection = pool._get_conn()
    connection.timeout = timeout
    try:
        connection.connect()
    except BaseException:
        connection.close()
        raise
    return pool, connection
