"""The git-remote store over git's own http backend, behind a password."""

import base64
import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from git_teleport.errors import Failure
from git_teleport.repo.config import Config
from git_teleport.stores.choose import open_store
from tests.stores.contract import content_of, file_with, publish
from tests.support.keys import key  # noqa: F401

pytestmark = pytest.mark.usefixtures("key")
AUTHORIZATION = f"Basic {base64.b64encode(b'user:hunter2').decode()}"


class Backend(BaseHTTPRequestHandler):
    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.headers.get_all("Authorization") != [AUTHORIZATION]:
            self.wfile.write(b"HTTP/1.0 401 No\r\nWWW-Authenticate: Basic realm=git\r\n\r\n")
            return
        path, _, query = self.path.partition("?")
        variables = {
            "GIT_PROJECT_ROOT": self.server.root,
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
            "REMOTE_USER": "user",
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
        }
        command = ["git", "http-backend"]
        reply = subprocess.run(command, input=body, env=os.environ | variables, capture_output=True)
        self.wfile.write(b"HTTP/1.0 200 OK\r\n" + reply.stdout)

    do_GET = do_POST = answer


@pytest.fixture
def address(laptop, tmp_path, monkeypatch):
    monkeypatch.chdir(laptop.path)
    with ThreadingHTTPServer(("127.0.0.1", 0), Backend) as server:
        server.root = str(tmp_path)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize(
    ("scope", "name", "value"),
    [
        ("--local", "credential.helper", "!printf 'username=user\\npassword=hunter2\\n' #"),
        ("--local", "http.http://{}/.extraHeader", f"Authorization: {AUTHORIZATION}"),
        ("--global", "http.extraHeader", f"Authorization: {AUTHORIZATION}"),
    ],
)
def test_gits_own_credentials_serve(laptop, address, tmp_path, scope, name, value):
    laptop.git("config", scope, name.format(address), value)
    laptop.git("remote", "set-url", "origin", f"http://{address}/origin.git")
    store = open_store("remote:origin", Config.read())
    first = publish(store, file_with(tmp_path, b"base"))
    second = publish(store, bases=first.file_ids)
    store.delete_session(first.id)
    assert list(store.sessions()) == [second]
    assert content_of(store, second.file_ids[0]) == b"base"


def test_a_password_in_the_url_is_never_shown(address):
    store = open_store(f"remote:http://user:hunter2@{address}/origin.git", Config.read())
    assert store.location == f"remote:http://{address}/origin.git"
    assert store.session(publish(store).id)
    store = open_store(f"remote:http://hunter3@{address}/origin.git", Config.read())
    with pytest.raises(Failure, match="cannot use the remote") as raised:
        publish(store)
    assert "hunter3" not in repr(vars(raised.value))
