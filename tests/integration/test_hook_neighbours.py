"""The pre-push hook beside a team's hooks and the real hook managers.

Git 2.54 and later take another route than older ones, so CI runs this with both.
"""

import json
import shutil
from pathlib import Path
from typing import NamedTuple

import pytest

from git_teleport.integration import config_hook
from git_teleport.repo.git import Git
from tests.integration.test_hook_install import script
from tests.support.programs import need
from tests.support.repos import Repo

pytestmark = pytest.mark.slow

RELEASED_HOOK = Path(__file__).parents[1] / "formats/pre-push-1"
CHECK = "echo ran >>../team.log; test ! -e ../refuse"
MORE = "pwd >>a; git commit --no-verify -qm more a"  # managers skip a push that changes nothing


class Manager(NamedTuple):
    file: str
    content: str
    install: str
    uninstall: str


MANAGERS = {
    "husky": Manager(
        ".husky/pre-push", CHECK, "husky", "git config --unset core.hooksPath; rm -r .husky/_"
    ),
    "lefthook": Manager(
        "lefthook.yml",
        json.dumps({"pre-push": {"commands": {"team": {"run": CHECK}}}}),
        "lefthook install",
        "lefthook uninstall",
    ),
    "pre-commit": Manager(
        ".pre-commit-config.yaml",
        "repos: [{repo: local, hooks: [{id: team, name: team, language: system, always_run: true,"
        f" entry: \"sh -c '{CHECK}'\"}}]}}]",
        "pre-commit install -t pre-push",
        "pre-commit uninstall -t pre-push",
    ),
}


@pytest.fixture
def has_config_hooks(laptop):
    return config_hook.is_supported(Git(laptop.path))


def manage(repo, name):
    need(name)
    manager = MANAGERS[name]
    repo.write(manager.file, manager.content)
    repo.commit()
    repo.sh(manager.install)
    return manager


def track_a_hook(repo):
    script(repo, ".githooks/pre-push", CHECK)
    repo.commit()
    repo.git("config", "core.hooksPath", ".githooks")


def install_as_the_release_did(folder):
    twin = folder.with_name(f"{folder.name}.before-teleport")
    twin.mkdir()
    (folder / "pre-push").rename(twin / "pre-push")
    for neighbour in folder.iterdir():
        (twin / neighbour.name).symlink_to(f"../{folder.name}/{neighbour.name}")
    shutil.copy(RELEASED_HOOK, folder / "pre-push")
    (folder / "pre-push").chmod(0o755)


def status(repo):
    result = repo.run("git", "status", "--porcelain", "-uall")
    return result.stdout + result.stderr


def hook_files(repo):
    files = repo.files() | Repo(repo.path / ".git").files()
    return {name: files[name] for name in files if "hooks" in name or "husky" in name}


def runs(repo):
    """How many times the team's check and ours run in one push, which must succeed."""
    repo.write("../team.log", "")
    repo.sh(MORE)
    # A value that cannot be read makes our hook warn, without the cost of a job.
    pushed = repo.run("git", "-c", "teleport.prePush.send=?", "push", "origin", "HEAD")
    return repo.read("../team.log").count("ran"), pushed.stderr.count("work was not sent")


def stops(repo, target):
    repo.sh(MORE)
    return repo.run("git", "push", "origin", f"HEAD:{target}", check=False).returncode != 0


@pytest.mark.parametrize("name", MANAGERS)
def test_both_hooks_run_and_uninstalling_leaves_no_trace(laptop, name):
    manage(laptop, name)
    before = hook_files(laptop)
    for _ in range(2):
        laptop.teleport("hook", "install")
    assert (status(laptop), runs(laptop)) == ("", (1, 1))
    assert stops(laptop, "refs/seed/stash")
    laptop.write("../refuse", "")
    assert stops(laptop, "main")
    laptop.teleport("hook", "uninstall")
    assert hook_files(laptop) == before
    assert "teleport" not in laptop.read(".git/config").replace(str(laptop.path.parent), "")


@pytest.mark.parametrize("name", MANAGERS)
def test_a_manager_can_be_installed_again_after_us(laptop, name, has_config_hooks):
    manager = manage(laptop, name)
    before = hook_files(laptop)
    laptop.teleport("hook", "install")
    laptop.sh(manager.install)
    survives = has_config_hooks or name == "pre-commit"
    assert (status(laptop), runs(laptop)) == ("", (1, survives))
    laptop.git("config", "teleport.prePush.send", "true")
    assert ("hook is not installed" not in laptop.teleport("doctor").stdout) == survives
    laptop.teleport("hook", "install")
    assert (status(laptop), runs(laptop)) == ("", (1, 1))
    laptop.sh(manager.install)
    laptop.teleport("hook", "uninstall")
    assert hook_files(laptop) == before


@pytest.mark.parametrize("name", MANAGERS)
def test_a_manager_can_come_after_us_and_go_again(laptop, name, has_config_hooks):
    laptop.teleport("hook", "install")
    manager = manage(laptop, name)
    laptop.teleport("hook", "install")
    assert (status(laptop), runs(laptop)) == ("", (1, 1))
    if name == "lefthook" and not has_config_hooks:  # it would not find its chained hook
        laptop.teleport("hook", "uninstall")
    laptop.sh(manager.uninstall)
    laptop.teleport("hook", "install")
    assert (status(laptop), runs(laptop)) == ("", (0, 1))


