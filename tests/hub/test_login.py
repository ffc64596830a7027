"""Tokens: making them, keeping them, and where they may travel."""

import os
import pty
import re
import shutil
import signal
import subprocess
import sys
import termios

import pytest

from git_teleport.hub import extras, server
from git_teleport.hub.settings import Listener
from git_teleport.repo.config import Config
from git_teleport.seed.secrets import find_secrets
from git_teleport.stores.hub.address import hub_url
from git_teleport.stores.hub.proxies import proxies_for
from git_teleport.stores.hub.token_storage import clean_token
from tests.hub.steps import code_of
from tests.support.flaky_proxy import Answer, FlakyProxy
from tests.support.hub import eventually


def read_until(terminal, ending):
    shown = b""
    while ending not in shown:
        shown += os.read(terminal, 4096)
    return shown.decode()


def in_terminal(*arguments):
    terminal, line = pty.openpty()
    process = subprocess.Popen(
        ["git-teleport", *arguments], stdin=line, stdout=line, stderr=line, start_new_session=True
    )
    os.close(line)
    return process, terminal


def files_with(folder, text):
    return [p for p in folder.rglob("*") if p.is_file() and text.encode() in p.read_bytes()]


@pytest.mark.service
def test_login_keeps_the_token_in_the_keyring_until_logout(user, laptop, secret_service, home):
    laptop.env |= secret_service.env
    assert laptop.error("teleport", "login", user.url, input="gtp_wrong")["code"] == "unauthorized"
    assert f"as {user.name}" in laptop.teleport("login", f"{user.url}/", input=user.token).stdout
    assert files_with(home, user.token) == []
    assert laptop.json("teleport", "send")["id"] == next(user.store().sessions()).id
    assert laptop.json("teleport", "logout")["removed"]
    assert laptop.error("teleport", "send")["code"] == "not_logged_in"
    secret_service.lock()
    locked = laptop.error("teleport", "login", input=user.token)
    assert (locked["code"], "--plaintext" in locked["hint"]) == ("no_keyring", True)


def test_a_token_goes_in_a_file_only_when_asked(user, shell, home):
    error = shell.error("teleport", "login", user.url, input=user.token)
    assert error["code"] == "no_keyring"
    assert "GIT_TELEPORT_TOKEN" in error["hint"]
    assert files_with(home, user.token) == []
    shell.git("config", "--global", "teleport.store", "/elsewhere")
    process, terminal = in_terminal("login", "--plaintext", user.url)
    shown = read_until(terminal, b"Token for")
    # Some versions of click prompt first, and then discard what was typed before echo went off.
    eventually(lambda: not termios.tcgetattr(terminal)[3] & termios.ECHO)
    os.write(terminal, f"{user.token}\n".encode())
    assert user.token not in shown + read_until(terminal, b"Logged in")
    assert process.wait(30) == 0
    (kept,) = files_with(home, user.token)
    assert kept.stat().st_mode & 0o777 == 0o600
    assert shell.git("config", "teleport.store") == "/elsewhere"
    assert shell.error("teleport", "share", "--store", user.url, "a", "b")["code"] == "not_found"
    shell.teleport("logout", user.url)
    assert not kept.exists()


def test_a_first_start_at_a_terminal_shows_a_token(shell, tmp_path):
    process, terminal = in_terminal("serve", "--port", "0", "--data", tmp_path / "data")
    try:
        shown = read_until(terminal, b"git teleport login")
        url, token = re.search(r"(http://[\d.:]+).*(gtp_\w+)", shown, re.S).groups()
        assert shell.json("teleport", "login", "--plaintext", url, input=token)["default"]
    finally:
        process.send_signal(signal.SIGINT)
    assert process.wait(30) == 0


