"""A first job on a host starts on its files, and its history follows."""

import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.jobs.contract import output, run, switched_off
from tests.jobs.contract_long import until
from tests.support.hub import eventually
from tests.support.sshd import sshd  # noqa: F401

pytestmark = pytest.mark.service
ALL, SOME = "99999999", 1_000_000
BY_LIBGIT2 = "import pygit2; r = pygit2.Repository('.'); print(len(list(r.walk(r.head.target))))"
QUESTIONS = f"""
{sys.executable} -c "{BY_LIBGIT2}" >../by-libgit2 &
git rev-parse --is-shallow-repository; git describe; git log --format=%s; git blame -s a
git status -sb; git log --format=%s -1 origin/HEAD; wait; cat ../by-libgit2
"""


@pytest.fixture
def valve(sshd, laptop, tmp_path):  # noqa: F811
    """It is shut. The history is far larger than the files, and the upstream is ahead of it."""
    (limit := tmp_path / "limit").write_text("0")
    through = shlex.join([sys.executable, str(Path(__file__).with_name("history_valve.py"))])
    laptop.env["GIT_SSH_COMMAND"] = sshd.ssh_command
    settings = {"host": sshd.host, "runner": f"{through} {limit} | git-teleport"}
    for name, value in (settings | {"directory": str(tmp_path / "host")}).items():
        laptop.git("config", "--global", f"teleport-env.box.{name}", value)
    laptop.git("config", "--global", "teleport.env", "box")
    laptop.write("big", os.urandom(2 * SOME))
    laptop.sh("git add big; git commit -qm big; git tag -am one v1; git rm -q big")
    laptop.sh("git commit -qm small; git commit -q --allow-empty -m ahead; git push -q origin main")
    laptop.sh("git remote set-head origin main; git reset -q --hard HEAD~")
    yield limit
    limit.write_text(ALL)


def in_the_foreground(laptop, script, *options):
    """Returns the client, and its job once that has begun."""
    command = ["git-teleport", "run", *options, "--", "sh", "-ec", f"echo began; {script}"]
    pipes = dict.fromkeys(("stdout", "stderr"), subprocess.PIPE)
    environment = os.environ | laptop.env
    client = subprocess.Popen(command, cwd=laptop.path, env=environment, process_group=0, **pipes)
    assert client.stdout.readline() == b"began\n"
    job_id = client.stderr.readline().split()[1].decode()
    assert b"follows from this machine" in client.stderr.readline()
    return client, laptop.json("teleport", "logs", job_id)


def test_jobs_end_and_land_without_it_and_the_next_finds_it_there(valve, laptop, tmp_path):
    laptop.write("wip", "sent\n")
    first = run(laptop, "echo made >new; ls -i a")
    assert first["uploaded_bytes"] < 20_000
    assert laptop.git("show", f"{first['branch']}:new").strip() == "made"
    assert laptop.git("rev-parse", f"{first['branch']}~2") == laptop.git("rev-parse", "HEAD")
    second = run(laptop, "ls -i a")
    assert output(second) == output(first)
    in_its_shell = ("shell", second["id"], "--", "sh", "-ec")
    early = laptop.teleport(*in_its_shell, "git log", check=False)
    assert early.returncode and "had not come yet" in early.stderr
    valve.write_text(ALL)
    eventually(lambda: any(tmp_path.glob("host/checkouts/*/mirror/.git/tips/*")))
    eventually(lambda: (tmp_path / "host/jobs" / first["id"] / "history-verdict").exists())
    asked = "git describe ${GIT_TELEPORT_BASE:-HEAD}; git log --format=%s origin/HEAD"
    assert laptop.teleport(*in_its_shell, asked).stdout == laptop.sh(asked)
    (laptop.path / "wip").unlink()
    last = run(laptop, f"ls -i a; {QUESTIONS}")
    assert output(last) == output(first) + laptop.run("sh", "-ec", QUESTIONS).stdout
    assert last["uploaded_bytes"] < 20_000


