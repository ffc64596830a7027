"""The table of what a resume does, line by line."""

import os
import pty
import subprocess

import pytest

from tests.seed.states import FORK
from tests.support.repos import Repo


def sent(repo, *options):
    return repo.json("teleport", "send", *options)["id"]


def assert_refused(repo, code, *arguments):
    def traces():
        return (
            repo.private_state(),
            repo.read(".git/config"),
            os.listdir(repo.path / ".git/objects/pack"),
        )

    before = traces()
    error = repo.error("teleport", "resume", *arguments)
    assert error["code"] == code
    assert traces() == before
    return error


def test_a_clean_checkout_gets_the_branch_and_its_upstream(laptop, desktop):
    laptop.sh(
        "git switch -qc fix; git push -qu origin fix; git commit -q --allow-empty -m one; git tag t"
    )
    laptop.make_wip()
    desktop.git("remote", "rename", "origin", "theirs")
    session = sent(laptop, "-m", "retry logic")
    assert desktop.teleport("resume", "-n").stdout.startswith("Would resume")
    assert desktop.git("branch", "--list", "fix") == ""
    assert desktop.teleport("resume", session[:3]).stdout.splitlines() == [
        f'Resumed {session} "retry logic" on fix',
        "  1 commit, 1 staged, 1 modified, 1 untracked",
        f"  sent just now from {desktop.json('teleport', 'list')[0]['host']}",
        "Take it back with: git teleport undo",
    ]
    assert desktop.state() == laptop.state()
    assert desktop.git("config", "branch.fix.remote") == "theirs"
    assert desktop.git("tag") == "t"
    assert desktop.teleport("resume").stdout.startswith("Already up to date")


def test_a_receiver_that_is_behind_fetches_the_base(laptop, desktop):
    laptop.sh("echo 1 >c; git add c; git commit -qm pushed; git push -q; echo 2 >c")
    sent(laptop)
    desktop.teleport("resume")
    assert desktop.state() == laptop.state()
    assert desktop.git("status", "-sb").startswith("## main...origin/main\n")


def test_a_base_that_is_gone_is_said_plainly(laptop, desktop, origin):
    laptop.sh("git commit -q --allow-empty -m pushed; git push -q")
    sent(laptop)
    origin.rename(origin.with_name("gone"))
    assert "--self-contained" in assert_refused(desktop, "missing_base")["hint"]


def test_outside_a_repository_it_makes_the_checkout(laptop, tmp_path):
    laptop.make_wip()
    sent(laptop)
    (tmp_path / "elsewhere").mkdir()
    assert "cd origin" in Repo(tmp_path / "elsewhere").teleport("resume").stdout
    new = Repo(tmp_path / "elsewhere/origin")
    assert new.state() == laptop.state()
    view = "git remote -v; git branch -avv"
    assert new.sh(view) == laptop.sh(view)


@pytest.mark.parametrize(
    "elsewhere",
    [
        "echo more >>a",
        "git add -A; git commit -qm done",
        "git commit -qa --amend -m amended",
        "git reset -q --hard HEAD~",
    ],
)
def test_the_trip_back_needs_no_flag(laptop, desktop, elsewhere):
    laptop.git("commit", "--allow-empty", "-m", "unpushed")
    laptop.make_wip()
    first, before = sent(laptop), laptop.state()
    desktop.teleport("resume")
    desktop.sh(f"rm untracked; {elsewhere}")
    sent(desktop)
    sent(laptop)  # as a hook would; it must not be mistaken for the newest work
    laptop.teleport("resume")
    assert laptop.state() == desktop.state()
    assert laptop.json("teleport", "list")[0]["parent_id"] == first
    laptop.sh("git reflog expire --expire=now --all; git gc -q --prune=now; git seed clean")
    laptop.teleport("undo")
    assert laptop.state() == before


@pytest.mark.slow
@pytest.mark.parametrize(
    "since", ["echo later >>a", "git add a", "echo later >later", "git commit -qam later"]
)
def test_work_done_after_sending_is_not_replaced(laptop, desktop, since):
    laptop.sh("echo edit >>a")
    sent(laptop)
    desktop.teleport("resume")
    desktop.write("a", "theirs\n")
    sent(desktop)
    laptop.sh(since)
    laptop.teleport("resume", "-n", check=False)  # this unpacks the state that both last had
    assert (
        "--worktree" in assert_refused(laptop, "diverged" if "commit" in since else "dirty")["hint"]
    )


def test_work_that_was_undone_is_no_longer_continued(laptop, desktop):
    laptop.make_wip()
    sent(laptop)
    desktop.sh("git teleport resume; git teleport undo; echo unrelated >b; git teleport send")
    assert_refused(laptop, "dirty")


