"""Driving git and the installed commands from outside."""

import json
import os
import subprocess
from pathlib import Path

GITCONFIG = """\
[user]
name = Test
email = test@example.com
[init]
defaultBranch = main
[protocol "file"]
allow = always
[maintenance]
auto = false
[gc]
auto = 0
[advice]
detachedHead = false
"""
HISTORY = (
    "set -e; mkdir d e; echo a >a; echo b >b; echo x >d/x; echo y >e/y; git add -A;"
    "git commit -qm one; echo b2 >>b; git commit -qam two"
)
OPERATION_FILES = (
    "MERGE_HEAD",
    "rebase-merge",
    "rebase-apply",
    "sequencer",
)


def sealed_environment(home, path):
    """An environment that reaches none of the machine's configuration or credentials."""
    home.mkdir(parents=True, exist_ok=True)
    (home / ".gitconfig").write_text(GITCONFIG)
    return {
        "PATH": path,
        "HOME": str(home),
        "LC_ALL": "C.UTF-8",
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_EDITOR": "true",
        "GIT_TERMINAL_PROMPT": "0",
        "PYTHON_KEYRING_BACKEND": "keyring.backends.fail.Keyring",
    }


class Repo:
    """A directory to run commands in. `env` adds variables, such as another machine's HOME.

    The fixtures' repositories also have pytest-git's `api`. Its `run` mixes stderr into stdout and
    changes this process's directory, so the commands under test go through the one here.
    """

    def __init__(self, path, env=None):
        self.path = Path(path)
        self.env = env or {}

    @classmethod
    def of(cls, api):
        repo = cls(Path(api.working_dir).resolve())
        repo.api = api
        return repo

    @classmethod
    def init(cls, path, *options):
        subprocess.run(["git", "init", "-q", *options, path], check=True)
        return cls(path)

    @classmethod
    def clone(cls, source, path, *options):
        subprocess.run(["git", "clone", "-q", *options, source, path], check=True)
        return cls(path)

    def with_history(self):
        self.sh(HISTORY)
        return self

    def run(self, *command, check=True, env=None, input=None, cwd="."):
        result = subprocess.run(
            [str(word) for word in command],
            cwd=self.path / cwd,
            env=os.environ | self.env | (env or {}),
            input=input or "",
            capture_output=True,
            text=True,
            errors="surrogateescape",
            timeout=120,
        )
        assert "Traceback" not in result.stderr, result.stderr
        assert "this is a bug" not in result.stderr + result.stdout, result.stderr + result.stdout
        assert not check or result.returncode == 0, result.stdout + result.stderr
        return result

    def sh(self, script, **options):
        return self.run("bash", "-ec", script, **options).stdout

    def git(self, *arguments, **options):
        return self.run("git", *arguments, **options).stdout.strip()

    def teleport(self, *arguments, **options):
        return self.run("git", "teleport", *arguments, **options)

    def seed(self, *arguments, **options):
        return self.run("git", "seed", *arguments, **options)

    def json(self, program, verb, *arguments, **options):
        return json.loads(self.run("git", program, verb, "--json", *arguments, **options).stdout)

    def error(self, program, verb, *arguments, **options):
        """The `error` object of a command that must fail."""
        result = self.run("git", program, verb, "--json", *arguments, check=False, **options)
        assert result.returncode, result.stdout
        return json.loads(result.stdout)["error"]

    def write(self, name, content):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)

    def read(self, name):
        return (self.path / name).read_text()

    def commit(self, message="change"):
        self.git("add", "-A")
        self.git("commit", "-qm", message)
        return self.git("rev-parse", "HEAD")

    def make_wip(self):
        """One file both staged and modified, and one untracked."""
        self.sh("echo staged >>a; git add a; echo unstaged >>a; echo new >untracked")

    def files(self):
        found = {}
        for folder, subfolders, names in os.walk(self.path):
            subfolders[:] = [name for name in subfolders if name != ".git"]
            for path in (Path(folder, name) for name in names + subfolders if name != ".git"):
                key = str(path.relative_to(self.path))
                if path.is_symlink():
                    found[key] = os.readlink(path)
                elif path.is_file():
                    found[key] = (bool(path.stat().st_mode & 0o100), path.read_bytes())
        return found

    def state(self):
        """Everything that must be the same after a trip."""
        views = self.sh(
            "git rev-parse -q --verify HEAD || true; git symbolic-ref -q HEAD || true;"
            "printf '\\1'; git ls-files --stage -z; printf '\\1';"
            "git status --porcelain -z -uall --no-renames; printf '\\1';"
            "for ref in CHERRY_PICK_HEAD REVERT_HEAD; do git rev-parse -q --verify $ref || :; done;"
            f'cd "$(git rev-parse --git-dir)"; ls -d {" ".join(OPERATION_FILES)} 2>&- || true',
            env={"GIT_OPTIONAL_LOCKS": "0"},
        ).split("\1")
        named = dict(zip(("head", "index", "status", "operation"), views, strict=True))
        return named | {"files": self.files()}

    def private_state(self):
        """What sending must also leave alone."""
        script = 'git for-each-ref; git stash list; cksum "$(git rev-parse --git-path index)" || :'
        return self.state() | {"private": self.sh(script)}
