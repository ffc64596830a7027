"""Every test runs real git in a home of its own."""

import os
import signal
import sys
from pathlib import Path

import git
import pytest

from tests.support.box import leave_out_unless_boxed
from tests.support.programs import fail_if_skipped_in_ci
from tests.support.repos import HISTORY, Repo, sealed_environment

pytest.register_assert_rewrite("tests.stores.contract", "tests.jobs.contract")
pytest.register_assert_rewrite("tests.jobs.contract_interactive", "tests.jobs.contract_view")
pytest.register_assert_rewrite("tests.jobs.contract_long")


def pytest_collection_modifyitems(config, items):
    leave_out_unless_boxed(config, items)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return fail_if_skipped_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return fail_if_skipped_in_ci((yield))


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


@pytest.fixture(scope="session", autouse=True)
def interruptible():
    """A shell's background job ignores these, and so would every command that a test starts."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for number in (signal.SIGQUIT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


@pytest.fixture(autouse=True)
def home(sealed_session, tmp_path, monkeypatch):
    for name, value in sealed_environment(tmp_path / "home", os.environ["PATH"]).items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(tmp_path)
    return tmp_path / "home"


@pytest.fixture
def repo(git_repo):
    """Two commits on main, and no remote."""
    git_repo.run(HISTORY)
    with git_repo.api:
        yield Repo.of(git_repo.api)


@pytest.fixture
def origin(repo, tmp_path):
    """A bare repository that holds `repo`'s history."""
    return Path(repo.api.clone(tmp_path / "origin.git", bare=True).git_dir)


@pytest.fixture
def laptop(origin, tmp_path):
    with git.Repo.clone_from(origin, tmp_path / "laptop") as api:
        yield Repo.of(api)


@pytest.fixture
def desktop(origin, tmp_path):
    with git.Repo.clone_from(origin, tmp_path / "desktop") as api:
        yield Repo.of(api)