def test_what_stayed_behind_survives_the_trip_back(laptop, desktop):
    laptop.sh("echo 1 >.npmrc; git add .npmrc; git commit -qm rc; echo '*.log' >.git/info/exclude")
    laptop.git("push", "-q")
    laptop.sh(
        "echo pw=2 >.npmrc; echo s >.env; git add .env; echo l >x.log; echo mine >b; echo edit >a"
    )
    laptop.sh("git update-index --skip-worktree d/x; echo local >d/x; echo i >sent.log")
    sent(laptop, "--exclude=b", "--include=sent.log")
    desktop.sh("git teleport resume; echo theirs >a; rm sent.log; git teleport send")
    laptop.write(".env", "changed since\n")
    expected = laptop.files() | {"a": (False, b"theirs\n")}
    del expected["sent.log"]
    status = laptop.git("status", "--short")
    laptop.teleport("resume")
    assert (laptop.files(), laptop.git("status", "--short")) == (expected, status)
    desktop.sh("echo theirs >b; git teleport send")
    assert assert_refused(laptop, "dirty")["details"] == ["b"]


def test_stash_sets_other_work_aside(laptop, desktop):
    laptop.write("a", "theirs\n")
    sent(laptop)
    desktop.make_wip()
    before = desktop.state()
    assert assert_refused(desktop, "dirty")["details"] == ["a", "untracked"]
    desktop.teleport("resume", "--stash")
    assert desktop.state() == laptop.state()
    desktop.sh("git reset -q --hard; git stash pop -q --index")
    assert desktop.state() == before


@pytest.mark.slow
@pytest.mark.parametrize(
    "in_the_way",
    [
        "mkdir out; echo mine >out/new",
        "echo mine >out",
        "ln -s ../outside out",
        "mkdir -p out/new; echo mine >out/new/f",
    ],
)
def test_an_ignored_file_in_the_way_is_not_overwritten(laptop, desktop, tmp_path, in_the_way):
    (tmp_path / "outside").mkdir()
    laptop.write("out/new", "theirs\n")
    sent(laptop)
    desktop.sh(f"echo out >.git/info/exclude; {in_the_way}")
    before = desktop.state()
    assert "--stash" in assert_refused(desktop, "dirty")["hint"]
    desktop.teleport("resume", "--stash")
    assert desktop.files() == laptop.files()
    desktop.teleport("undo")
    assert desktop.state() == before
    assert os.listdir(tmp_path / "outside") == []


def test_an_identical_file_is_not_in_the_way(laptop, desktop):
    for repo in (laptop, desktop):
        repo.write(".env", "same\n")
    sent(laptop, "--include=.env")
    assert desktop.json("teleport", "resume")["directory"] == str(desktop.path)
    assert desktop.state() == laptop.state()


def test_a_nested_repository_in_the_way_is_never_replaced(laptop, desktop):
    laptop.write("lib", "a file\n")
    sent(laptop)
    desktop.sh("git init -q lib; echo mine >lib/f")
    assert_refused(desktop, "dirty", "--stash")


def test_a_file_that_was_only_touched_is_not_dirty(laptop, desktop):
    laptop.write("a", "theirs\n")
    sent(laptop)
    os.utime(desktop.path / "a", (1, 1))
    desktop.teleport("resume")
    assert desktop.state() == laptop.state()


@pytest.mark.parametrize(
    ("script", "code"),
    [
        ("git commit -q --allow-empty -m mine", "diverged"),
        ("git switch -q --detach; git commit -q --allow-empty -m mine", "diverged"),
        ("git switch -qc other; git worktree add -q ../linked main", "branch_in_use"),
        ("git branch -m main/x", "branch_conflict"),
        (f"{FORK} git merge side || :", "operation_in_progress"),
        ("GIT_SEQUENCE_EDITOR='echo break >' git rebase -i HEAD", "operation_in_progress"),
    ],
)
@pytest.mark.slow
def test_a_new_work_tree_is_the_way_past_what_cannot_be_stashed(
    laptop, desktop, tmp_path, script, code
):
    laptop.make_wip()
    session = sent(laptop)
    desktop.sh(script)
    before = desktop.state()
    assert "--worktree" in assert_refused(desktop, code, "--stash", session)["hint"]
    desktop.teleport("resume", "--worktree")
    beside = Repo(tmp_path / f"desktop-{session}")
    assert beside.state() | {"head": ""} == laptop.state() | {"head": ""}
    assert beside.git("rev-parse", "HEAD") == laptop.git("rev-parse", "HEAD")
    assert desktop.state() == before


