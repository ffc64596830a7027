"""Each mode of the hook, under a real `git push`."""

import os
import shutil

import pytest

from git_teleport.integration import hook_file
from tests.integration.terminal import terminal
from tests.support.hub import eventually
from tests.support.keys import key  # noqa: F401
from tests.support.repos import Repo


@pytest.fixture
def here(laptop):
    hook_file.install(laptop.path / ".git/hooks")
    return laptop


def push(repo, *arguments, **options):
    return repo.run("git", "push", "origin", *arguments, check=False, **options)


def remote_refs(origin):
    return Repo(origin).git("for-each-ref", "--format=%(refname)").split()


def without_us(tmp_path):
    """An environment in which git-teleport is not installed."""
    (tmp_path / "bin").mkdir()
    for program in ("git", "cat", "dirname", "sh"):
        (tmp_path / "bin" / program).symlink_to(shutil.which(program))
    return {"PATH": os.fspath(tmp_path / "bin")}


def test_python_does_not_start_when_there_is_nothing_to_do(here, tmp_path):
    pushed = push(here, "-q", "main:other", env=without_us(tmp_path))
    assert (pushed.returncode, pushed.stderr) == (0, "")


def test_a_missing_program_blocks_only_what_it_would_have_checked(here, tmp_path):
    environment = without_us(tmp_path)
    here.git("config", "teleport.prePush.send", "true")
    assert push(here, "main:one", env=environment).returncode == 0
    here.git("config", "teleport.prePush.command", "true")
    assert push(here, "main:two", env=environment).returncode == 1


def test_seed_refs_stay_at_home(here, origin):
    here.git("update-ref", "refs/seed/stash", "HEAD")
    for refspec in ("--mirror", "refs/seed/stash:refs/heads/x", "main:refs/seed/root"):
        refused = push(here, refspec)
        assert refused.returncode == 1 and "git seed clean" in refused.stderr
    assert remote_refs(origin) == ["refs/heads/main"]
    push(here, "--no-verify", "refs/seed/stash")
    assert push(here, ":refs/seed/stash", "main:refs/heads/refs/seed/x").returncode == 0
    assert remote_refs(origin) == ["refs/heads/main", "refs/heads/refs/seed/x"]


class TestCommand:
    def test_it_runs_on_the_commit_and_not_on_the_dirty_tree(self, here, origin):
        here.git(
            "config", "teleport.prePush.command", "touch made; cat verdict; grep -q good verdict"
        )
        here.write("verdict", "bad one\n")
        here.commit()
        here.write("verdict", "good one\n")
        before = here.private_state()
        refused = push(here, "main:topic")
        assert refused.returncode == 1
        assert "bad one" in refused.stderr and "failed on refs/heads/topic" in refused.stderr
        assert here.private_state() == before
        assert remote_refs(origin) == ["refs/heads/main"]
        here.commit()
        here.write("verdict", "bad one\n")
        assert push(here, "main:topic").returncode == 0
        assert here.git("branch", "--format=%(refname:short)") == "main"

    def test_it_runs_once_for_each_new_tip(self, here, tmp_path):
        push(here, "main:doomed")
        here.git("config", "teleport.prePush.command", f"git rev-parse HEAD >>{tmp_path}/runs")
        here.sh(
            "git tag published HEAD~; git commit -qm inner --allow-empty; git tag -am x inner;"
            "git commit -qm tip --allow-empty; git tag blob HEAD:a; git notes add -m x;"
            "git tag -am x apart $(git commit-tree -m apart -p HEAD~3 HEAD^{tree});"
            "for n in $(seq 300); do echo create refs/heads/b$n HEAD; done | git update-ref --stdin"
        )
        assert push(here, "refs/heads/*", "--tags", "refs/notes/*", ":doomed").returncode == 0
        assert push(here, "main").returncode == push(here, ":b1").returncode == 0
        assert here.read("../runs") == here.sh("git rev-parse main apart^{}")

    def test_a_command_that_pushes_does_not_recurse(self, here, origin, tmp_path):
        here.git("config", "--global", "core.hooksPath", here.path / ".git/hooks")
        script = f"echo ran >>{tmp_path}/runs; git push {origin} HEAD:refs/heads/inner"
        here.git("config", "--global", "teleport.prePush.command", script)
        assert push(here, "main:outer").returncode == 0
        assert here.read("../runs") == "ran\n"
        assert "refs/heads/inner" in remote_refs(origin)

    def test_an_interrupt_stops_the_push_and_the_job(self, here, origin):
        here.git("config", "teleport.prePush.command", "echo $((6*7)) begun; sleep 60")
        # Under a shell, or the terminal would hang up on the hook as soon as git had died.
        with terminal(here, "sh", "-c", "trap : INT; git push origin main:topic; read _") as screen:
            screen.expect("\n42 ")
            screen.type("\x03")
            eventually(lambda: here.json("teleport", "list")[0]["status"] == "cancelled")
        assert remote_refs(origin) == ["refs/heads/main"]

    def test_an_unknown_environment_blocks_the_push(self, here):
        here.git("config", "teleport.prePush.command", "true")
        here.git("config", "teleport.prePush.env", "nowhere")
        refused = push(here, "main:topic")
        assert refused.returncode == 1 and "nowhere" in refused.stderr

    def test_the_pre_commit_framework_names_the_commit_in_variables(self, here):
        here.git("config", "teleport.prePush.command", "grep -q b2 b")
        for commit, status in (("HEAD", 0), ("HEAD~", 1)):
            variables = {"PRE_COMMIT_TO_REF": here.git("rev-parse", commit)}
            ran = here.teleport("hook", "pre-commit-framework", env=variables, check=False)
            assert ran.returncode == status


class TestSend:
    @pytest.fixture(autouse=True)
    def sending(self, here, key):  # noqa: F811
        here.git("config", "teleport.prePush.send", "true")
        here.git("config", "--global", "teleport.store", "remote:origin")
        here.git("config", "--global", "core.hooksPath", here.path / ".git/hooks")

    def test_unfinished_work_goes_along_once(self, here, desktop):
        here.git("commit", "-qm", "done", "--allow-empty")
        assert "Sent" not in push(here, "main").stderr
        here.git("commit", "-qm", "more", "--allow-empty")
        here.make_wip()
        assert "Sent" in push(here, "main").stderr
        assert "Sent" not in push(here, "main").stderr
        assert len(here.json("teleport", "list")) == 1
        desktop.teleport("resume")
        assert desktop.state() == here.state()

    def test_a_failure_never_blocks_the_push(self, here, origin):
        here.make_wip()
        pushed = push(here, "main:topic", env={"GIT_TELEPORT_STORE": "remote:/no/such.git"})
        assert "warning: unfinished work was not sent" in pushed.stderr
        assert "refs/heads/topic" in remote_refs(origin)
