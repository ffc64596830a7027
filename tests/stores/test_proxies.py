"""Which proxy a request to a hub goes through."""

import contextlib
import select
import socket
import socketserver
import threading

import pytest

from git_teleport import caller
from git_teleport.errors import Failure
from git_teleport.repo.config import Config
from git_teleport.stores.hub.proxies import proxies_for
from tests.stores.contract import content_of, file_with, publish
from tests.support.hub import free_port, hub  # noqa: F401


class Socks5(socketserver.StreamRequestHandler):
    """Notes the port that was asked for, and connects to that on loopback."""

    rbufsize = 0

    def handle(self):
        self.rfile.read(self.rfile.read(2)[1])
        self.wfile.write(b"\5\0")
        is_name = self.rfile.read(4)[3] == 3
        self.rfile.read(self.rfile.read(1)[0] if is_name else 4)
        self.server.ports.append(port := int.from_bytes(self.rfile.read(2)))
        with socket.create_connection(("127.0.0.1", port)) as far, contextlib.suppress(OSError):
            self.wfile.write(b"\5\0\0\1" + bytes(6))
            other = {far: self.request, self.request: far}
            while chunk := (ready := select.select(other, [], [])[0][0]).recv(1 << 16):
                other[ready].sendall(chunk)


@pytest.fixture
def socks():
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Socks5) as server:
        server.daemon_threads, server.ports = True, []
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("scheme", ["socks5", "socks5h"])
def test_each_caller_has_its_own_socks_proxy(hub, socks, tmp_path, scheme):  # noqa: F811
    user = hub.user()
    with caller.acting_in(
        tmp_path, {"ALL_PROXY": f"{scheme}://127.0.0.1:{socks.server_address[1]}"}
    ):
        proxied = user.store()
    session = publish(user.store(), file_with(tmp_path, b"seed"))
    assert socks.ports == []
    assert content_of(proxied, session.file_ids[0]) == b"seed"
    assert set(socks.ports) == {hub.port}


@pytest.mark.parametrize("proxy", ["socks5://{}", "gopher://{}", "http://[{}", "http://{}x"])
def test_a_broken_proxy_is_blamed_and_its_password_not_shown(hub, tmp_path, proxy):  # noqa: F811
    environment = {"all_proxy": proxy.format(f"me:hunter2@127.0.0.1:{free_port()}")}
    with caller.acting_in(tmp_path, environment), pytest.raises(Failure, match="proxy") as raised:
        hub.user().store(retries=0).identity()
    assert "hunter2" not in repr(vars(raised.value))


@pytest.mark.parametrize(
    ("no_proxy", "host", "is_direct"),
    [
        ("*", "hub.corp.invalid", True),
        ("a.invalid, .CORP.invalid", "hub.corp.invalid", True),
        ("corp.invalid", "hub.corp.invalid", True),
        ("corp.invalid", "megacorp.invalid", False),
        ("hub.invalid:8443", "hub.invalid:8443", True),
        ("hub.invalid:8443", "hub.invalid:9443", False),
        ("127.0.0.0/30", "127.0.0.3", True),
        ("127.0.0.0/30", "127.0.0.4", False),
        ("::1", "[::1]:8443", True),
        ("", "hub.invalid", False),
    ],
)
def test_no_proxy(tmp_path, no_proxy, host, is_direct):
    with caller.acting_in(tmp_path, {"https_proxy": "localhost:3128", "NO_PROXY": no_proxy}):
        chosen = proxies_for(f"https://{host}", Config(b""))
    assert chosen == ({} if is_direct else {"all": "http://localhost:3128"})


def test_the_processs_own_proxy_is_not_the_callers(tmp_path, monkeypatch):
    monkeypatch.setenv("https_proxy", "localhost:3128")
    with caller.acting_in(tmp_path, {}):
        assert proxies_for("https://hub.invalid", Config(b"")) == {}
