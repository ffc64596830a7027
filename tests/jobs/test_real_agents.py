"""The makers' own programs as jobs, each confined with a mock model."""

import json
import os

import pytest

from tests.support.agents import AGENTS, confined

pytestmark = pytest.mark.service


@pytest.mark.parametrize("agent", AGENTS)
def test_next_turn_sees_the_last(agent, laptop, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", os.environ["PATH"].partition(os.pathsep)[2])  # less the stand-ins
    laptop.env["PATH"], model = confined(agent, tmp_path / "bin", tmp_path)
    model.will("first answer")
    first = laptop.json("teleport", "run", "--agent", agent, "-p", "first question")
    assert first["summary"] == "first answer"
    model.will("second answer")
    second = laptop.json("teleport", "say", first["id"], "second question")
    request = json.dumps(model.last_turn())
    assert all(text in request for text in ("first question", "first answer", "second question"))
    assert "second answer" in laptop.teleport("show", "--transcript", second["id"]).stdout
