"""The makers' own programs as jobs, each confined with a mock model."""

import contextlib
import json
import os

import pytest

from tests.jobs.contract_interactive import api
from tests.jobs.test_hub import worker
from tests.support.agents import AGENTS, confined
from tests.support.hub import HubProcess, eventually
from tests.support.sshd import running_sshd

pytestmark = pytest.mark.service


@pytest.fixture(params=AGENTS)
def agent(request):
    return request.param


@pytest.fixture(params=["local", "ssh", "hub"])
def model(request, agent, laptop, tmp_path, monkeypatch):
    """Behind the agent in `laptop`'s default environment."""
    monkeypatch.setenv("PATH", os.environ["PATH"].partition(os.pathsep)[2])  # less the stand-ins
    path, model = confined(agent, tmp_path / "bin", tmp_path)
    monkeypatch.setenv("PATH", path)
    (far := tmp_path / "far").mkdir()
    with contextlib.ExitStack() as stack:
        if request.param == "ssh":
            host = stack.enter_context(running_sshd(far))
            laptop.env["GIT_SSH_COMMAND"] = host.ssh_command
            laptop.teleport("env", "add", "--default", "box", host.host)
        elif request.param == "hub":
            user = stack.enter_context(HubProcess(tmp_path / "data")).user()
            stack.enter_context(worker(user, far, path))
            laptop.env |= user.env
            laptop.git("config", "teleport.env", "gpu")
        yield model


def test_an_agent_is_interrupted_steered_and_continued(agent, model, laptop, tmp_path):
    began, gate = tmp_path / "began", tmp_path / "gate"
    model.will(
        {"run": f"echo 1 >made; touch {began}; sleep 300"},
        {"run": f"rm {began}; until [ -e {gate} ]; do sleep .1; done"},
        "second answer",
        "third answer",
    )
    # Codex's own sandbox cannot be made within ours.
    allowing = "--allowed-tool=Bash" if agent == "claude" else "--permission-mode=bypassPermissions"
    first = laptop.json("teleport", "run", "-b", "--agent", agent, allowing, "-p", "first question")
    teleport = api(laptop)
    job = teleport.job(first["id"])
    eventually(began.exists, 90)
    assert teleport.say(job.id, "second question", interrupt=True).id == job.id
    eventually(lambda: not began.exists(), 90)
    assert teleport.say(job.id, "third question").id == job.id
    assert "third question" not in json.dumps(model.last_turn())
    gate.touch()
    ended = job.wait(90)
    assert (ended.status, ended.summary) == ("completed", "third answer"), job.logs()
    assert laptop.git("show", f"{ended.branch}:made") == "1"

    model.will("last answer")
    last = laptop.json("teleport", "say", job.id, "last question")
    request = json.dumps(model.last_turn())
    said = ["first question", "second question", "second answer", "third question", "last question"]
    assert sorted(said, key=request.index) == said
    assert "last answer" in laptop.teleport("show", "--transcript", last["id"]).stdout
    context = laptop.json("teleport", "show", last["id"])["session_context"]
    assert context["allowed_tools"] == (["Bash"] if agent == "claude" else [])
