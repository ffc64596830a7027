import os
import sys

import pytest

from tests.jobs.contract import Contract, output, run, started
from tests.support.sshd import running_sshd

pytestmark = pytest.mark.service


@pytest.fixture(scope="module")
def host(agent_path, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", agent_path)
        with running_sshd(tmp_path_factory.mktemp("sshd")) as server:
            patch.undo()
            yield server


@pytest.fixture
def place(host, laptop):
    laptop.env["GIT_SSH_COMMAND"] = host.ssh_command
    laptop.git("config", "--global", "teleport-env.box.host", host.host)
    laptop.git("config", "--global", "teleport.env", "box")
    return "box"


class TestSsh(Contract):
    pass


def test_one_connection_carries_only_what_is_missing(place, host, laptop):
    laptop.write("big", os.urandom(200_000))
    laptop.commit()
    assert run(laptop, "true")["uploaded_bytes"] > 200_000
    laptop.git("commit", "-q", "--amend", "-m", "reworded")
    logins = host.logins()
    assert run(laptop, "true")["uploaded_bytes"] < 10_000
    assert host.logins() == logins + 1


def test_large_untracked_files_cross_once(place, laptop):
    laptop.write("big", os.urandom(200_000))
    run(laptop, "true")
    laptop.make_wip()
    job = run(laptop, "wc -c <big")
    assert int(output(job)) == 200_000 and job["uploaded_bytes"] < 10_000


def test_job_outlives_the_connection(place, host, laptop, tmp_path):
    laptop.write("../ssh", f'#!/bin/sh\necho $$ >"{tmp_path}/pid"; exec {host.ssh_command} "$@"\n')
    laptop.env["GIT_SSH_COMMAND"] = f"sh {tmp_path}/ssh"
    job = started(laptop, f"echo one; until [ -e {tmp_path}/go ]; do sleep .05; done; echo two")
    os.kill(int((tmp_path / "pid").read_text()), 9)
    (tmp_path / "go").touch()
    assert laptop.json("teleport", "wait", job["id"])["status"] == "completed"
    assert output(job) == "one\ntwo\n"


def test_installs_the_runner(place, host, laptop):
    laptop.teleport("env", "add", "--install", "other", host.host)
    python = host.home / ".local/share/git-teleport/runner/python"
    python.unlink()
    python.write_text(f'#!/bin/sh\nexec "{sys.executable}" -S "$@"\n')  # the standard library alone
    python.chmod(0o700)
    try:
        assert output(run(laptop, "cat a", "--env", "other")) == "a\n"
        first = laptop.json("teleport", "run", "--env=other", "--agent=claude", "-p", "one")
        assert laptop.json("teleport", "say", first["id"], "two")["summary"] == "Turn 2: two"
    finally:
        laptop.run("rm", "-r", host.home / ".local/share/git-teleport/runner")


def test_reports_every_failure_at_once(place, laptop):
    laptop.git("config", "--global", "teleport-env.box.runner", "/nowhere/git-teleport")
    error = laptop.error("teleport", "run", "--", "true", cwd="..")
    assert "not in a git work tree" in error["details"][0] and "--install" in error["details"][1]
