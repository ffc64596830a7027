import os

import pytest

from tests.support.agents import stand_ins


@pytest.fixture(scope="session")
def agent_path(sealed_session, tmp_path_factory):
    return stand_ins(tmp_path_factory.mktemp("agents"))


@pytest.fixture(autouse=True)
def stand_ins_only(home, agent_path, monkeypatch):
    """No test here may reach a real agent."""
    monkeypatch.setenv("PATH", f"{agent_path.split(os.pathsep)[0]}{os.pathsep}{os.environ['PATH']}")
