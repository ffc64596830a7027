"""Which runs of ssh may share a connection. Only `ssh -G` runs here, which contacts nothing."""

import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from git_teleport.repo import shared_ssh, urls
from git_teleport.repo.config import Config
from git_teleport.repo.shared_ssh import SshCall, one_command, shared_connection
from git_teleport.stores.remote.route import route_to

pytestmark = pytest.mark.skipif(not shutil.which("ssh"), reason="needs ssh")
ACCOUNTS = """\
Host work
  IdentityFile work-key
Host *
  HostName 127.0.0.1
  IdentityAgent none
"""


def socket_of(host="box", options="", config=ACCOUNTS, persist=60, program="ssh"):
    Path("config").write_text(config)
    connection = shared_connection(SshCall(f"{program} -F config {options}", (host,)), persist)
    return connection and Path(connection.options[1].removeprefix("-oControlPath="))


@pytest.mark.parametrize(
    ("own", "expected"),
    [
        ("", {"serveraliveinterval 5", "serveralivecountmax 3", "connecttimeout 20"}),
        ("ServerAliveCountMax 40", {"serveraliveinterval 5", "serveralivecountmax 40"}),
        ("ServerAliveInterval 60", {"serveraliveinterval 60", "connecttimeout 20"}),
        ("BatchMode yes", {"serveraliveinterval 5"}),
        ("BatchMode yes\nConnectTimeout 300", {"serveraliveinterval 5", "connecttimeout 300"}),
        ("ControlMaster no", {"serveraliveinterval 15"}),
        ("ControlMaster no\nConnectTimeout 90", {"connecttimeout 90"}),
    ],
)
def test_the_users_own_timeouts_stand(own, expected):
    Path("config").write_text(f"{own}\n{ACCOUNTS}")
    shared = shared_connection(call := SshCall("ssh -F config", ("box",)), 60)
    ours = shared_ssh.default_timeouts(call, ServerAliveInterval=15, ConnectTimeout=20)
    command = ["ssh", "-GF", "config", *(shared.options if shared else ()), *ours, "box"]
    assert expected <= set(subprocess.check_output(command, text=True).splitlines())


def test_only_the_same_way_to_the_same_account_is_shared(monkeypatch):
    Path("work-key").write_text("one")
    usual = socket_of("work")
    assert socket_of("work", "-o BatchMode=yes -o ConnectTimeout=30") == usual  # the service's
    found = [usual, socket_of("home"), socket_of("me@work"), socket_of("work", "-p 2222")]
    found.append(socket_of("work", "-i config"))
    found.append(socket_of("work", config=f"Host jump\n  User other\n{ACCOUNTS}"))
    Path("other-key").write_text("two")
    os.replace("other-key", "work-key")
    found.append(socket_of("work"))
    monkeypatch.setenv("SSH_AUTH_SOCK", "another-agent")
    found.append(socket_of("work"))
    for profile in ("staging", "production"):
        monkeypatch.setenv("CLOUD_PROFILE", profile)
        found.append(socket_of("work", "-oProxyCommand=false"))
    awake = time.monotonic
    monkeypatch.setattr(shared_ssh.time, "monotonic", lambda: awake() - 600)  # it has slept
    found.append(socket_of("work"))
    assert None not in found and len(set(found)) == len(found)


def test_a_key_may_be_named_by_a_variable_or_a_token(monkeypatch):
    config, found = "Host *\n  IdentityFile ${ACCOUNT}-%r\n  IdentityAgent none\n", []
    for account in ("work", "home"):
        monkeypatch.setenv("ACCOUNT", account)
        found.append(socket_of("me@box", config=config))
    for key in ("one", "two"):
        Path(key).write_text(key)
        os.replace(key, "home-me")
        found.append(socket_of("me@box", config=config))
    assert None not in found and len(set(found)) == len(found)


def test_the_users_own_view_on_sharing_stands():
    for line in (
        "ControlMaster auto",
        "ControlPath ~/%C",
        "ControlPersist 1h",
        "controlmaster=no",
        'ControlPath "none"',
        "ControlPersist no",
    ):
        Path("included").write_text(f"{line}\n")
        assert socket_of(config=f"Include {Path.cwd()}/included\n") is None, line
    assert socket_of(config="# ControlMaster no\n", options="-oStrictHostKeyChecking=yes")
    for options in ("-oControlMaster=no", "-S none", "-qS none", "| cat", "-oNoSuchOption=1", "'"):
        assert socket_of(options=options) is None, options
    for program in ("plink", "ssh.exe", "sshpass -e ssh", "./missing/ssh"):
        assert socket_of(program=program) is None, program


def test_what_is_not_to_be_kept_is_shared_within_one_command_only():
    for unkept in ({"persist": 0}, {"options": "-A"}, {"options": "-L 8000:127.0.0.1:80"}):
        assert socket_of(**unkept) is None
        with one_command():
            first = socket_of(**unkept)
            assert first and socket_of(**unkept) == first
        with one_command():
            assert socket_of(**unkept) not in (first, None)


def test_sockets_are_in_a_short_and_private_place(monkeypatch, tmp_path):
    usual = socket_of().parent
    assert usual.stat().st_mode & 0o777 == 0o700
    with tempfile.TemporaryDirectory(dir="/tmp") as runtime:
        monkeypatch.setenv("XDG_RUNTIME_DIR", runtime)
        folder = socket_of().parent
        assert folder == Path(runtime, "git-teleport")
        folder.chmod(0o755)
        assert socket_of().parent == usual
        folder.rmdir()
        folder.symlink_to(usual)
        assert socket_of().parent == usual
    for name in ("x" * 60, "a b", "%h"):
        (tmp_path / name).mkdir()
        monkeypatch.setenv("XDG_RUNTIME_DIR", str(tmp_path / name))
        assert socket_of().parent == usual


@pytest.mark.parametrize(
    "url",
    ["box:a", "me@box:/a:b", "ssh://box/a", "ssh://me@box:2222/~/a", "git+ssh://box/a", "gh:a"],
)
def test_the_host_is_the_one_that_git_names(repo, url, tmp_path, monkeypatch):
    monkeypatch.chdir(repo.path)
    (program := tmp_path / "ssh").write_text(f'#!/bin/sh\necho "$@" >{tmp_path}/asked; exit 1\n')
    program.chmod(0o755)
    repo.sh(f"""
git remote add far {url}; git config core.sshCommand {program}; git config protocol.version 0
git config url.short:.insteadOf gh; git config url.git@reader:.insteadOf gh:
git config url.ssh://writer:22/.pushInsteadOf gh:""")
    route = route_to("far", Config.read())
    for direction, *arguments in (("fetch", "far"), ("push", "far", "main")):
        repo.run("git", direction, *arguments, check=False)
        asked = (tmp_path / "asked").read_text().partition(" git-")[0]
        assert route.ssh[direction].destination == tuple(asked.split())
    repo.git("config", "ssh.variant", "plink")
    assert not route_to("far", Config.read()).ssh


def test_other_urls_name_no_ssh_host():
    others = ("https://box/a", "/a:b", "./box:a", "ext::ssh box", "-oX=y:a", "ssh://b%6fx/a")
    assert not any(map(urls.ssh_destination, others))
