import json
import os
import shutil
import signal
import sys

import pytest

from tests.jobs.contract import Contract, RemoteContract, output, run, started
from tests.support.hub import HubProcess, eventually
from tests.support.slurm import running_slurm
from tests.support.sshd import running_sshd

pytestmark = pytest.mark.service
# It exits 0 when it is told to stop, as a job that saves a checkpoint does.
LONG = "trap 'exit 0' TERM; echo x >half; echo began; sleep 300 & wait"


@pytest.fixture(scope="module")
def slurm(sealed_session):
    with running_slurm() as cluster:
        yield cluster


@pytest.fixture
def place(slurm, laptop):
    laptop.env["SLURM_CONF"] = str(slurm.config)
    laptop.git("config", "--global", "teleport-env.cluster.type", "slurm")
    laptop.git(
        "config", "--global", "teleport-env.cluster.directory", laptop.path.parent / "shared"
    )
    laptop.git("config", "--global", "teleport.env", "cluster")
    return "cluster"


def wrap(laptop, program, script):
    """Run `script` first. Returns the environment in which that happens."""
    path = laptop.path.parent / "bin" / program
    path.parent.mkdir(exist_ok=True)
    path.write_text(f'#!/bin/sh\n{script}\nexec {shutil.which(program)} "$@"\n')
    path.chmod(0o755)
    return laptop.env | {"PATH": f"{path.parent}{os.pathsep}{os.environ['PATH']}"}


class TestSlurm(RemoteContract):
    pass


class TestThroughLoginNode:
    launched, pid_here = Contract.launched, Contract.pid_here

    @pytest.fixture
    def place(self, slurm, laptop, tmp_path, monkeypatch):
        for program in ("sbatch", "squeue", "scancel", "sacct"):
            path = wrap(laptop, program, f"export SLURM_CONF={slurm.config}")["PATH"]
        monkeypatch.setenv("PATH", path)
        (tmp_path / "sshd").mkdir()
        with running_sshd(tmp_path / "sshd") as host:
            laptop.env["GIT_SSH_COMMAND"] = host.ssh_command
            added = laptop.teleport("env", "add", "--slurm", "--install", "far", host.host)
            assert added.stderr == ""
            laptop.git("config", "teleport.env", "far")
            yield "far"

    test_work = Contract.test_runs_on_the_work_and_disturbs_nothing
    test_notification = Contract.test_background_job_notifies_once
    test_cancel = Contract.test_cancel_stops_the_whole_tree_and_keeps_changes
    test_matrix = Contract.test_matrix_runs_one_capture_several_ways


def test_queued_job_is_frozen_and_gets_options_but_no_token(slurm, laptop, tmp_path):
    laptop.env |= {"SLURM_CONF": str(slurm.config), "SQUEUE_PARTITION": "elsewhere"}
    laptop.env |= dict.fromkeys(("GIT_TELEPORT_TOKEN", "GH_TOKEN", "SLURM_JWT"), "hunter2")
    settings = ("--time=5", "--partition=urgent", "--sbatch=comment=a b; $(c)")
    laptop.teleport("env", "add", "--slurm", "hpc", "--directory", tmp_path / "10% it's", *settings)
    laptop.write("a", "sent\n")
    options = ("--env=hpc", "-b", "--time=7", "--sbatch=hold", "-e", "KEY=swordfish")
    script = "cat a; pwd; env; until [ -e $GO ]; do sleep .05; done"
    job = run(laptop, script, *options, "-e", f"GO={tmp_path}/go")
    laptop.write("a", "later\n")
    assert [slurm.field(job, code) for code in "lPk"] == ["7:00", "urgent", "a b; $(c)"]
    assert laptop.json("teleport", "list")[0]["status"] == "queued"
    number = slurm.field(job, "i")
    described = slurm.run("scontrol", "show", "job", number)
    assert "Requeue=0" in described and "swordfish" not in described
    for path in filter(os.path.isfile, (slurm.folder / "state").glob("hash.*/job.*/*")):
        assert b"hunter2" not in path.read_bytes() and b"swordfish" not in path.read_bytes()
    slurm.run("scontrol", "release", number)
    eventually(lambda: laptop.json("teleport", "list")[0]["status"] == "running")
    (tmp_path / "go").touch()
    assert laptop.json("teleport", "wait", job["id"])["status"] == "completed"
    assert output(job).startswith(f"sent\n{tmp_path}/10% it's/checkouts/")
    assert "hunter2" not in output(job) and "KEY=***" in output(job)


