"""How often a command connects to a store, and how much it asks of it."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from git_teleport import Failure
from tests.support.delay_link import DelayLink
from tests.support.flaky_proxy import FlakyProxy
from tests.support.hub import eventually, free_port, hub, start_hub  # noqa: F401
from tests.support.keys import key  # noqa: F401
from tests.support.machines import api
from tests.support.sshd import running_sshd
from tests.sync.conftest import branch

pytestmark = pytest.mark.service


@pytest.fixture
def server(laptop, desktop, origin, tmp_path, key, monkeypatch):  # noqa: F811
    (tmp_path / "sshd").mkdir()
    with running_sshd(tmp_path / "sshd") as server:
        monkeypatch.setenv("GIT_SSH_COMMAND", server.ssh_command)
        monkeypatch.setenv("GIT_TELEPORT_STORE", f"remote:{server.url(origin)}")
        laptop.make_wip()
        yield server


@pytest.mark.slow
def test_each_command_connects_once_and_can_leave_nothing(server, laptop, desktop):
    laptop.git("config", "--global", "teleport.sshPersist", "0")
    branch(desktop, "topic")
    for command in (
        api(laptop).send,
        api(desktop).resume,
        api(desktop).sync,
        api(laptop).sync,
        api(laptop).status,
        lambda: api(laptop).gc(older_than=0),
    ):
        logins = server.logins()
        command()
        assert server.logins() == logins + 1, command
        eventually(lambda: not server.connections())
    assert desktop.state() == laptop.state()
    logins = server.logins()
    laptop.teleport("run", "--", "true")
    eventually(lambda: not server.connections())
    assert server.logins() <= logins + 2  # its supervisor is a process apart


@pytest.mark.slow
def test_a_kept_connection_serves_later_commands_and_is_replaced_when_lost(
    server, laptop, desktop, tmp_path
):
    laptop.teleport("send")  # which reads its output to the end
    trace = tmp_path / "packets"
    desktop.teleport("resume", env={"GIT_TRACE_PACKET": str(trace)})
    assert desktop.state() == laptop.state() and "< version 2" in trace.read_text()
    laptop.teleport("run", "--", "true")
    assert server.logins() == 1

    server.hang_up()
    eventually(lambda: not server.connections())
    laptop.sh("echo more >>a")
    api(laptop).send(), api(desktop).resume()
    assert desktop.state() == laptop.state() and server.logins() == 2


@pytest.mark.slow
def test_a_connection_that_has_gone_silent_is_given_up(server, laptop, desktop, monkeypatch):
    monkeypatch.setenv("GIT_SSH_COMMAND", f"{server.ssh_command} -oServerAliveInterval=1")
    api(laptop).send()
    (parent,) = server.connections()
    children = subprocess.run(["pgrep", "-P", str(parent)], capture_output=True).stdout.split()
    stopped = [parent, *map(int, children)]
    try:
        for pid in stopped:
            os.kill(pid, signal.SIGSTOP)
        api(desktop).resume()
    finally:
        for pid in stopped:
            os.kill(pid, signal.SIGKILL)
    assert desktop.state() == laptop.state() and server.logins() == 2


def test_ssh_asks_its_questions_once_whatever_the_answer(server, laptop, tmp_path, monkeypatch):
    laptop.run("ssh-keygen", "-qp", "-N", "sesame", "-f", server.folder / "user")
    (server.folder / "known_hosts").write_text("")
    asked, answer, askpass = (tmp_path / name for name in ("asked", "answer", "askpass"))
    askpass.write_text(f"""#!/bin/sh
case $1 in *passphrase*) echo passphrase >>{asked}; echo sesame;; *) echo host >>{asked}; cat {answer};; esac
""")
    askpass.chmod(0o755)
    monkeypatch.setenv("GIT_SSH_COMMAND", f"{server.ssh_command} -oBatchMode=no")
    laptop.env |= {"SSH_ASKPASS": str(askpass), "SSH_ASKPASS_REQUIRE": "force"}

    answer.write_text("no\n")
    with pytest.raises(Failure, match="cannot use the remote") as raised:
        api(laptop).send()
    assert "Host key verification failed." in raised.value.details
    answer.write_text("yes\n")
    api(laptop).send()
    assert asked.read_text().split() == ["host", "host", "passphrase"]


def test_a_hub_is_asked_nothing_twice_and_takes_a_sync_at_once(hub, laptop, desktop):  # noqa: F811
    def asked():
        seen, proxy.seen = proxy.seen, []
        return [f"{each.method} {each.path.partition('?')[0].split('/')[2]}" for each in seen]

    with FlakyProxy(hub) as proxy:
        laptop.env = desktop.env = hub.user().at(proxy).env
        laptop.make_wip()
        api(laptop).send()
        assert asked() == ["PUT uploads", "POST sessions"]
        api(desktop).resume()
        assert asked() == ["GET session-ids"]

        for name in "abc":
            laptop.sh(f"git branch topic-{name} $(git commit-tree -m {name} -p HEAD HEAD~:)")
        api(laptop).sync()
        assert asked() == ["GET session-ids", *["PUT uploads"] * 3, "POST sessions"]
        api(desktop).sync()
        assert asked() == ["GET session-ids", *["GET files"] * 2]
    assert desktop.git("branch", "-v") == laptop.git("branch", "-v")


def test_nothing_is_opened_past_a_proxy(hub, laptop):  # noqa: F811
    with DelayLink(hub.port, round_trip=0) as link:
        laptop.env = hub.user().at(link).env | {"all_proxy": f"127.0.0.1:{free_port()}"}
        laptop.git("config", "teleport.retries", "0")
        with pytest.raises(Failure, match="through the proxy"):
            api(laptop).send()
        assert link.traffic.connections == 0


def test_the_connection_that_is_opened_early_is_the_one_used(start_hub, laptop):  # noqa: F811
    certificate, private = map(Path.cwd().joinpath, ("hub.pem", "hub.key"))
    laptop.sh(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=hub"
        f" -addext subjectAltName=IP:127.0.0.1 -keyout {private} -out {certificate}"
    )
    server = start_hub("--tls-cert", certificate, "--tls-key", private)
    with DelayLink(server.port, round_trip=0) as link:
        laptop.env = server.user().env | {"GIT_TELEPORT_STORE": f"https://127.0.0.1:{link.port}"}
        laptop.make_wip()
        with pytest.raises(Failure, match="no secure connection"):
            api(laptop).send()
        laptop.git("config", "teleport.caFile", certificate)
        before = link.traffic
        api(laptop).send()
        assert link.traffic.since(before).connections == 1
