"""Jobs that a hub makes from earlier ones, carried out by a real worker."""

import pytest

from tests.jobs.test_hub import hub, owner, worker  # noqa: F401
from tests.support.hub import eventually
from tests.support.machines import api
from tests.support.repos import Repo

pytestmark = pytest.mark.slow


def ask(user, job, action, **body):
    answer = user.request("POST", f"/v1/sessions/{job}/{action}", json=body).json()
    return answer.get("id") or answer["error"]["code"]


def ended(user, job):
    result = eventually(lambda: user.store().session(job).result, 120)
    assert result.status == "completed", result
    return result


def test_an_agents_turns_extend_one_branch_and_any_can_be_repeated(owner, laptop, tmp_path):  # noqa: F811
    laptop.env |= owner.env
    laptop.make_wip()
    key = {"environment_variables": {"KEY": "write-only"}}
    prompt = "run: echo 1 >made"
    options = ("--env", "gpu", "--agent", "claude", "-e", "KEY=write-only", "-p", prompt)
    first = laptop.json("teleport", "run", *options)

    assert ask(owner, first["id"], "messages", text="more") == "variables_needed"
    assert laptop.error("teleport", "say", first["id"], "more")["code"] == "variables_needed"
    second = ask(owner, first["id"], "messages", text="run: echo ${#KEY} >>made", **key)
    assert ended(owner, second).summary.startswith("Turn 2:")
    gate = tmp_path / "gate"
    waiting = f"run: touch {gate}; while [ -e {gate} ]; do sleep 0.05; done; git commit -qm own --allow-empty"
    third = ask(owner, second, "messages", text=waiting, **key)
    eventually(gate.exists, 120)
    assert ask(owner, third, "messages", text="run: echo 4 >>made") == third
    gate.unlink()
    assert ended(owner, third).summary.startswith("Turn 4:")

    assert laptop.json("teleport", "wait", third)["branch"] == first["branch"]
    assert laptop.git("show", f"{first['branch']}:made") == "1\n10\n4"
    assert laptop.git("log", "-4", "--format=%s", first["branch"]).split("\n")[1:] == [
        "own",
        "run: echo ${#KEY} >>made",
        prompt,
    ]
    laptop.teleport("resume", second, "--into", tmp_path / "new")
    assert Repo(tmp_path / "new").git("rev-parse", "HEAD") == laptop.git("rev-parse", "HEAD")

    for job, summary in ((first["id"], "Turn 1:"), (second, "Turn 2:")):
        assert ended(owner, ask(owner, job, "rerun", **key)).summary.startswith(summary)
    again = api(laptop).rerun(second, secrets=key["environment_variables"])
    assert ended(owner, again.id).summary.startswith("Turn 2:")


@pytest.mark.parametrize("needs", ["a submodule", "history that only the laptop had"])
def test_another_worker_can_take_the_next_turn(hub, laptop, origin, agent_path, tmp_path, needs):  # noqa: F811
    laptop.env |= (user := hub.user()).env
    options, path = ["--env", "gpu", "--agent", "claude"], "a"
    if needs == "a submodule":
        laptop.sh(f"git submodule -q add {origin} sub; git commit -qm sub")
        path = "sub/a"
    else:
        options.append("--source")
    origin.rename(tmp_path / "out of reach")
    laptop.write(path, "wip\n")
    with worker(user, tmp_path / "first", agent_path):
        first = laptop.json("teleport", "run", *options, "-p", f"run: echo 1 >>{path}")["id"]
    with worker(user, tmp_path / "second", agent_path):
        ended(user, ask(user, first, "messages", text=f"run: grep wip {path} && grep 1 {path}"))
