"""Undo, also after a kill or a full disk at any step."""

import errno
import itertools
import os
import shutil
import signal
import subprocess
import sys

import pytest

from git_teleport.errors import Failure, Refusal
from git_teleport.repo.checkout import Checkout
from git_teleport.seed.restore.undo import undo
from tests.seed.states import FORK
from tests.support.repos import Repo
from tests.support.seeds import create, restoring

_CHANGES = {"subprocess.Popen", "os.rename", "os.remove", "os.rmdir", "os.mkdir", "os.chmod"}


def test_there_may_be_nothing_to_undo(repo):
    assert repo.error("teleport", "undo")["code"] == "nothing_to_undo"


def test_later_edits_and_commits_are_saved_first(laptop, desktop):
    laptop.sh("git switch -qc fix; echo theirs >a; git teleport send")
    before = desktop.state()
    desktop.sh("git teleport resume; git commit -qam later; echo later >b; echo s >.env")
    later = desktop.state()
    desktop.teleport("undo")
    assert (desktop.state(), desktop.git("branch", "--list", "fix")) == (before, "")
    desktop.sh("git reflog expire --expire=now --all; git gc -q --prune=now")
    desktop.teleport("undo")
    assert desktop.state() == later
    assert [each["action"] for each in desktop.json("teleport", "undo", "--list")] == [
        "undo",
        "undo",
        "resume",
    ]
    desktop.teleport("undo", "3")
    assert desktop.state() == before


def test_files_that_the_arrival_stopped_ignoring_are_kept(laptop, desktop):
    laptop.sh("echo build >.gitignore; git add .gitignore; git commit -qm ignore; git push -q")
    desktop.sh("git pull -q; mkdir build; echo cache >build/o")
    before = desktop.state()
    laptop.sh("rm .gitignore; git teleport send")
    desktop.sh("git teleport resume; git teleport undo")
    assert desktop.state() == before


def test_bytes_that_a_filter_would_drop_come_back(laptop, desktop):
    laptop.sh("echo theirs >a; git teleport send")
    desktop.sh(
        "git config filter.strip.clean 'grep -v output'; echo 'a filter=strip' >.git/info/attributes"
    )
    desktop.write("a", "code\noutput\n")
    desktop.sh("git teleport resume --stash; git teleport undo")
    assert desktop.read("a") == "code\noutput\n"


def test_the_record_is_per_work_tree_and_no_ref_reaches_its_files(laptop, desktop, tmp_path):
    laptop.sh("echo MARKER >a; git teleport send")
    desktop.sh("git teleport resume; echo other >a; git teleport send")
    laptop.sh("git teleport resume; git worktree add -q ../linked")
    assert Repo(tmp_path / "linked").error("teleport", "undo")["code"] == "nothing_to_undo"
    assert "MARKER" not in laptop.git("log", "--all", "-p")


def faulted(step, fault, action):
    """Run `action` in a child whose `step`th change fails. False if it has fewer steps."""
    if not (child := os.fork()):
        steps = itertools.count()

        def audit(event, arguments):
            writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
            if (event in _CHANGES or (writes and not isinstance(arguments[0], int))) and next(
                steps
            ) == step:
                if fault == "kill":
                    os.killpg(0, signal.SIGKILL)
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

        status = 2
        try:
            os.setpgrp()
            sys.addaudithook(audit)
            action()
            status = int(next(steps) > step)
        except (Failure, OSError):
            status = 1
        finally:
            os._exit(status)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status != 2
    return status != 0


def copies(template):
    for step in itertools.count():
        yield step, Repo(shutil.copytree(template.path, f"{template.path}-{step}", symlinks=True))


@pytest.fixture
def seed(laptop, desktop, tmp_path):
    laptop.sh(f"{FORK} git switch -q side; git rebase main || :; rm -r d; echo d >d; echo u >u")
    create(laptop, tmp_path / "x.seed", "head")
    desktop.make_wip()
    desktop.sh("rm -r .git/hooks; echo u >.git/info/exclude; echo mine >u")
    return tmp_path / "x.seed"


