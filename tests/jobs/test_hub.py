import contextlib
import os
import subprocess
from pathlib import Path

import pytest

from git_teleport.jobs.state import all_jobs
from tests.hub.steps import finish
from tests.jobs.contract import RemoteContract, is_alive, output, run, started, switched_off
from tests.support.hub import HubProcess, eventually
from tests.support.programs import need
from tests.support.repos import sealed_environment

pytestmark = pytest.mark.slow


@contextlib.contextmanager
def worker(user, home, path, *options, reports=subprocess.DEVNULL):
    command = ["git-teleport", "worker", "--env", "gpu", *options]
    environment = sealed_environment(home, path) | user.env
    with subprocess.Popen(command, env=environment, stderr=reports, text=True) as process:
        try:
            eventually(user.queue().environments)
            yield process
        finally:
            process.terminate()


@pytest.fixture(scope="module")
def hub(sealed_session, tmp_path_factory):
    with HubProcess(tmp_path_factory.mktemp("hub") / "data") as server:
        yield server


@pytest.fixture(scope="module")
def owner(hub, agent_path, tmp_path_factory):
    with worker(user := hub.user(), tmp_path_factory.mktemp("worker"), agent_path):
        yield user


@pytest.fixture
def place(owner, laptop):
    for session in list(owner.store().sessions()):
        owner.store().delete_session(session.id)
    laptop.env |= owner.env
    laptop.git("config", "--global", "teleport.env", "gpu")
    return "gpu"


class TestHub(RemoteContract):
    has_chains = takes_connections = False
    test_input_waits_for_its_reader = None  # a hub takes as much as the quota allows

    @pytest.fixture
    def linked(self, hub, laptop, agent_path, tmp_path):
        @contextlib.contextmanager
        def serve(folder):
            laptop.env |= (user := hub.user()).env
            with worker(user, tmp_path / "worker", agent_path, "--link", f"in/data={folder}"):
                yield "gpu"

        return serve


def test_a_worker_that_would_ignore_your_refs_must_refuse(hub, laptop):
    laptop.env |= (user := hub.user()).env
    user.queue().register("gpu")
    laptop.git("tag", "v1")
    job = laptop.json("teleport", "run", "-b", "--env=gpu", "git", "describe", "--tags")
    assert user.store().session(job["id"]).requires == ("view",)
    laptop.teleport("cancel", job["id"])


def test_a_matrix_that_the_hub_cannot_take_whole_starts_nothing(laptop, tmp_path):
    with HubProcess(tmp_path / "data", "--quota", "40K") as hub:
        laptop.env |= (user := hub.user()).env
        user.queue().register("gpu")
        values = ",".join(map(str, range(40)))
        error = laptop.error("teleport", "run", "--env=gpu", f"--matrix=N={values}", "true")
        assert error["code"] == "quota_exceeded"
        assert list(user.store().sessions()) == all_jobs() == []


def test_removing_the_environment_lets_its_job_end(hub, laptop, tmp_path):
    laptop.env |= (user := hub.user()).env
    with worker(user, tmp_path / "worker", os.environ["PATH"], reports=subprocess.PIPE) as process:
        job = started(laptop, f"echo; until [ -e {tmp_path}/go ]; do sleep .05; done", "--env=gpu")
        laptop.teleport("env", "remove", "gpu")
        assert "removed" in next(line for line in process.stderr if "stopping" in line)
        (tmp_path / "go").touch()
        assert laptop.json("teleport", "wait", job["id"])["status"] == "completed"
        assert process.wait(30) == 0


def test_a_job_that_is_deleted_while_its_machine_is_off_has_not_failed(hub, laptop):
    laptop.env |= (user := hub.user()).env
    user.queue().register("gpu")
    job = run(laptop, "true", "--background", "--env=gpu")
    with switched_off(job):
        finish(user.queue().claim("gpu"))
        user.store().delete_session(job["id"])
    ended = laptop.json("teleport", "wait", job["id"], check=False)
    assert (ended["status"], ended["reason"], ended["session_url"]) == (
        "cancelled",
        "deleted",
        None,
    )


def test_lost_worker_fails_its_job(laptop, tmp_path):
    with HubProcess(tmp_path / "data", "--lease", "2") as hub:
        laptop.env |= (user := hub.user()).env
        with worker(user, tmp_path / "worker", os.environ["PATH"]) as process:
            job = started(laptop, "echo $$; exec sleep 300", "--env", "gpu")
            process.kill()
        ended = laptop.json("teleport", "wait", job["id"], check=False)
        os.utime(Path(job["output_file"]).with_name("ended"), (0, 0))  # long past its return
        assert laptop.json("teleport", "gc", "--older-than=0s", "-n")["deleted"] == [job["id"]]
    assert ended["status"] == "failed" and "worker was lost" in ended["summary"]
    eventually(lambda: not is_alive(output(job)))


def test_wrapper_and_a_stopping_worker(hub, laptop, tmp_path):
    laptop.env |= (user := hub.user()).env
    with worker(user, tmp_path / "worker", os.environ["PATH"], "--wrapper", "env INSIDE=yes"):
        job = started(laptop, "echo x >new; echo $INSIDE $$; exec sleep 300", "--env", "gpu")
    ended = laptop.json("teleport", "wait", job["id"], check=False)
    inside, pid = output(job).split()
    assert (ended["status"], inside, is_alive(pid)) == ("cancelled", "yes", False)
    assert ended["branch"]


def test_cp_needs_no_slot_and_sees_no_more_than_the_job(hub, laptop, tmp_path):
    need("bwrap")
    laptop.env |= (user := hub.user()).env
    (home := tmp_path / "worker").mkdir()
    (home / "private").write_text("the worker's own\n")
    binds = " ".join(
        f'--bind "${n}" "${n}"' for n in ("GIT_TELEPORT_JOB_DIR", "GIT_TELEPORT_CHECKOUTS")
    )
    wrapper = f'bwrap --ro-bind / / --dev /dev --proc /proc --tmpfs "$HOME" {binds}'
    with worker(user, home, os.environ["PATH"], "-j1", "--wrapper", wrapper):
        script = "ln -s ~/private out; echo $GIT_TELEPORT_SLOT | tee slot; sleep 300"
        started(laptop, script, "--env=gpu")
        laptop.teleport("cp", ":slot", tmp_path)
        assert (tmp_path / "slot").read_text() == "0\n"
        assert laptop.error("teleport", "cp", ":out", tmp_path)["code"] == "not_found"
        assert laptop.teleport("env", "list").stdout.count(" hub ") == 1
    laptop.teleport("wait", check=False)
    assert laptop.error("teleport", "cp", ":x.ckpt", tmp_path)["code"] == "offline"


def test_a_message_that_a_worker_never_takes_is_named(hub, laptop):
    laptop.env |= (user := hub.user()).env
    user.queue().register("gpu")
    job = laptop.json("teleport", "run", "-b", "--env=gpu", "--agent=claude", "-p", "first")
    laptop.teleport("say", "-b", "second")
    finish(user.queue().claim("gpu"), exit_code=0)  # as one from before there were messages
    [note] = laptop.json("teleport", "wait", job["id"])["notes"]
    assert note == "it ended without this message, so say it again: second"
