"""What a release wrote, every later one must open. Add samples here; never change one."""

from pathlib import Path

import pytest

from tests.support.repos import Repo

HERE = Path(__file__).parent


def assert_is_the_sample(repo):
    assert repo.git("rev-parse", "HEAD") == "8afc78feb488b387d2005d04a0a146daacd7d096"
    assert repo.git("status", "--short", "--branch").splitlines() == [
        "## main",
        "UU a",
        "AM b",
        " A intent",
        " m lib",
        "?? link",
        "?? u.txt",
    ]
    files = repo.files()
    assert (files["u.txt"][1], files["link"]) == (b"crlf\r\n", "a")
    assert (repo.read("b"), repo.read("lib/f")) == ("staged\nunstaged\n", "lib\nedit\n")
    assert repo.git("log", "-1", "--format=%s", "MERGE_HEAD") == "side"


@pytest.mark.parametrize("path", sorted(HERE.glob("*.seed")), ids=lambda path: path.name)
def test_a_released_seed_restores(tmp_path, path):
    Repo(tmp_path).seed("verify", path)
    Repo(tmp_path).seed("restore", path, "new")
    assert_is_the_sample(Repo(tmp_path / "new"))


@pytest.mark.parametrize("path", sorted(HERE.glob("store-*")), ids=lambda path: path.name)
def test_a_released_directory_store_resumes(tmp_path, path):
    here = Repo(tmp_path, {"GIT_TELEPORT_STORE": str(tmp_path / "store")})
    here.run("tar", "-xzf", path, "--no-same-owner")
    assert [session["title"] for session in here.json("teleport", "list")] == ["a paused merge"]
    assert here.json("teleport", "gc")["files"] == 0
    here.teleport("resume")
    assert_is_the_sample(Repo(tmp_path / "project"))