def test_a_paused_rebase_goes_on_under_a_new_branch_in_a_work_tree(laptop, desktop, tmp_path):
    laptop.sh(f"{FORK} git switch -q side; git rebase main || :")
    session = sent(laptop)
    desktop.sh("git switch -qc side; git commit -q --allow-empty -m mine")
    mine = desktop.git("rev-parse", "side")
    desktop.teleport("resume", "--worktree", "--into", "../w")
    beside = Repo(tmp_path / "w")
    beside.sh("echo r >a; git add a; git rebase --continue")
    assert beside.git("branch", "--show-current") == f"side-{session}"
    assert desktop.git("rev-parse", "side") == mine


def test_a_terminal_is_offered_the_ways_forward(laptop, desktop):
    laptop.make_wip()
    sent(laptop)
    desktop.write("b", "mine\n")
    ours, theirs = pty.openpty()
    os.write(ours, b"stash\n")
    command = ["git", "teleport", "resume"]
    subprocess.run(
        command, cwd=desktop.path, stdin=theirs, stdout=theirs, stderr=theirs, check=True
    )
    assert b"(merge, stash, worktree, quit)" in os.read(ours, 4096)
    assert desktop.state() == laptop.state()


def test_another_git_at_work_is_waited_for(laptop, desktop):
    sent(laptop)
    desktop.write(".git/index.lock", "")
    assert_refused(desktop, "locked")
    assert (desktop.path / ".git/index.lock").exists()


def test_an_inherited_index_file_is_not_written(laptop, desktop):
    laptop.make_wip()
    sent(laptop)
    before = laptop.private_state()
    inherited = {
        "GIT_INDEX_FILE": str(laptop.path / ".git/index"),
        "GIT_DIR": str(laptop.path / ".git"),
    }
    laptop.teleport("resume", "--into", desktop.path, env=inherited)
    assert laptop.private_state() == before
    assert desktop.state() == laptop.state()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "there"),
    [
        (".env", "git teleport send"),
        ("b", "git teleport send --exclude=b"),
        ("new", "git teleport send --no-untracked"),
        ("new", "echo new >.git/info/exclude; git teleport send"),
    ],
)
def test_a_file_that_is_not_sent_back_is_kept(laptop, desktop, origin, tmp_path, name, there):
    laptop.write(name, "only copy\n")
    sent(laptop, "--include", name)
    assert f"left behind: {name}" in desktop.sh(f"git teleport resume; echo 1 >a; {there}")
    Repo.clone(origin, tmp_path / "third").sh("git teleport resume; echo 2 >a; git teleport send")
    laptop.teleport("resume")
    assert (laptop.read(name), laptop.read("a")) == ("only copy\n", "2\n")


def test_a_branch_that_the_other_side_never_received_is_not_rewound(laptop, desktop):
    laptop.sh("git commit -q --allow-empty -m mine; git teleport send")
    laptop.git("switch", "-qc", "other", "origin/main")
    desktop.teleport("resume", sent(laptop))
    desktop.sh("git switch -q main; git commit -q --allow-empty -m theirs")
    sent(desktop)
    assert assert_refused(laptop, "diverged")["details"][0].endswith(" mine")


def test_edits_that_the_other_side_never_received_are_not_replaced(laptop, desktop):
    laptop.sh("echo mine >a; git teleport send; git stash -q; git switch -qc other")
    desktop.teleport("resume", sent(laptop))
    laptop.sh("git switch -q main; git stash pop -q")
    desktop.sh("git switch -q main; echo theirs >b; git teleport send")
    assert_refused(laptop, "dirty")


def test_the_receipt_names_rewritten_commits_and_refs_that_did_not_move(laptop, desktop):
    laptop.sh("git commit -q --allow-empty -m draft; git tag v1; git teleport send")
    draft = laptop.git("log", "--oneline", "-1")
    desktop.sh("git teleport resume; git commit -q --amend --allow-empty -m final; git tag -f v1")
    sent(desktop)
    assert laptop.json("teleport", "resume")["notes"] == [
        f"replaced the commit {draft}",
        f"'v1' stays as it is here; the sender's is {desktop.git('rev-parse', 'v1')[:12]}",
    ]


def test_a_git_directory_is_no_place_for_a_checkout(laptop):
    sent(laptop)
    assert laptop.error("teleport", "resume", cwd=".git")["code"] == "not_a_repository"


def test_a_shorthand_url_is_spelled_out(laptop, origin, tmp_path):
    laptop.sh(f"git config url.{tmp_path}/.insteadOf my:; git remote set-url origin my:origin.git")
    sent(laptop)
    laptop.teleport("resume", "--into", "../new")
    assert Repo(tmp_path / "new").git("remote", "get-url", "origin") == str(origin)


def test_it_may_remove_the_folder_that_it_is_run_in(laptop, desktop):
    laptop.sh("rm -r d; git teleport send")
    assert desktop.teleport("resume", cwd="d").stdout.startswith("Resumed")
    assert desktop.state() == laptop.state()
