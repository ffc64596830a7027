import shutil
import sys
from pathlib import Path

import pytest

from tests.support.repos import Repo
from tests.support.sshd import running_sshd

TOOLS = ("sh", "env", "git", "git-lfs", "head", "cut", "sed", "basename", "uname", "cat", "touch")


@pytest.fixture(scope="package")
def host(sealed_session, tmp_path_factory):
    """It has git, Python and a few tools, and no git-teleport."""
    folder = tmp_path_factory.mktemp("sshd")
    (tools := folder / "tools").mkdir()
    for name in filter(shutil.which, TOOLS):
        (tools / name).symlink_to(shutil.which(name))
    (tools / "python3").symlink_to(Path(sys.executable).resolve())
    with running_sshd(folder, path=tools) as server, server.shared_connection() as command:
        server.tools, server.shared_command = tools, command
        yield server


@pytest.fixture
def here(host, laptop, monkeypatch):
    monkeypatch.setenv("GIT_SSH_COMMAND", host.shared_command)
    return laptop


@pytest.fixture
def there(host, tmp_path):
    """Where the checkout on the host is to be."""
    repo = Repo(tmp_path / "far" / "project", {"HOME": str(host.home)})
    repo.peer = host.url(repo.path)
    return repo
