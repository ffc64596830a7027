"""Putting hooks in place, and taking them out."""

import json
import stat

import pytest

from git_teleport.errors import Failure
from git_teleport.integration import agent_hook
from tests.support.hub import eventually
from tests.support.repos import Repo


def script(repo, path, text):
    repo.write(path, f"#!/bin/sh\n{text}\n")
    (repo.path / path).chmod(0o755)


def push(repo):
    return repo.run("git", "push", "origin", "HEAD:refs/heads/new", check=False)


def test_an_earlier_hook_gets_its_input_can_refuse_and_comes_back(laptop, origin):
    script(laptop, ".git/hooks/pre-push", '{ echo "$@"; cat; } >../seen; test ! -e ../refuse')
    before = Repo(laptop.path / ".git").files()
    for _ in range(2):
        laptop.teleport("hook", "install")
    laptop.write("../refuse", "")
    assert push(laptop).returncode == 1
    head = laptop.git("rev-parse", "HEAD")
    assert laptop.read("../seen") == f"origin {origin}\nHEAD {head} refs/heads/new {'0' * 40}\n"
    laptop.teleport("hook", "uninstall")
    assert Repo(laptop.path / ".git").files() == before
    assert "not installed" in laptop.teleport("hook", "uninstall").stdout
    assert Repo(laptop.path / ".git").files() == before
    (laptop.path / "../refuse").unlink()
    laptop.teleport("hook", "install")
    assert push(laptop).returncode == 0
    laptop.git("push", "origin", "main")
    assert laptop.read("../seen") == f"origin {origin}\n"


def test_a_hook_that_finds_its_work_by_its_own_name_still_does(laptop):
    laptop.git("config", "core.hooksPath", ".manager/stubs")
    script(laptop, ".manager/stubs/pre-push", '. "$(dirname "$0")/dispatch"')
    laptop.write(".manager/stubs/dispatch", 'sh "$(dirname "$0")/../$(basename "$0")"')
    laptop.write(".manager/pre-push", "echo the tests fail >&2; exit 1")
    laptop.write(".manager/stubs/.gitignore", "*")
    laptop.teleport("hook", "install", cwd="d")
    assert "the tests fail" in push(laptop).stderr


def test_a_linked_hook_is_never_written_through(laptop):
    script(laptop, "tools/check", "echo linked >&2; exit 1")
    laptop.sh("ln -s ../../tools/check .git/hooks/pre-push; git worktree add -q ../other")
    before = laptop.files()
    laptop.teleport("hook", "install", cwd="../other")
    assert "linked" in push(laptop).stderr
    laptop.teleport("hook", "uninstall")
    assert laptop.sh("readlink .git/hooks/pre-push") == "../../tools/check\n"
    assert laptop.files() == before


def test_neither_of_two_earlier_hooks_is_lost(laptop):
    script(laptop, ".git/hooks/pre-push", "first")
    laptop.teleport("hook", "install")
    script(laptop, ".git/hooks/pre-push", "second")
    assert laptop.teleport("hook", "install", check=False).returncode == 1
    assert "first" in laptop.read(".git/hooks.before-teleport/pre-push")
    assert "second" in laptop.read(".git/hooks/pre-push")


def test_hooks_that_are_turned_off_stay_off(laptop):
    laptop.git("config", "core.hooksPath", "/dev/null")
    assert "turned off" in laptop.teleport("hook", "install", check=False).stderr


@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_an_agents_settings_are_merged(agent, home, tmp_path):
    theirs = {"hooks": [{"type": "command", "command": "date"}]}
    before = {"model": "naïve", "hooks": {"Stop": [theirs], "UserPromptSubmit": [theirs]}}
    kept = tmp_path / "dotfiles.json"
    kept.write_text(f"\ufeff{json.dumps(before)}\r\n")
    kept.chmod(0o640)
    path = agent_hook.settings_path(agent)
    path.parent.mkdir()
    path.symlink_to(kept)
    for _ in range(2):
        Repo(tmp_path).teleport("hook", "install", agent)
    first, ours = json.loads(kept.read_text())["hooks"]["UserPromptSubmit"]
    assert first == theirs
    assert ours["hooks"][0]["command"] == f"{home}/.local/share/git-teleport/hooks/agent-prompt"
    assert agent_hook.uninstall(path)
    assert not agent_hook.uninstall(path)
    assert json.loads(kept.read_text()) == before
    assert path.is_symlink() and stat.S_IMODE(kept.stat().st_mode) == 0o640


def test_the_agents_hook_tells_of_a_finished_job_once(laptop, home):
    agent_hook.install(home / "settings.json")
    [group] = json.loads((home / "settings.json").read_text())["hooks"]["UserPromptSubmit"]
    command = group["hooks"][0]["command"]
    job = laptop.json("teleport", "run", "--background", "--", "true")["id"]
    eventually(lambda: laptop.json("teleport", "inbox", "--peek"))
    assert laptop.sh(command, env={"GIT_TELEPORT_SESSION": "k3f9x2qa"}) == ""
    assert job in laptop.sh(command, input='{"prompt": "go on"}')
    assert laptop.sh(command) == ""


@pytest.mark.parametrize(
    "content", ["{,}", "[]", '{"hooks": []}', '{"hooks": {"UserPromptSubmit": [1]}}', "[" * 10_000]
)
def test_settings_that_cannot_be_read_are_left_alone(tmp_path, content):
    (tmp_path / "settings.json").write_text(content)
    with pytest.raises(Failure, match="cannot read"):
        agent_hook.install(tmp_path / "settings.json")
    assert (tmp_path / "settings.json").read_text() == content