def test_every_ending_is_told_once_even_if_slurm_forgets(place, slurm, laptop, tmp_path):
    """All in one test, since Slurm looks at time limits only every 30 s."""
    laptop.git("config", "teleport.notifyCommand", f"cat >>'{tmp_path}/told'")
    laptop.git("config", "teleport-env.forgetful.type", "slurm")
    laptop.git("config", "teleport-env.forgetful.directory", tmp_path / "apart")
    unfinished = f'exec {shutil.which("squeue")} "$@" --states=PD,R,CG'
    environments = {place: laptop.env, "forgetful": wrap(laptop, "squeue", unfinished)}
    expected = {}

    def pair(script, status, reason, *options):
        jobs = []
        for name, laptop.env in environments.items():
            jobs.append(run(laptop, script, "-b", f"--env={name}", *options))
            expected[jobs[-1]["id"]] = (status, reason)
        eventually(lambda: "--sbatch=hold" in options or all(map(output, jobs)))
        return jobs

    def numbers(jobs):
        return [slurm.field(job, "i") for job in jobs]

    def gone(jobs):
        listed = f"--jobs={','.join(numbers(jobs))}"
        eventually(lambda: not slurm.run("squeue", "-h", "-tPD,R,CG", listed), 60)

    late = pair(LONG, "timed_out", "time_limit", "--partition=urgent", "--time=9")
    for number in numbers(late):
        slurm.run("scontrol", "update", f"job={number}", "EndTime=now+1")
    slurm.run("scancel", *numbers(pair(LONG, "cancelled", "scancel")))
    held = pair("true", "cancelled", "scancel", "--sbatch=hold")
    slurm.run("scancel", *numbers(held))
    expected[held[1]["id"]] = ("failed", "runner_lost")  # nothing is left to tell why
    ours = pair("true", "cancelled", None, "--sbatch=hold")
    laptop.teleport("cancel", *(job["id"] for job in ours))
    assert [slurm.field(job, "T") for job in ours] == ["CANCELLED"] * 2
    hog = f"echo began; {sys.executable} -c \"import time; x = b'x' * 2**27; time.sleep(300)\""
    gone(pair(hog, "failed", "out_of_memory", "--sbatch=mem=100M"))
    requeued = pair(LONG, "failed", "requeued")
    for number in numbers(requeued):
        slurm.run("scontrol", "update", f"job={number}", "Requeue=1")
        slurm.run("scontrol", "requeue", number)
    preempted = pair(LONG, "failed", "preempted", "--sbatch=cpus-per-task=4")
    slurm.run("sbatch", "-purgent", "-c14", "-o/dev/null", "--wrap=true")
    gone([*preempted, *late, *requeued])
    pair(LONG, "failed", "node_failure")
    slurm.run("scontrol", "update", f"node={slurm.node}", "state=down", "reason=test")
    slurm.run("scontrol", "update", f"node={slurm.node}", "state=resume")

    told = tmp_path / "told"
    eventually(lambda: len(told.read_text().splitlines()) >= len(expected), 60)
    notes = laptop.json("teleport", "inbox")
    assert {note["id"]: (note["status"], note["reason"]) for note in notes} == expected
    assert sorted(json.loads(line)["id"] for line in told.open()) == sorted(expected)
    assert laptop.json("teleport", "inbox") == []
    assert [output(job).count("began") for job in requeued] == [1, 1]
    for job in (late[0], preempted[0]):
        branch = laptop.json("teleport", "pull", job["id"])["branch"]
        assert laptop.git("show", f"{branch}:half") == "x"
    slurm.await_node()