def test_a_hook_that_pre_commit_chains_still_runs_and_comes_back(laptop):
    script(laptop, ".git/hooks/pre-push", CHECK)
    before = hook_files(laptop)
    manager = manage(laptop, "pre-commit")
    laptop.teleport("hook", "install")
    assert runs(laptop) == (2, 1)
    laptop.sh(manager.uninstall)
    assert runs(laptop) == (1, 1)
    laptop.teleport("hook", "uninstall")
    assert hook_files(laptop) == before


def test_lefthook_is_not_left_two_hooks_to_move_to_one_name(laptop, has_config_hooks):
    script(laptop, ".git/hooks/pre-push", "true")
    manager = manage(laptop, "lefthook")
    assert laptop.teleport("hook", "install", check=False).returncode == (not has_config_hooks)
    laptop.sh(manager.install)
    assert runs(laptop) == (1, has_config_hooks)


@pytest.mark.parametrize(
    "layout",
    [
        "true",
        "git rm -q --cached .githooks/pre-push; git commit -qm untrack",
        "echo .githooks >.git/info/exclude",
        "git config status.showUntrackedFiles no",
        "git config --unset core.hooksPath; rm -r .git/hooks; ln -s ../.githooks .git/hooks",
        'git clone -q . ../dotfiles; git config core.hooksPath "$PWD/../dotfiles/.githooks"',
    ],
    ids=["tracked", "untracked", "ignored too", "untracked unlisted", "linked", "in dotfiles"],
)
def test_a_hook_in_a_work_tree_is_never_replaced(laptop, layout, has_config_hooks):
    track_a_hook(laptop)
    laptop.sh(layout)
    before = Repo(laptop.path.parent).files()
    result = laptop.teleport("hook", "install", check=False, cwd="d")
    assert Repo(laptop.path.parent).files() == before
    assert result.returncode == 0 if has_config_hooks else "could be committed" in result.stderr
    assert runs(laptop) == (1, has_config_hooks)


def test_a_teams_hook_that_calls_us_is_all_that_is_needed(laptop):
    track_a_hook(laptop)
    script(laptop, ".githooks/pre-push", f'{CHECK}\ngit teleport hook pre-push "$@"')
    laptop.commit()
    laptop.teleport("hook", "install")
    assert (status(laptop), runs(laptop)) == ("", (1, 1))


def test_a_free_place_in_a_work_tree_is_taken_only_once_it_is_ignored(laptop, has_config_hooks):
    laptop.git("config", "core.hooksPath", "d")
    assert laptop.teleport("hook", "install", check=False).returncode == (not has_config_hooks)
    assert status(laptop) == ""
    laptop.write(".git/info/exclude", "/d/pre-push\n")
    laptop.teleport("hook", "install")
    assert (status(laptop), runs(laptop)) == ("", (0, 1))


def test_linked_work_trees_share_the_hook(laptop):
    manage(laptop, "pre-commit")
    laptop.git("worktree", "add", "-q", "../other")
    other = Repo(laptop.path.with_name("other"))
    other.teleport("hook", "install")
    assert [(status(each), runs(each)) for each in (laptop, other)] == [("", (1, 1))] * 2
    laptop.teleport("hook", "uninstall")
    assert runs(other) == (1, 0)


@pytest.mark.parametrize("name", ["tracked", *MANAGERS])
def test_a_hook_that_the_release_installed_works_and_goes_cleanly(laptop, name):
    track_a_hook(laptop) if name == "tracked" else manage(laptop, name)
    before = hook_files(laptop)
    install_as_the_release_did(laptop.path / laptop.git("rev-parse", "--git-path", "hooks"))
    assert runs(laptop) == (1, 1)
    laptop.teleport("hook", "uninstall")
    assert hook_files(laptop) == before


@pytest.mark.parametrize(
    ("name", "since"), [("husky", ":"), ("pre-commit", ":"), ("pre-commit", None)]
)
def test_installing_again_mends_what_the_release_left(laptop, name, since):
    manager = manage(laptop, name)
    install_as_the_release_did(laptop.path / laptop.git("rev-parse", "--git-path", "hooks"))
    laptop.sh(since or manager.install)
    laptop.teleport("hook", "install")
    assert (status(laptop), runs(laptop)) == ("", (1, 1))


@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_an_agents_tracked_settings_are_not_edited(laptop, home, agent):
    laptop.write("settings.json", '{"model": "m"}')
    laptop.commit()
    path = home / {"claude": ".claude/settings.json", "codex": ".codex/hooks.json"}[agent]
    path.parent.mkdir()
    path.symlink_to(laptop.path / "settings.json")
    refused = Repo(home).teleport("hook", "install", agent, check=False)
    assert (refused.returncode, status(laptop)) == (1, "")
    entry = json.loads(next(line for line in refused.stderr.splitlines() if "{" in line))
    laptop.write("settings.json", json.dumps({"hooks": {"UserPromptSubmit": [entry]}}))
    laptop.commit()
    Repo(home).teleport("hook", "install", agent)
    assert status(laptop) == ""


def test_an_agents_hook_adds_nothing_to_a_home_that_is_a_repository(home):
    dotfiles = Repo.init(home)
    dotfiles.commit()
    assert dotfiles.teleport("hook", "install", "claude", check=False).returncode == 1
    assert status(dotfiles) == ""
    dotfiles.git("config", "status.showUntrackedFiles", "no")
    dotfiles.teleport("hook", "install", "claude")
    assert dotfiles.git("status", "--porcelain") == ""
