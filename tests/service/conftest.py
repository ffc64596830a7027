import pytest

from tests.support.hub import hub, start_hub
from tests.support.repos import sealed_environment
from tests.support.service import stand_in_manager

__all__ = ["hub", "start_hub"]


@pytest.fixture
def machines(laptop, desktop, tmp_path):
    """Each has a home of its own and no service manager. They share a folder."""
    for repo in (laptop, desktop):
        path = stand_in_manager(tmp_path / "bin", None)["PATH"]
        repo.env = sealed_environment(tmp_path / f"{repo.path.name}-home", path)
        repo.env["GIT_TELEPORT_STORE"] = str(tmp_path / "store")
    return laptop, desktop
