import shutil
from pathlib import Path

import pytest

from git_teleport.integration.setup_changes import SetupChanges
from git_teleport.integration.shell_completion import install_completion
from tests.integration.terminal import terminal

BASH_COMPLETION = Path("/usr/share/bash-completion/bash_completion")
# What is typed, and what a tab adds.
LINES = [
    ("git teleport resu", "me"),
    ("git seed veri", "fy"),
    ("git teleport send --self", "-contained"),
    ("git teleport send --scope=squ", "ashed"),
    ("git seed show untr", "acked"),
]


def needs(program):
    marks = [
        pytest.mark.service,
        pytest.mark.skipif(not shutil.which(program), reason=f"needs {program}"),
    ]
    return lambda test: marks[0](marks[1](test))


@pytest.fixture
def session(laptop):
    laptop.make_wip()
    return laptop.json("teleport", "send", "-m", "retry: $(logic)")["id"]


def offered(repo, line):
    answer = repo.teleport("hook", "complete", "--", line).stdout
    return dict(row.split("\t") for row in answer.splitlines())


def press_tabs(repo, session, *shell):
    with terminal(repo, *shell) as screen:
        for typed, rest in [*LINES, (f"git teleport show {session[:2]}", session[2:])]:
            # Ctrl-A, to print the completed line and not run it.
            screen.type(f"{typed}\t\x01echo $((6*7)) \n")
            screen.expect(f"42 {typed}{rest}\r")


def test_sessions_are_offered_wherever_an_id_goes(laptop, session):
    laptop.git("config", "alias.back", "teleport resume")
    for line in ("git back ", "teleport rm other ", f"git -C {laptop.path} teleport diff --json "):
        assert offered(laptop, line) == dict.fromkeys([session, "main"], "retry: $(logic)")
    assert offered(laptop, "git teleport logs ") == {session: "retry: $(logic)"}
    assert offered(laptop, "git teleport resume --store elsewhere ") == {}
    assert offered(laptop, "git teleport resume --store remote:nowhere ") == {}


def test_environments_are_offered(laptop):
    laptop.git("config", "teleport-env.gpu.host", "big-box")
    assert offered(laptop, "git teleport run --env ") == {"local": "local", "gpu": "big-box"}
    assert offered(laptop, "git teleport env check g") == {"gpu": "big-box"}


def test_inner_verbs_are_offered_but_not_hidden_ones(laptop):
    assert list(offered(laptop, "git-teleport hook ")) == ["install", "uninstall"]
    assert offered(laptop, "git teleport send -m 'half a ") == {}


@pytest.mark.service
@pytest.mark.skipif(not BASH_COMPLETION.exists(), reason="needs bash-completion")
def test_bash(laptop, session, home):
    (home / ".bashrc").write_text(f". {BASH_COMPLETION}\n")
    install_completion(SetupChanges(), "bash")
    press_tabs(laptop, session, "bash", "-i")


@needs("zsh")
def test_zsh(laptop, session, home):
    (home / ".zshrc").write_text("bindkey -e; autoload compinit; compinit -u")
    install_completion(SetupChanges(), "zsh")
    press_tabs(laptop, session, "zsh", "-i")


@needs("fish")
def test_fish(laptop, session):
    install_completion(SetupChanges(), "fish")
    for typed, rest in [*LINES, ("git teleport show ", session)]:
        answer = laptop.run("fish", "-c", f"complete -C '{typed}'").stdout
        assert answer.split()[0] == typed.rpartition(" ")[2] + rest
