"""A terminal and a port, when the ssh under them is killed."""

import os
import signal
import sys

import pytest

from tests.jobs.contract_interactive import ECHO_SERVER, api, exchange, shell_at
from tests.support.hub import eventually, free_port
from tests.support.sshd import running_sshd

pytestmark = pytest.mark.service


def test_both_come_back_by_themselves_or_with_attach(laptop, tmp_path):
    pids, down, ssh = tmp_path / "pids", tmp_path / "down", tmp_path / "ssh"
    here, there = free_port(), free_port()
    laptop.write("server.py", ECHO_SERVER)

    def cut():
        living = pids.read_text().split()
        pids.unlink()
        for pid in living:
            os.kill(int(pid), signal.SIGKILL)

    (tmp_path / "sshd").mkdir()
    with running_sshd(tmp_path / "sshd") as host:
        ssh.write_text(f'[ -e {down} ] && exit 255; echo $$ >>{pids}; exec {host.ssh_command} "$@"')
        laptop.env["GIT_SSH_COMMAND"] = f"sh {ssh}"
        laptop.git("config", "teleport-env.box.host", host.host)
        with shell_at(laptop) as user:
            user.type(f"git teleport run --env box -t -L {here}:{there} -- sh; echo status $?\n")
            eventually(lambda: user.is_raw)
            user.type(f"kept=yes; {sys.executable} server.py {there} &\r")
            user.expect("listening")
            assert exchange(here, b"one") == b"eno"
            cut()
            user.type("echo $kept-$((1+1))\r")
            user.expect("yes-2")
            assert exchange(here, b"two") == b"owt"

            down.touch()
            cut()
            user.expect("the job goes on")
            user.expect("status 128")
            assert not user.is_raw
            down.unlink()
            user.type(f"git teleport attach {api(laptop).sessions()[0].id}; echo status $?\n")
            user.expect("yes-2")
            user.type("echo $kept-$((1+2)); exit 7\r")
            user.expect("yes-3")
            user.expect("status 7")