def test_tokens_are_created_listed_and_revoked(hub, user, shell):
    data = ("--data", hub.data)
    printed = shell.teleport("token", "create", "ci", "--scope", "read,worker", *data).stdout
    assert re.fullmatch(r"gtp_\w{40,}\n", printed)
    assert len(list(find_secrets(printed.encode()))) == 1
    store = user._replace(token=printed.strip()).store()
    assert store.identity()[:2] == ("ci", ("read", "worker"))
    listing = shell.teleport("token", "list", *data).stdout
    assert printed.strip() not in listing
    shell.teleport("token", "revoke", re.search(r"(\w+) +ci +read,worker", listing)[1], *data)
    assert code_of(store.identity) == "unauthorized"
    assert code_of(hub.user(lifetime=0).store().identity) == "unauthorized"


@pytest.mark.parametrize("text", ["gtp_a", "\ufeffgtp_a\r\n", "\n  gtp_a \n\n"])
def test_a_token_may_be_saved_by_any_editor(text):
    assert clean_token(text, "stdin") == "gtp_a"


@pytest.mark.parametrize("text", ["", "gtp_a\nX: y", "gtp_é"])
def test_what_is_no_token_is_refused(text):
    assert code_of(clean_token, text, "stdin") == "bad_token"


def test_a_url_has_one_spelling():
    assert hub_url("HTTPS://Hub.invalid:443/team/") == "https://hub.invalid/team"
    assert hub_url("http://[::1]:80") == "http://[::1]"


def test_plain_http_is_only_for_loopback():
    for host in ("hub.invalid", "localhost.invalid", "127.0.0.1.invalid"):
        assert code_of(hub_url, f"http://{host}") == "insecure_url"
    for url in ("http://127.0.0.1@hub.invalid", "https://hub.invalid?x", "hub.invalid"):
        assert code_of(hub_url, url) == "bad_url"
    assert code_of(server.check_encryption, Listener("hub.invalid")) == "insecure_listener"


def test_a_token_follows_no_redirect(hub, user, proxy):
    with FlakyProxy(hub) as elsewhere:
        proxy.fail(Answer(307, [("Location", f"{elsewhere.url}/v1/me")]))
        assert code_of(user.at(proxy).store().identity) == "redirected"
        assert elsewhere.seen == []


def test_netrc_does_not_replace_the_token(user, home):
    (home / ".netrc").write_text("machine 127.0.0.1 login a password b\n")
    assert user.store().identity().user == user.name


def test_a_proxy_is_used_unless_it_would_see_the_token(user, proxy, monkeypatch):
    monkeypatch.setenv("http_proxy", proxy.url)
    user.store().identity()
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    user.store().identity()
    assert len(proxy.seen) == 1
    monkeypatch.delenv("no_proxy")
    far = Config(b"http.proxy\nproxy.invalid:3128\0")
    assert proxies_for(user.url, far) == {}
    assert proxies_for("https://hub.invalid", far) == {"all": "http://proxy.invalid:3128"}


@pytest.mark.service
@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_tls_with_a_private_authority(start_hub, shell, tmp_path, monkeypatch):
    shell.sh(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=hub"
        " -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"
    )
    user = start_hub("--tls-cert", "cert.pem", "--tls-key", "key.pem").user()
    assert code_of(user.store().identity) == "tls_error"
    assert user.store(caFile=tmp_path / "cert.pem").identity().user == user.name
    assert code_of(user.store, caFile="missing.pem") == "bad_config"
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "cert.pem"))
    assert user.store().identity().user == user.name


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    assert code_of(extras.require, "postgres") == "missing_extra"


def test_work_goes_through_a_hub_to_another_user(hub, user, laptop, desktop):
    other = hub.user()
    laptop.make_wip()
    sent = laptop.json("teleport", "send", "-m", "half done", env=user.env)
    assert desktop.error("teleport", "resume", sent["id"], env=other.env)["code"] == "not_found"
    laptop.teleport("share", sent["id"], other.name, env=user.env)
    desktop.teleport("resume", sent["id"], env=other.env)
    assert desktop.state() == laptop.state()
    desktop.write("untracked", "theirs")
    assert desktop.json("teleport", "send", env=other.env)["id"] != sent["id"]
