from pathlib import Path

import pytest

from tests.support.hub import start_hub
from tests.support.repos import Repo

__all__ = ["start_hub"]
_NAMING_PLACES = ("jobs/*/launch", "jobs/*/ticket", "schedules/*.json")


def pytest_generate_tests(metafunc):
    """`samples(PATTERN)` runs a test once for each release's sample."""
    if marker := metafunc.definition.get_closest_marker("samples"):
        paths = sorted(Path(__file__).parent.glob(marker.args[0]))
        assert paths, f"no sample matches {marker.args[0]}"
        metafunc.parametrize("sample", paths, ids=lambda path: path.name)


@pytest.fixture
def unpacked(sample, tmp_path, monkeypatch):
    """The sample's folder, moved from where `record` made it."""
    top = Repo(tmp_path)
    top.run("tar", "-xzf", sample, "--no-same-owner")
    top.git("config", "--global", f"url.{tmp_path}/.insteadOf", "/tmp/sample/")
    data = tmp_path / "home/.local/share/git-teleport"
    for file in (file for pattern in _NAMING_PLACES for file in data.glob(pattern)):
        file.write_text(file.read_text().replace("/tmp/sample/", f"{tmp_path}/"))
    monkeypatch.setenv("GIT_TELEPORT_STORE", str(tmp_path / "store"))
    return top
