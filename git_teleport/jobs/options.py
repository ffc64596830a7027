"""What a user asks of a job, before it is worked out into a session."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from git_teleport import caller
from git_teleport.environments.definition import Assignment
from git_teleport.errors import Failure
from git_teleport.model.session import Screen

# What no schedule takes: these need a person, the work tree, or one branch for all jobs.
UNSCHEDULED = (
    *("after", "input", "terminal", "ports", "transcript", "redact", "reuse_branch"),
    *("untracked", "include", "exclude", "scope", "max_size", "source"),
)


class RunOptions(NamedTuple):
    """Each is the option of `git teleport run` by that name."""

    command: Sequence[str] = ()
    env: str | None = None
    settings: Sequence[Assignment] = ()  # of the environment, such as Slurm's `time`
    message: str | None = None
    timeout: float | None = None
    grace: float | None = None
    fresh: bool = False
    after: str | None = None
    image: str | None = None  # '' for none, whatever the environment or the named job says
    no_network: bool = False
    input: bool = False
    terminal: Screen | None = None  # --tty
    ports: Sequence[str | int] = ()  # -L
    secrets: Mapping[str, str] = {}  # -e
    variables: Mapping[str, str] = {}  # --var
    matrix: Sequence[str] = ()
    pr: str | None = None
    dry_run: bool = False

    agent: str | None = None
    prompt: str | None = None
    model: str | None = None
    permission_mode: str | None = None
    allowed_tools: Sequence[str] = ()
    transcript: str | None = None
    redact: bool = False
    interrupt: bool = False  # of `say`

    revision: str | None = None
    untracked: bool | None = None
    include: Sequence[str] = ()
    exclude: Sequence[str] = ()
    scope: str | None = None
    max_size: int | None = None
    source: bool = False

    branch: str | None = None
    no_branch: bool = False
    reuse_branch: bool = False
    push: bool = False
    artifacts: Sequence[str] = ()

    job: str | None = None  # in the project file. `command` is then its further arguments
    may_name_job: bool = False  # by the first word of `command`, as when no '--' comes before it
    no_setup: bool = False

    @property
    def takes_input(self) -> bool:
        return self.input or bool(self.terminal)

    def check(self) -> None:
        if mistake := self._mistake():
            raise Failure("usage", mistake, hint="see 'git teleport run -h'")
        if len(self.command) == 1 and not self.job and _is_for_a_shell(word := self.command[0]):
            raise Failure(
                "usage",
                f"there is no program '{word}': a command is run as it is, with no shell",
                hint="put 'sh -c' before it",
            )

    def _mistake(self) -> str | None:
        for_agents = ("prompt", "permission_mode", "allowed_tools", "transcript", "redact")
        if self.agent and (self.command or self.job or self.prompt is None or self.takes_input):
            return "--agent needs -p PROMPT, and takes no command and no input"
        if not self.agent and (stray := next((k for k in for_agents if getattr(self, k)), None)):
            return f"--{stray.replace('_', '-')} needs --agent"
        if not (self.agent or self.job or (self.command and self.command[0])):
            return "name a job, a command after '--', or an agent with --agent"
        if self.grace is not None and not self.grace >= 0:
            return "--grace cannot be less than zero"
        if self.revision is not None and (self.include or self.exclude):
            return "--revision runs a commit, so there is nothing to include or exclude"
        if self.no_branch and (self.branch or self.reuse_branch or self.push):
            return "--no-branch leaves no branch to name, reuse or push"
        if self.takes_input and self.matrix:
            return "the jobs of a matrix cannot share one input"
        if self.ports and self.matrix:
            return "the jobs of a matrix cannot share one port"
        if self.scope not in (None, "auto", "all", "head", "squashed"):
            return f"there is no scope '{self.scope}'"
        if self.timeout is not None and self.timeout <= 0:
            return "--timeout must be more than zero"
        return None


def _is_for_a_shell(word: str) -> bool:
    """A path with spaces may name a program that only the host has."""
    is_suspect = re.search(r"[|;<>`\n]|&&|\$[({A-Za-z_]|^[^/\s]+\s|\s-", word)
    return bool(is_suspect) and "\0" not in word and not os.path.exists(caller.path(word))