def test_a_job_that_asks_gets_the_answer_though_its_client_dies(valve, laptop, tmp_path):
    valve.write_text(str(SOME))
    client, job = in_the_foreground(laptop, f"{QUESTIONS} git revert --no-edit HEAD >/dev/null")
    with client:
        client.kill()
    [part] = eventually(lambda: list(tmp_path.glob("host/checkouts/*/unfinished/[0-9a-f]*")))
    eventually(lambda: part.stat().st_size >= SOME)
    with switched_off(job):
        valve.write_text("cut")
        eventually(lambda: not valve.exists())
        os.utime(part, (0, 0))
        assert (tmp_path / "host/jobs" / job["id"] / "output").read_text() == "began\nfalse\n"
    valve.write_text(str(SOME + SOME // 10))  # which is too little to begin again
    ended = laptop.json("teleport", "wait", job["id"])
    assert output(job) == "began\n" + laptop.run("sh", "-ec", QUESTIONS).stdout
    assert laptop.git("rev-parse", f"{ended['branch']}:big") == laptop.git("rev-parse", "v1:big")


@pytest.mark.parametrize("project", ["", '[setup]\ncommand = "true"'], ids=["plain", "set up"])
@pytest.mark.parametrize("trouble", ["cancelled", "failed"])
def test_a_job_does_not_wait_for_history_in_vain(valve, laptop, tmp_path, trouble, project):
    valve.write_text(str(SOME))
    laptop.write(".teleport.toml", project)
    stubborn = "trap '' TERM; echo made >new; git describe || :; git add new; git commit -qm saved"
    grace = "20s" if trouble == "cancelled" else "1h"  # half is spent waiting, unless in vain
    client, job = in_the_foreground(laptop, stubborn, f"--grace={grace}")
    with client:
        eventually(lambda: any(tmp_path.glob("host/checkouts/*/1/checkout/new")))
        if trouble == "cancelled":
            laptop.teleport("cancel", job["id"])
        else:
            parts = "host/checkouts/*/unfinished/[0-9a-f]*"
            [part] = eventually(
                lambda: [p for p in tmp_path.glob(parts) if p.stat().st_size >= SOME]
            )
            with open(part, "r+b") as file:
                file.seek(SOME // 2)
                file.write(b"damage")
            valve.write_text(ALL)
    ended = laptop.json("teleport", "wait", job["id"], check=False)
    assert ended["status"] == trouble and "v1" not in output(job)
    if trouble == "cancelled":
        assert "had not come yet" in ended["notes"][0]
    else:
        assert "its history could not be taken in" in ended["summary"]
    assert "saved" in laptop.git("log", "--format=%s", f"HEAD..{ended['branch']}")
    assert laptop.git("show", f"{ended['branch']}:new").strip() == "made"


def test_an_agents_next_turn_waits_again_after_an_interruption(valve, laptop, tmp_path):
    (agent := tmp_path / "agent").write_text(f"""
case $1 in
*second*) sleep 0.5; touch {tmp_path}/second; git describe;;
*) touch {tmp_path}/first; sleep 300;;
esac""")
    laptop.git("config", "--global", "teleport-agent.own.command", f"sh {agent} {{prompt}}")
    command = ["git-teleport", "run", "--grace=0s", "--agent=own", "-p", "first"]
    options = {"cwd": laptop.path, "env": os.environ | laptop.env, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, **options) as client:
        eventually((tmp_path / "first").exists)
        laptop.teleport("say", "-b", "--interrupt", "second")
        eventually((tmp_path / "second").exists)
        valve.write_text(ALL)
        assert laptop.git("describe") in client.communicate()[0].decode()


def test_ctrl_c_leaves_the_connection_that_brings_it(valve, laptop, tmp_path):
    saving = f"trap 'touch {tmp_path}/told; git describe >saved; exit' TERM; touch ready"
    client, job = in_the_foreground(laptop, f"{saving}; sleep 300 & wait", "--grace=100s")
    with client:
        eventually(lambda: any(tmp_path.glob("host/checkouts/*/1/checkout/ready")))
        [ssh] = laptop.run("pgrep", "-g", client.pid, "-x", "ssh").stdout.split()
        os.killpg(client.pid, signal.SIGINT)
        eventually((tmp_path / "told").exists)
        assert ssh in laptop.run("pgrep", "-x", "-r", "R,S,D", "ssh").stdout.split()
        valve.write_text(ALL)
        client.communicate()
    ended = laptop.json("teleport", "wait", job["id"], check=False)
    assert laptop.git("show", f"{ended['branch']}:saved") == laptop.git("describe")


def test_a_shell_that_outwaits_its_job_is_told_why_git_failed(valve, laptop, tmp_path):
    client, job = in_the_foreground(laptop, until(tmp_path / "go"))
    with client:
        asking = f"touch {tmp_path}/go; git show HEAD~"
        shell = laptop.teleport("shell", job["id"], "--", "sh", "-c", asking, check=False)
    assert shell.returncode and shell.stderr.count("had not come yet") == 1


@pytest.mark.parametrize("option", ["--background", "--timeout=10m"])
def test_a_job_that_cannot_wait_for_it_has_it_all_first(valve, laptop, option):
    assert run(laptop, "true", option)["uploaded_bytes"] > 2 * SOME
