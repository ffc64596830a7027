"""Every test runs real git in a home of its own."""

import os
import sys
from pathlib import Path

import pytest

from tests.support.repos import Repo, sealed_environment

pytest.register_assert_rewrite("tests.stores.contract", "tests.jobs.contract")


@pytest.fixture(scope="session", autouse=True)
def sealed_session(tmp_path_factory):
    """Seal servers and other fixtures that outlive a test, too."""
    inherited = dict(os.environ)
    path = f"{Path(sys.executable).parent}{os.pathsep}{inherited['PATH']}"
    os.environ.clear()
    os.environ.update(sealed_environment(tmp_path_factory.mktemp("home"), path))
    yield
    os.environ.clear()
    os.environ.update(inherited)


@pytest.fixture(autouse=True)
def home(sealed_session, tmp_path, monkeypatch):
    for name, value in sealed_environment(tmp_path / "home", os.environ["PATH"]).items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(tmp_path)
    return tmp_path / "home"


@pytest.fixture
def repo(git_repo):
    """Two commits on main, and no remote."""
    return Repo(Path(git_repo.workspace).resolve()).with_history()


@pytest.fixture
def origin(repo, tmp_path):
    """A bare repository that holds `repo`'s history."""
    repo.git("clone", "-q", "--bare", ".", tmp_path / "origin.git")
    return tmp_path / "origin.git"


@pytest.fixture
def laptop(origin, tmp_path):
    return Repo.clone(origin, tmp_path / "laptop")


@pytest.fixture
def desktop(origin, tmp_path):
    return Repo.clone(origin, tmp_path / "desktop")