def test_what_sbatch_refuses_is_told_and_leaves_nothing(place, slurm, laptop, tmp_path):
    error = laptop.error("teleport", "run", "--partition=nowhere", "--", "true")
    assert "nowhere" in error["message"]
    once = f'case "$*" in *teleport-*) mkdir {tmp_path}/once || exit 1; esac'
    laptop.env = wrap(laptop, "sbatch", once)
    error = laptop.error("teleport", "run", "--matrix=K=a,b", "--sbatch=hold", "--", "true")
    assert error["code"] == "slurm"
    assert "teleport-" not in slurm.run("squeue", "-h", "-tPD", "-o%j")
    assert not list(tmp_path.rglob("spec"))


def test_job_outlives_a_silent_controller(place, laptop, tmp_path):
    laptop.env = wrap(laptop, "squeue", f"touch {tmp_path}/asked; exit 1")
    job = started(
        laptop, f"echo began; until [ -e {tmp_path}/asked ]; do sleep .05; done; sleep .3"
    )
    assert laptop.json("teleport", "wait", job["id"])["status"] == "completed"


def test_killed_runner_leaves_its_files(place, laptop):
    job = started(laptop, "echo x >half; echo $PPID; sleep 300")
    os.kill(int(output(job)), 9)
    [*_, note] = laptop.json("teleport", "wait", job["id"], check=False)["notes"]
    run(laptop, "true")
    assert laptop.run("cat", note.split("'")[1] + "/half").stdout == "x\n"


def test_hub_shows_it_queued_but_offers_it_to_no_worker(place, laptop, tmp_path):
    with HubProcess(tmp_path / "hub") as hub:
        laptop.env |= (user := hub.user()).env
        user.queue().register(place, [])
        job = run(laptop, "true", "-b", "--sbatch=hold")
        assert user.store().session(job["id"]).status == "queued"
        assert user.queue().claim(place, [], 0) is None
        assert laptop.json("teleport", "cancel", job["id"])["status"] == "cancelled"
        assert user.store().session(job["id"]).status == "cancelled"


@pytest.mark.parametrize(("asked", "sent"), [("USR1@60", "USR1"), ("B:TERM@60", "VTALRM")])
def test_a_scripts_lines_count_and_its_warning_reaches_whoever_listens(
    place, slurm, laptop, other_machine, tmp_path, asked, sent
):
    laptop.write(".gitignore", "*.ckpt\n")
    saves = "trap 'echo w >1.ckpt; exit' USR1 TERM; echo began; sleep 300 & wait"
    lines = ["-t 9 --comment 'two words'  # why", "-c2 -J mine", f"--signal={asked}"]
    head = "".join(f"#SBATCH {line}\n" for line in lines)
    laptop.write("train", f'#!/bin/sh\n{head}\nsh -c "{saves}"\n#SBATCH --hold\necho saved\n')
    laptop.teleport("env", "add", place, "--time=5", "--sbatch=cpus-per-task=3")
    ran = laptop.teleport("run", "-b", "--json", "--time=7", "--", "sh", "train")
    assert "do not apply to a job: --job-name" in ran.stderr
    job = json.loads(ran.stdout)
    eventually(lambda: output(job))
    assert [slurm.field(job, code) for code in "lCk"] == ["7:00", "2", "two words"]
    number = other_machine.json("teleport", "show", job["id"])["job"]["slurm_id"]
    slurm.run("scancel", "--batch", f"--signal={signal.Signals[f'SIG{sent}'].value}", number)
    assert laptop.json("teleport", "wait")["summary"] == "saved"
    other_machine.teleport("cp", f"{job['id']}:1.ckpt", tmp_path)
    assert (tmp_path / "1.ckpt").read_text() == "w\n"
    again = other_machine.json("teleport", "rerun", "-b", job["id"])
    assert [slurm.field(again, code) for code in "lC"] == ["7:00", "2"]
    other_machine.teleport("cancel")
    for line, code in (("--array=1-3", "bad_option"), ("-p nowhere", "slurm"), ("x", "bad_option")):
        laptop.write("train", f"#SBATCH {line}\n")
        assert laptop.error("teleport", "run", "-n", "--", "./train")["code"] == code
