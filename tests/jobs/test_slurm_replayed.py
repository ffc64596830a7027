"""What a one-node cluster without cgroups or accounting cannot be made to say."""

import os
import time

import pytest

from git_teleport.environments.slurm import sbatch_argument
from git_teleport.errors import Failure
from git_teleport.model.result import Result
from git_teleport.runner.slurm.controller import Controller
from git_teleport.runner.slurm.endings import verdict
from git_teleport.runner.slurm.submission import Submission

KILLED = Result("failed", 137)


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")

    def write(program, script):
        (tmp_path / program).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / program).chmod(0o755)

    return write


@pytest.mark.parametrize(
    ("own", "state", "log", "status", "reason"),
    [
        (KILLED, "OUT_OF_MEMORY", "", "failed", "out_of_memory"),
        (KILLED, "", "error: Detected 1 oom-kill event(s) in StepId=7", "failed", "out_of_memory"),
        (None, "", "error: Detected 2 oom_kill events in StepId=7", "failed", "out_of_memory"),
        (KILLED, "", "", "failed", None),
        (None, "NODE_FAIL", "", "failed", "node_failure"),
        (None, "BOOT_FAIL", "", "failed", "node_failure"),
        (None, "DEADLINE", "", "timed_out", "deadline"),
        (None, "COMPLETED", "", "failed", "runner_lost"),
        (None, "", "", "failed", "runner_lost"),
        (Result("cancelled", 143), "", "", "failed", "signalled"),
    ],
)
def test_verdict(own, state, log, status, reason):
    result = verdict(own, state, log, started=True, withdrawn=False)
    assert (result.status, result.reason) == (status, reason)


def test_accounts_are_read_by_name(stand_in):
    stand_in("sacct", "echo 'teleport-a|CANCELLED by 1000'; echo 'other|COMPLETED'")
    assert Controller.here().accounted_state("teleport-a", "7") == "CANCELLED"
    assert Controller.here().accounted_state("teleport-b", "7") == ""


def test_many_waiting_jobs_ask_the_controller_seldom(stand_in, tmp_path, monkeypatch):
    stand_in("squeue", f"echo >>{tmp_path}/asked; seq -f 'teleport-%g|1|PENDING|Priority' 20")
    now = 1e9
    monkeypatch.setattr(time, "time", lambda: now)
    monkeypatch.setattr(time, "sleep", lambda _: None)
    jobs = []
    for number in range(1, 21):
        (tmp_path / str(number)).mkdir()
        jobs.append(Submission(tmp_path / str(number)))
        now += 0.3
    for _ in range(600):
        now += 1
        assert all(job.has_runner() for job in jobs)
    assert jobs[0].waiting() == "Priority"
    assert len((tmp_path / "asked").read_text()) <= 35


@pytest.mark.parametrize("option", ["requeue", "--arr=1-3", "export=ALL", "-p", "mem 8G", "a=\n"])
def test_options_that_would_break_a_promise_are_refused(option):
    with pytest.raises(Failure, match="sbatch"):
        sbatch_argument(option)
