"""Resuming from a bare repository, or the folder that holds one and its work trees."""

import pytest

from tests.support.repos import Repo


@pytest.mark.slow
@pytest.mark.parametrize(
    ("layout", "prefix"),
    [
        ("git clone -q --bare ../origin.git .bare; echo 'gitdir: ./.bare' >.git", "q/"),
        ("git clone -q --bare ../origin.git .git", "q/"),
        ("git clone -q --bare ../origin.git .", "q-"),
    ],
)
def test_it_gets_a_new_work_tree(laptop, tmp_path, layout, prefix):
    laptop.sh("git commit -q --allow-empty -m pushed; echo 1 >a; mkdir ../q")
    bare = Repo(tmp_path / "q")
    bare.sh(layout)
    laptop.git("push", "-q")
    session = laptop.json("teleport", "send")["id"]
    assert "--worktree" in bare.error("teleport", "resume")["hint"]
    bare.teleport("resume", session, "--worktree")
    assert Repo(tmp_path / f"{prefix}{session}").state() == laptop.state()
    bare.teleport("resume", session, "--worktree", "--into", "second")
    assert Repo(bare.path / "second").git("branch", "--show-current") == f"main-{session}"


def test_without_an_id_it_takes_its_own_repositorys_work(laptop, origin, tmp_path):
    laptop.sh("git switch -qc fix; echo 1 >a; git teleport send")
    Repo.init(tmp_path / "unrelated").sh("echo other >f; git teleport send")
    bare = Repo.clone(origin, tmp_path / "q/.git", "--bare")
    Repo(bare.path.parent).teleport("resume", "--worktree", "--into", "fix")
    assert Repo(tmp_path / "q/fix").state() == laptop.state()