@pytest.mark.parametrize("fault", ["kill", "full disk"])
@pytest.mark.slow
def test_a_fault_at_any_step_of_an_arrival_can_be_undone(seed, desktop, fault):
    before, undone = desktop.state(), 0
    for step, copy in copies(desktop):
        if not faulted(
            step, fault, lambda c=copy: restoring(seed, when_dirty="stash").into(c.path)
        ):
            break
        undone += copy.state() != before
        try:
            undo(Checkout.at(copy.path))
        except Refusal as refusal:
            assert refusal.code == "nothing_to_undo"
        assert copy.state() == before, step
        assert not (copy.path / ".git/index.lock").exists(), step
    assert undone > 15


@pytest.mark.slow
def test_an_undo_that_is_killed_at_any_step_is_finished_by_the_next(seed, desktop):
    before = desktop.state()
    restoring(seed, when_dirty="stash").into(desktop.path)
    for step, copy in copies(desktop):
        if not faulted(step, "kill", lambda c=copy: undo(Checkout.at(c.path))):
            break
        if copy.state() != before:
            undo(Checkout.at(copy.path))
        assert copy.state() == before, step
    assert step > 15


@pytest.mark.slow
def test_a_new_checkout_that_is_killed_at_any_step_can_be_made_again(laptop, tmp_path):
    laptop.make_wip()
    create(laptop, seed := tmp_path / "x.seed", "head")
    for step in itertools.count():
        (path := tmp_path / f"new-{step}").mkdir()
        if not faulted(step, "kill", lambda path=path: restoring(seed).into(path)):
            break
        restoring(seed).into(path)
        assert Repo(path).state() == laptop.state(), step
        assert list(path.glob(".tmp*")) == []
    assert step > 15


def test_a_kill_while_git_writes_the_files_can_be_undone(laptop, desktop):
    laptop.sh("echo 1 >a; echo 2 >b; echo 3 >d/x; git teleport send")
    desktop.sh(
        "git config filter.die.smudge 'kill -9 0'; echo 'b filter=die' >.git/info/attributes"
    )
    before = desktop.state()
    killed = subprocess.run(["git", "teleport", "resume"], cwd=desktop.path, start_new_session=True)
    assert killed.returncode == -signal.SIGKILL
    assert desktop.state() != before
    assert desktop.error("teleport", "resume")["code"] == "interrupted"
    desktop.sh("rm .git/info/attributes; git teleport undo")
    assert desktop.state() == before


@pytest.mark.parametrize("dirty", [False, True])
def test_a_branch_that_the_arrival_only_left_keeps_its_later_commits(laptop, desktop, dirty):
    laptop.git("switch", "-qc", "fix")
    session = laptop.json("teleport", "send")["id"]
    if dirty:
        desktop.write("a", "mine\n")
    files = desktop.files()
    desktop.sh(f"git teleport resume --stash {session}; git commit -q --allow-empty -m 'on fix'")
    on_fix = desktop.git("log", "--oneline", "-1")
    desktop.sh("git switch -q main; git commit -q --allow-empty -m 'on main'")
    assert desktop.json("teleport", "undo")["notes"] == [
        "'main' has moved since, and stays where it is",
        f"takes off fix: {on_fix}",
        f"sets aside your later work: the commit on fix: {on_fix}",
        "that stays in 'git teleport undo --list' until you take it back",
    ]
    assert (desktop.git("log", "-1", "--format=%s", "main"), desktop.files()) == ("on main", files)


@pytest.mark.parametrize("folder", [".", "sub"])
def test_ctrl_c_while_files_are_written_says_what_to_do(laptop, desktop, origin, folder):
    laptop.git("config", "--global", "protocol.file.allow", "always")
    laptop.sh(f"git submodule -q add {origin} sub; git commit -qm sub; git push -q origin main")
    desktop.sh("git pull -q; git submodule -q update --init")
    laptop.sh(f"cd {folder}; echo 'new filter=key' >.gitattributes; echo edit >>a; echo new >new")
    laptop.teleport("send")
    before = desktop.state()
    desktop.git("-C", folder, "config", "filter.key.smudge", "kill -INT 0")
    stopped = desktop.run("setsid", "--wait", "git-teleport", "resume", check=False)
    assert stopped.returncode == 130 and stopped.stderr.count("'git teleport undo' puts back") == 1
    desktop.git("-C", folder, "config", "--unset", "filter.key.smudge")
    desktop.teleport("undo")
    assert desktop.state() == before
