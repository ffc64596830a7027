import os
import shutil

import pytest

from tests.support.agents import stand_ins
from tests.support.podman import engine, podman  # noqa: F401 (fixtures)


@pytest.fixture(scope="session")
def agent_path(sealed_session, tmp_path_factory):
    return stand_ins(tmp_path_factory.mktemp("agents"))


@pytest.fixture(autouse=True)
def stand_ins_only(home, agent_path, monkeypatch):
    """No test here may reach a real agent."""
    monkeypatch.setenv("PATH", f"{agent_path.split(os.pathsep)[0]}{os.pathsep}{os.environ['PATH']}")


@pytest.fixture
def other_machine(place, laptop, desktop, home, tmp_path):
    """The desktop, with the laptop's store and environments, and nothing else of its own."""
    store = laptop.env.setdefault("GIT_TELEPORT_STORE", str(tmp_path / "store"))
    (elsewhere := tmp_path / "elsewhere").mkdir()
    shutil.copy(home / ".gitconfig", elsewhere)
    desktop.env = laptop.env | {"HOME": str(elsewhere), "GIT_TELEPORT_STORE": store}
    return desktop
