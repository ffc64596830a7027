import getpass
import os
import shutil
import sys
from pathlib import Path

import pytest

from git_teleport.environments.definition import Assignment, Definition
from git_teleport.environments.shell import Ssh
from tests.integration.terminal import terminal
from tests.jobs.contract import RemoteContract, output, run, started, switched_off
from tests.jobs.contract_long import Slots
from tests.jobs.contract_view import Ran
from tests.support.hub import eventually
from tests.support.repos import Repo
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


@pytest.fixture(scope="class")
def bare_python(host):
    verbose = f"{host.ssh_command} -v"  # whose master keeps its stderr, and is not to be waited for
    settings = (Assignment("sshCommand", verbose), Assignment("sshPersist", "1h"))
    install = Ssh(Definition(host.host, "ssh", settings))
    install.install(interactive=False)
    python = host.home / ".local/share/git-teleport/runner/python"
    python.unlink()
    python.write_text(f'#!/bin/sh\nexec "{sys.executable}" -S "$@"\n')
    python.chmod(0o700)
    yield
    shutil.rmtree(python.parent)


@pytest.mark.usefixtures("bare_python")
class TestSsh(RemoteContract, Slots):
    """As `env add --install` leaves a host: with no package but the standard library."""


def test_one_connection_carries_only_what_is_missing(place, host, laptop):
    laptop.write("big", os.urandom(200_000))
    laptop.commit()
    assert run(laptop, "true")["uploaded_bytes"] > 200_000
    laptop.git("commit", "-q", "--amend", "-m", "reworded")
    logins = host.logins()
    assert run(laptop, "true")["uploaded_bytes"] < 10_000
    assert host.logins() == logins  # the first one was kept


def test_a_squashed_job_does_not_cut_the_history_of_later_ones(place, laptop):
    assert output(run(laptop, "git log --format=%s", "--scope=squashed")) == "two\n"
    laptop.git("commit", "-q", "--allow-empty", "-m", "three")
    assert output(run(laptop, "git log --format=%s")) == "three\ntwo\none\n"


def test_a_remote_command_and_a_user_name_with_an_at_sign_are_no_obstacle(place, host, laptop):
    # The first user that ssh is given counts, and so the login succeeds.
    options = f"-l {getpass.getuser()} -F {laptop.path.parent}/config"
    laptop.write("../config", f"RemoteCommand tmux attach\n{host.config.read_text()}")
    laptop.env["GIT_SSH_COMMAND"] = f"ssh {options}"
    laptop.teleport("env", "add", "campus", f"me@example.edu@{host.host}")
    assert output(run(laptop, "cat a", "--env=campus")) == "a\n"


def test_refs_follow_rewrites_and_outlast_damage_on_the_host(place, host, laptop, tmp_path):
    laptop.sh("git switch -qc topic; git commit -q --allow-empty -m one; git push -qu origin HEAD")
    script = "git log --format=%s -1 @{u}; git describe --tags --abbrev=0 @{u}"
    laptop.git("tag", "-am", "tag", "v1")
    assert output(run(laptop, script)) == "one\nv1\n"
    laptop.git("commit", "-q", "--amend", "--allow-empty", "-m", "two")
    top = Path(output(run(laptop, "pwd")).strip())
    shutil.rmtree(top.parents[2] / "mirror")
    assert output(run(laptop, script)) == "one\nv1\n"
    for pack in top.parents[2].glob("kept/*"):
        pack.unlink()
        pack.touch()
    assert "branches and tags" in run(laptop, "true")["notes"][0]
    assert output(run(laptop, script)) == "one\nv1\n"


def test_a_host_keeps_jobs_where_it_is_told_and_uses_that_python(place, host, laptop, tmp_path):
    laptop.write("../py 3", f'#!/bin/sh\nexport BY=mine; exec "{sys.executable}" "$@"\n')
    (tmp_path / "py 3").chmod(0o700)
    added = laptop.teleport("env", "add", place, "--python=/nowhere", "--link=data=~/none")
    assert "no Python 3.11 or later at '/nowhere'" in added.stderr
    laptop.teleport("env", "add", place, f"--python={tmp_path}/py 3", "--directory=~/scratch")
    assert f"no '{host.home}/none'" in laptop.error("teleport", "run", "true")["message"]
    laptop.teleport("env", "add", place, "--link=data=", "--link=d=/")
    assert "'d' cannot be linked" in laptop.error("teleport", "run", "-n", "true")["message"]
    laptop.teleport("env", "add", place, "--link=d=")
    assert output(run(laptop, "echo $BY $PWD")).startswith(f"mine {host.home}/scratch/checkouts/")


def test_a_partial_clones_job_has_its_new_tags_and_is_told_of_main(place, laptop, origin, tmp_path):
    laptop.sh("git tag -am old v1; echo 1 >a; git commit -qam 1; git branch topic")
    laptop.sh("echo 2 >a; git commit -qam 2; git push -q --tags origin main topic")
    laptop.git("-C", origin, "config", "uploadpack.allowFilter", "true")
    clone = Repo.clone(f"file://{origin}", tmp_path / "clone", "--filter=blob:none", "-btopic")
    clone.env = laptop.env
    clone.git("tag", "-am", "new", "v2")
    ran = Ran(clone, "git describe")
    assert (ran.log, ran.notes) == ("v2\n", "") and "--source would" in ran.warnings[0]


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


