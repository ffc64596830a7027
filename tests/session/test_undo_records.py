"""What undo records keep, for how long, and that git cannot publish it."""

import subprocess

import pytest

from git_teleport.seed.restore.scratch import clear_dead_folders, scratch_folder
from tests.support.repos import Repo

pytestmark = pytest.mark.slow

FORGET = "git reflog expire --expire=now --all; git gc -q --prune=now"


def foreign_refs(repo):
    names = repo.git("for-each-ref", "--format=%(refname)").split()
    return [name for name in names if name.split("/")[1] not in ("heads", "remotes", "tags")]


def listed(repo):
    return [each["only_copies"] for each in repo.json("teleport", "undo", "--list")]


@pytest.mark.parametrize("pushed", [":", "git push -qf origin HEAD:topic", "git push -qf"])
def test_a_commit_that_was_amended_away_is_kept_but_cannot_be_published(laptop, desktop, pushed):
    laptop.sh(f"echo MARKER >conf; git add conf; git commit -qm conf; {pushed}; git teleport send")
    before = laptop.state()
    desktop.sh(f"git teleport resume; echo >conf; git commit -qa --amend -m conf; {pushed}")
    desktop.teleport("send")
    laptop.sh(f"git teleport resume; git fetch -q; {FORGET}")
    assert foreign_refs(laptop) == []
    assert "MARKER" not in laptop.git("log", "--all", "-p")
    laptop.teleport("undo")
    assert laptop.state() == before
    laptop.git("fsck", "--no-dangling")


def test_unpushed_commits_that_are_rewritten_later_are_still_there_for_undo(laptop, desktop):
    laptop.sh("for n in 1 2; do echo $n >$n; git add $n; git commit -qm $n; done; echo wip >1")
    laptop.teleport("send")
    before = laptop.state()
    desktop.sh("git teleport resume; git commit -qam 3; git teleport send")
    laptop.sh(f"git teleport resume; git reset -q --hard origin/main; {FORGET}; git teleport undo")
    assert laptop.state() == before
    laptop.git("fsck", "--no-dangling")


def test_a_large_history_that_stays_is_not_copied(repo, tmp_path):
    repo.sh("head -c 9000000 /dev/urandom >big; git add big; git commit -qm big")
    other = Repo.clone(repo.path, tmp_path / "other")
    other.sh("git commit -q --allow-empty -m more; git teleport send; git branch -m other")
    repo.teleport("resume")
    assert list((repo.path / ".git/teleport/undo").glob("*.pack")) == []
    repo.sh("git switch -q --orphan new; git branch -qD main; git commit -q --allow-empty -m new")
    repo.sh(FORGET)
    assert repo.error("teleport", "undo")["code"] == "missing_base"


def test_an_annotated_tag_comes_back_with_its_commit(laptop, desktop):
    laptop.sh("git commit -q --allow-empty -m one; git tag -am release v1; git teleport send")
    desktop.sh(f"git teleport resume; git teleport undo; {FORGET}; git teleport undo")
    assert desktop.git("rev-parse", "v1") == laptop.git("rev-parse", "v1")


@pytest.mark.parametrize(
    ("later", "named"),
    [
        ("echo chapter >chapter", "chapter"),
        ("echo more >>untracked", "untracked"),
        ("echo staged >b; git add b; git show HEAD:b >b", "b"),
        ("git commit -qam later", "the commit on main"),
        ("git switch -q --detach; git commit -qam later", "the commit on HEAD"),
    ],
)
def test_later_work_is_named_and_never_expires(laptop, desktop, later, named):
    laptop.make_wip()
    laptop.teleport("send")
    desktop.sh(f"git teleport resume; {later}")
    worked = desktop.state()
    assert f"your later work: {named}" in desktop.teleport("undo").stdout
    desktop.sh(f"for n in 1 2 3; do git teleport resume; git teleport undo; done; {FORGET}")
    *others, [only_copy] = listed(desktop)
    assert (others, only_copy.startswith(named)) == ([[]] * 5, True)
    desktop.teleport("undo", "6")
    assert (desktop.state(), listed(desktop)) == (worked, [[]] * 5)
    assert f"your later work: {named}" in desktop.teleport("undo").stdout


