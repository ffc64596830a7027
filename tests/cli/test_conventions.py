"""Behaving as git does."""

import json
import os
import pty
import subprocess
import sys

import pytest

from tests.support.repos import Repo


def on_a_terminal(repo, *arguments, **env):
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "GIT_PAGER": "cat"} | env
    subprocess.run(["git", *arguments], cwd=repo.path, stdout=theirs, env=environment, check=True)
    return os.read(ours, 65536).decode()


@pytest.mark.parametrize("program", ["teleport", "seed"])
def test_help_works_anywhere(tmp_path, program):
    result = Repo(tmp_path).run("git", program, "-h")
    assert result.stdout.startswith(f"Usage: git {program} ") and not result.stderr


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (("teleport", "sned"), 129, "error: No such command 'sned'"),
        (("teleport", "send", "--max-size=lots"), 129, "'lots' is not a size"),
        (("seed",), 129, "Usage: git seed"),
        (("teleport", "show", "nope"), 128, "fatal: there is no session 'nope'"),
        (("teleport", "undo"), 1, "error: there is nothing to undo"),
        (("-C", "/", "teleport", "send"), 128, "fatal: '/' is not in a git work tree"),
        (("-c", "seed.maxSize=big", "teleport", "send"), 128, "fatal: bad value for seed.maxSize"),
        (("teleport", "send", "--store=/dev/null/x"), 128, "Not a directory"),
        (("seed", "create", "/no/such/x.seed"), 128, "fatal: '/no/such/x.seed': No such file"),
        (("seed", "create", "/dev/full"), 128, "No space left on device"),
    ],
)
def test_failures_go_to_stderr_with_gits_exit_codes(repo, arguments, status, message):
    result = repo.run("git", *arguments, check=False)
    assert (result.returncode, result.stdout) == (status, "")
    assert message in result.stderr


def test_misuse_is_json_too(repo):
    assert repo.error("teleport", "send", "--nonsense")["code"] == "usage"


def test_quiet_and_advice(repo):
    quiet = repo.teleport("send", "-q")
    assert quiet.stdout == quiet.stderr == ""
    assert "hint:" not in repo.teleport("undo", check=False, env={"GIT_ADVICE": "0"}).stderr


def test_progress_can_be_forced(repo):
    assert (
        "Writing: [####################] 100%"
        in repo.seed("create", "--progress", "/dev/null").stderr
    )


@pytest.mark.parametrize(
    "command", [("-C", "d", "teleport", "send"), ("-C", "d", "banged"), ("-C", "d", "plain")]
)
def test_paths_are_the_callers(repo, command):
    repo.sh(
        "git config alias.banged '!git teleport send'; git config alias.plain 'teleport send'; echo 1 >d/x"
    )
    sent = json.loads(repo.git(*command, "--json", "--exclude", "x"))
    assert sent["left_behind"] == [{"path": "d/x", "reason": "excluded"}]


def test_the_store_is_chosen_by_flag_then_environment_then_config(repo, tmp_path):
    repo.git("config", "teleport.store", tmp_path / "configured")
    variable = {"GIT_TELEPORT_STORE": str(tmp_path / "variable")}
    for name, options, env in [
        ("flag", ["--store", tmp_path / "flag"], variable),
        ("variable", [], variable),
        ("configured", [], {}),
    ]:
        assert not (tmp_path / name).exists()
        repo.teleport("send", *options, env=env)
        assert (tmp_path / name).exists()
    assert str(tmp_path / "configured") in repo.teleport().stdout


def test_colour_and_the_pager(repo):
    repo.teleport("send")
    listing = ("teleport", "list")
    assert "\x1b[" in on_a_terminal(repo, *listing)
    assert "\x1b[" not in on_a_terminal(repo, *listing, NO_COLOR="1")
    assert "\x1b[" not in on_a_terminal(repo, "-c", "color.ui=false", *listing)
    assert "\x1b[" not in repo.git(*listing)
    assert "\x1b[" in repo.git(*listing, "--color=always", env={"NO_COLOR": "1"})
    assert on_a_terminal(repo, *listing, GIT_PAGER="sed s/^/paged:/").startswith("paged:\x1b[")


def test_a_closed_pipe_ends_quietly(repo):
    repo.write("large", os.urandom(500_000))
    assert repo.run("bash", "-c", "git seed create - | head -c 1").stderr == ""


@pytest.mark.parametrize("arguments", [["-h"], ["list"], ["resume"], []])
def test_light_commands_import_nothing_heavy(laptop, desktop, arguments):
    laptop.sh("echo edit >a; git teleport send")
    imports = desktop.run(sys.executable, "-Ximporttime", "-m", "git_teleport", *arguments).stderr
    assert not {"pygit2", "requests", "keyring"} & {
        line.split()[-1] for line in imports.splitlines()
    }


@pytest.mark.parametrize(
    ("verb", "unneeded"),
    [
        ("send", ("seed.merge", "seed.restore", "jobs")),
        ("resume", ("seed.merge", "seed.assemble", "session.handover", "session.service", "jobs")),
        ("status", ("seed.merge", "seed.assemble", "jobs.state")),
    ],
)
def test_a_hop_imports_no_other_verbs_code(laptop, desktop, verb, unneeded):
    laptop.sh("echo edit >a; git teleport send; echo more >a")
    here = laptop if verb == "send" else desktop
    imports = here.run(sys.executable, "-Ximporttime", "-m", "git_teleport", verb).stderr
    assert "git_teleport.session.lines" in imports
    assert not [name for name in unneeded if f" git_teleport.{name}" in imports]


def test_an_empty_inbox_imports_no_store_and_no_session(laptop):
    inbox = (sys.executable, "-Ximporttime", "-m", "git_teleport", "inbox")
    imports = laptop.run(*inbox, "--format", "agent").stderr
    assert "git_teleport.stores" not in imports and "git_teleport.model.session" not in imports
    imports = laptop.run(*inbox).stderr  # which asks only whether its store is a hub
    assert "git_teleport.stores.base" not in imports and "git_teleport.model.session" not in imports
