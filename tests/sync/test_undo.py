"""A sync that is taken back, or cut short."""

import pytest

from git_teleport.errors import Refusal
from git_teleport.seed.restore.journal import Journal
from git_teleport.seed.restore.move import Move
from tests.support.repos import Repo
from tests.sync.conftest import api, branch, sync


def test_undo_works_where_the_sync_ran_and_names_a_work_tree_that_is_gone(two, tmp_path):
    laptop, desktop = two
    desktop.git("clone", "-q", "--bare", desktop.git("remote", "get-url", "origin"), "../bare")
    bare = Repo(tmp_path / "bare", desktop.env)
    branch(laptop, "open")
    sync(laptop), sync(bare)
    bare.git("worktree", "add", "-q", "../tree", "open")
    branch(laptop, "open")
    branch(laptop, "new")
    sync(laptop)
    assert sync(bare) == {"open": "took", "new": "took"}
    bare.git("worktree", "remove", "../tree")

    assert bare.teleport("undo", "--list").stdout.startswith("1  open, new, before the sync")
    assert bare.teleport("undo").stdout.splitlines()[:2] == [
        "Put back new as it was before the sync",
        "  the work tree 'tree' is gone, so its branch stays",
    ]
    assert not bare.git("branch", "--list", "new")


def test_what_half_an_arrival_left_is_not_sent_as_work(two, monkeypatch):
    laptop, desktop = two
    laptop.sh("echo one >>a; echo two >>b")
    sent = laptop.state()
    sync(laptop)

    def write_half(*_):
        desktop.write("a", "")
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Move, "write", write_half)
        sync(desktop)
    assert "stopped half way" in desktop.teleport("watch", "--once", check=False).stderr
    with pytest.raises(Refusal, match="stopped half way") as refusal:
        sync(desktop)
    assert len(api(laptop).sessions()) == 1

    desktop.sh(refusal.value.hint.split("'")[1])
    assert sync(desktop) == {"main": "took"}
    assert desktop.state() == sent


def test_an_arrival_cut_short_after_its_last_write_holds_up_no_later_work(two, monkeypatch):
    laptop, desktop = two
    laptop.sh("echo one >>a")
    sync(laptop)

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Journal, "finish", interrupt)
        sync(desktop)
    assert sync(desktop) == {}
    desktop.sh("echo two >>a")
    assert sync(desktop) == {"main": "sent"}