def test_later_work_in_a_submodule_holds_the_superprojects_record(laptop, desktop, origin):
    laptop.sh(f"git submodule -q add {origin} lib; git teleport send")
    desktop.sh("git teleport resume; echo mine >lib/notes; git teleport undo")
    assert listed(desktop) == [["lib: notes"], []]
    desktop.teleport("undo")
    assert desktop.read("lib/notes") == "mine\n"


def test_only_naming_a_record_deletes_later_work(laptop, desktop):
    laptop.sh("echo edit >a; git teleport send")
    desktop.sh("git teleport resume; echo mine >mine; git teleport undo; git seed clean")
    assert "the only copy of mine" in desktop.teleport("undo", "--drop", "1", "-n").stdout
    assert listed(desktop) == [["mine"], []]
    desktop.teleport("undo", "--drop", "1")
    assert listed(desktop) == [[]]
    assert desktop.error("teleport", "undo", "--drop", "2")["code"] == "nothing_to_undo"


def killed_at(command, repo, tmp_path, *arguments):
    """Run `git teleport`, and kill it when it starts that git command."""
    real = repo.sh("command -v git").strip()
    wrapper = f'#!/bin/sh\ncase " $* " in *" {command} "*) kill -9 0;; esac\nexec {real} "$@"\n'
    Repo(tmp_path).write("bin/git", wrapper)
    (tmp_path / "bin/git").chmod(0o755)
    script = f'PATH={tmp_path}/bin:$PATH exec git-teleport "$@"'
    done = subprocess.run(["sh", "-c", script, "-", *arguments], cwd=repo.path, process_group=0)
    assert done.returncode == -9


def test_undo_clears_what_a_kill_left_and_spares_the_resume_before(laptop, desktop, tmp_path):
    laptop.sh("echo 1 >a; git teleport send")
    desktop.teleport("resume")
    laptop.write("a", "2\n")
    killed_at("status", desktop, tmp_path, "resume", laptop.json("teleport", "send")["id"])
    assert "killed" in desktop.error("teleport", "undo")["message"]
    assert (desktop.read("a"), list(desktop.path.glob(".git/objects/tmp*"))) == ("1\n", [])
    desktop.git("commit", "-qam", "git works again")


def test_an_empty_directory_is_still_usable_after_a_kill(laptop, tmp_path):
    laptop.sh("echo 1 >a; git teleport send; mkdir ../new")
    killed_at("read-tree", laptop, tmp_path, "resume", "--into", "../new")
    laptop.teleport("resume", "--into", "../new")
    assert Repo(tmp_path / "new").state() == laptop.state()


def test_a_new_work_tree_can_be_made_again_after_a_kill(laptop, desktop, tmp_path):
    laptop.sh("git switch -qc fix; echo 1 >a; git teleport send")
    arguments = ("resume", "--worktree", "--into", "../new")
    killed_at("read-tree", desktop, tmp_path, *arguments)
    new = Repo(tmp_path / "new")
    new.write("mine", "")
    assert "half made" in desktop.error("teleport", *arguments)["hint"]
    new.sh("rm mine")
    desktop.teleport(*arguments)
    assert new.state() == laptop.state()
    assert "locked" not in desktop.git("worktree", "list")


def test_a_folder_that_is_in_use_or_not_ours_is_not_cleared(tmp_path):
    (theirs := tmp_path / ".tmp-teleport-notes").mkdir()
    with scratch_folder(tmp_path) as ours:
        clear_dead_folders(tmp_path)
        assert ours.exists()
    assert (ours.exists(), theirs.exists()) == (False, True)


def test_another_gits_lock_is_not_cleared(repo):
    repo.write(".git/index.lock", "")
    repo.error("teleport", "undo")
    assert (repo.path / ".git/index.lock").exists()


def test_edits_that_a_later_rebase_put_in_its_autostash_are_held(laptop, desktop):
    laptop.sh("git commit -q --allow-empty -m next; git teleport send")
    desktop.sh("git teleport resume; echo later >a; git rebase --autostash -x false HEAD~2 || :")
    assert "autostash of the paused rebase" in desktop.teleport("undo").stdout
    assert listed(desktop) == [["the autostash of the paused rebase"], []]
    desktop.sh(f"{FORGET}; git teleport undo; git rebase --abort")
    assert desktop.read("a") == "later\n"
