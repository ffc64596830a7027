import contextlib
import os
import subprocess

import pytest

from tests.jobs.contract import Contract, is_alive, output, run, started
from tests.support.hub import HubProcess, eventually
from tests.support.repos import sealed_environment


@contextlib.contextmanager
def worker(user, home, path, *options):
    command = ["git-teleport", "worker", "-q", "--env", "gpu", *options]
    with subprocess.Popen(command, env=sealed_environment(home, path) | user.env) as process:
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


class TestHub(Contract):
    pass


def test_another_machine_takes_the_result(place, owner, laptop, desktop, tmp_path):
    job = run(laptop, "echo x | tee new", "--background")
    desktop.env = owner.env | sealed_environment(tmp_path / "elsewhere", os.environ["PATH"])
    ended = desktop.json("teleport", "wait", job["id"])
    assert (desktop.git("show", f"{ended['branch']}:new"), output(ended)) == ("x", "x\n")


def test_lost_worker_fails_its_job(laptop, tmp_path):
    with HubProcess(tmp_path / "data", "--lease", "2") as hub:
        laptop.env |= (user := hub.user()).env
        with worker(user, tmp_path / "worker", os.environ["PATH"]) as process:
            job = started(laptop, "echo $$; exec sleep 300", "--env", "gpu")
            process.kill()
        ended = laptop.json("teleport", "wait", job["id"], check=False)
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