def test_a_runner_that_an_earlier_release_installed_stays_for_its_queued_jobs(place, host, laptop):
    installed = host.home / ".local/share/git-teleport/runner"
    (earlier := installed / "git_teleport").mkdir(parents=True)
    (installed / "python").symlink_to(sys.executable)
    try:
        assert output(run(laptop, "cat a")) == "a\n"
        assert earlier.exists()
    finally:
        laptop.run("rm", "-r", installed)


def test_a_cancel_that_cannot_get_through_says_what_will_happen(place, host, laptop, tmp_path):
    script = f'[ ! -e {tmp_path}/down ] || exit 255; echo $$ >{tmp_path}/pid; exec {host.ssh_command} "$@"'
    laptop.write("../ssh", script)
    laptop.env["GIT_SSH_COMMAND"] = f"sh {tmp_path}/ssh"
    job = started(laptop, "echo began; sleep 300")
    (tmp_path / "down").touch()
    os.kill(int((tmp_path / "pid").read_text()), 9)
    error = laptop.error("teleport", "cancel", job["id"])
    assert "not cancelled yet" in error["message"] and "will be cancelled" in error["hint"]
    (tmp_path / "down").unlink()
    eventually(lambda: (Path(job["output_file"]).parent / "ended").exists())
    assert laptop.json("teleport", "show", job["id"])["status"] == "cancelled"


@pytest.mark.parametrize("name", ["INT", "KILL"])
def test_jobs_of_a_launch_that_is_cut_short_are_announced_and_recorded_whole(
    place, host, laptop, desktop, tmp_path, name
):
    """The second connection is made once both jobs have started."""
    count = f"echo >>{tmp_path}/count; [ $(wc -l <{tmp_path}/count) -ne 2 ]"
    laptop.write("../ssh", f'{count} || kill -{name} $PPID; exec {host.ssh_command} "$@"')
    laptop.env["GIT_SSH_COMMAND"] = f"sh {tmp_path}/ssh"
    laptop.write("a", "sent\n")
    said = laptop.teleport("run", "--matrix=N=1,2", "sleep", "300", check=False).stderr
    ids = [each["id"] for each in laptop.json("teleport", "list")]
    assert len(ids) == 2
    desktop.teleport("resume", ids[0])
    assert desktop.read("a") == "sent\n"
    if name == "INT":
        assert all(f"{each} may have started, and is being cancelled" in said for each in ids)
    else:
        laptop.teleport("cancel", *ids)
    ended = laptop.json("teleport", "wait", *ids, check=False)
    assert [each["status"] for each in ended] == ["cancelled"] * 2


def test_a_record_never_chooses_the_host_to_connect_to(place, host, laptop, other_machine):
    job = started(laptop, "echo began; sleep 300")
    other_machine.teleport("env", "remove", "box")
    logins = host.logins()
    assert "env add" in other_machine.error("teleport", "logs", job["id"])["hint"]
    assert host.logins() == logins
    other_machine.teleport("env", "add", "called-otherwise", host.host)
    assert other_machine.json("teleport", "cancel", job["id"])["status"] == "cancelled"


def test_a_result_that_another_machine_took_and_deleted_keeps_its_status(
    place, laptop, other_machine, tmp_path
):
    job = started(laptop, f"echo; until [ -e {tmp_path}/go ]; do sleep .05; done; echo x >new")
    with switched_off(job):
        (tmp_path / "go").touch()
        other_machine.teleport("wait", job["id"])
        assert other_machine.json("teleport", "gc", "--older-than=0s")["deleted"] == [job["id"]]
    ended = laptop.json("teleport", "wait", job["id"])
    assert ended["status"] == "completed" and "deleted" in ended["notes"][0]


def test_reports_every_failure_at_once(place, laptop):
    laptop.git("config", "--global", "teleport-env.box.runner", "/nowhere/git-teleport")
    error = laptop.error("teleport", "run", "--", "true", cwd="..")
    assert "not in a git work tree" in error["details"][0] and "--install" in error["details"][1]


def test_ctrl_c_at_a_jump_hosts_prompt_leaves_nothing_at_the_terminal(host, laptop, tmp_path):
    (config := tmp_path / "config").write_text(f"""\
Host behind
  HostName 127.0.0.1
  Port {host.port}
  ProxyJump {host.host}
Host *
  BatchMode no
  UserKnownHostsFile /dev/null
{host.config.read_text()}""")
    laptop.env["GIT_SSH_COMMAND"] = f"ssh -F {config}"
    laptop.git("config", "teleport-env.behind.host", "behind")
    script = "trap : INT; git-teleport run --env behind -- true; echo exited $?; exec sleep 300"
    with terminal(laptop, "sh", "-c", script) as typist:
        typist.expect("continue connecting")
        typist.type("\x03")
        typist.expect("exited 130")
        eventually(lambda: laptop.run("pgrep", "-f", str(config), check=False).returncode)
