"""Ways to start `runner.host`: on this machine, or on another, as through the user's own ssh."""

import re
import shlex
import signal
import subprocess
from abc import ABC, abstractmethod

from git_teleport import caller
from git_teleport.environments.definition import Definition, EnvironmentSetting
from git_teleport.errors import Failure
from git_teleport.repo.git import said_in, scratch_file
from git_teleport.repo.shared_ssh import (
    USUAL_PERSIST,
    SharedConnection,
    SshCall,
    default_timeouts,
    shared_connection,
    ssh_command,
)
from git_teleport.runner import frames, interpreter
from git_teleport.units import parse_duration

PYTHON = EnvironmentSetting("python", "PATH", "The Python on the host that starts the runner.")
RUNNER_SETTINGS = (
    EnvironmentSetting("runner", "COMMAND", "How to start git-teleport on the host."),
    PYTHON,
)
SSH_SETTINGS = (EnvironmentSetting("host", "HOST", "The ssh host."), *RUNNER_SETTINGS)
INSTALLED = '"$HOME"/.local/share/git-teleport/runner'
PYTHONS = "python3 python3.14 python3.13 python3.12 python3.11"
# Each protocol has its own copy: queued jobs and other machines may still need an earlier one.
_COPY = f'"$r"/protocol-{frames.PROTOCOL}'
UNREACHABLE, _NOT_FOUND, _OUTDATED = 255, 127, 93
_NO_PYTHON = 94
# These come after a `python=PATH;`, which is empty unless the user has named one.
_REQUIRE_PYTHON = (
    '[ -z "$python" ] || "$python" -Sc "import sys; assert sys.version_info >= (3, 11)" || '
    f"exit {_NO_PYTHON}; "
)
_START = (
    f"r={INSTALLED}; {_REQUIRE_PYTHON}"
    f'if [ -x "$r/python" ]; then [ -d {_COPY} ] || exit {_OUTDATED}; '
    f'exec "${{python:-$r/python}}" -I -c "{interpreter.program("runner.host")}" {_COPY}; fi; '
    '[ -z "$python" ] || exec "$python" -Pm git_teleport worker --stdio; '
    'PATH="$PATH:$HOME/.local/bin"; exec git-teleport worker --stdio'
)
_INSTALL = (
    f'set -e; r={INSTALLED}; {_REQUIRE_PYTHON}for p in "$python" {PYTHONS} ""; do '
    '"$p" -c "import sys; assert sys.version_info >= (3, 11)" 2>/dev/null && break; done; '
    '[ "$p" ] || { echo "it has no Python 3.11 or later" >&2; exit 1; }; '
    'umask 077; n="$r/new-$$"; mkdir -p "$n"; tar -xzf - -C "$n"; '
    'ln -s "$("$p" -c "import sys; print(sys.executable)")" "$n/python"; '
    f'mv -f "$n/python" "$r/python"; rm -rf {_COPY}; mv "$n" {_COPY}'
)
_DESTINATION = re.compile(
    r"(ssh://)?([\w.+@-]+@)?(\w[\w.+-]*|\[[0-9a-fA-F:.]+(%[\w.-]+)?\])(?(1)(:\d+)?/?)"
)


class Outdated(Failure):
    """The runner that we installed is from another release."""


class Shell(ABC):
    where: str  # for messages
    how_to_install = "install git-teleport again"
    prelude = b""  # the command's first input. No more may follow until the runner has spoken
    blocked_signals: tuple[int, ...] = ()  # in that command
    shared: SharedConnection | None = None  # that the latest such command goes through

    @abstractmethod
    def host_command(self, *, interactive: bool) -> list[str]: ...

    def explain(self, status: int | None, said: list[str]) -> Failure:
        """Why that command has ended."""
        message = f"the runner on {self.where} stopped"
        return Failure("unreachable", message, hint=self.how_to_install, details=said)

    def install(self, *, interactive: bool) -> None:
        raise Failure("usage", "--install needs a HOST")


class Here(Shell):
    where = "this machine"

    def host_command(self, *, interactive: bool) -> list[str]:
        return [*shielded(""), *interpreter.command("runner.host")]


class FarShell(Shell):
    """Starts the runner on another machine, and can put it there."""

    def __init__(self, definition: Definition) -> None:
        self._definition = definition
        if definition.get("runner") and definition.get("python"):
            raise Failure("usage", "--runner and --python exclude each other", hint="give one")

    @abstractmethod
    def _feeding(self, script: str, data: bytes, interactive: bool) -> tuple[list[str], bytes]:
        """A command and its input, which run `script` there on `data`."""

    @property
    def _start(self) -> str:
        runner = self._definition.get("runner")
        return f"{runner} worker --stdio" if runner else self._python + _START

    def _explain_start(self, status: int | None, said: list[str]) -> Failure | None:
        if status == _OUTDATED:
            message = f"the runner on {self.where} is from another release"
            return Outdated("version_mismatch", message, hint=self.how_to_install)
        if status == _NO_PYTHON:
            message = (
                f"{self.where} has no Python 3.11 or later at '{self._definition.get('python')}'"
            )
            return Failure(
                "no_python", message, hint="name one with 'git teleport env add ENV --python PATH'"
            )
        is_missing = status == _NOT_FOUND and "git-teleport" in "".join(said)
        if is_missing or "No module named git_teleport" in "".join(said):
            return Failure("no_runner", f"{self.where} has no runner", hint=self.how_to_install)
        return None

    def install(self, *, interactive: bool) -> None:
        """Copy this package to the host. As a runner it needs only Python and git there."""
        package = interpreter.archive(interpreter.sources())
        command, given = self._feeding(self._python + _INSTALL, package, interactive)
        with scratch_file() as stderr:  # a kept connection may hold a pipe open
            done = subprocess.run(
                command,
                input=given,
                stdout=subprocess.DEVNULL,
                stderr=stderr,
                cwd=caller.named_directory(),
                env=caller.environ(),
            )
            said = said_in(stderr).decode(errors="replace").splitlines()
        if done.returncode == _NO_PYTHON:
            raise self.explain(_NO_PYTHON, [])
        if done.returncode:
            raise Failure(
                "install_failed",
                f"the runner could not be installed on {self.where}",
                hint="install git-teleport there, and name it with 'git teleport env add --runner'",
                details=said,
            )

    @property
    def _python(self) -> str:
        path = self._definition.get("python") or ""
        home = '"$HOME"/' if path.startswith("~/") else ""
        return f"python={home}{shlex.quote(path.removeprefix('~/'))}; "


class Ssh(FarShell):
    # On a shared connection ssh obeys these, even if it was started with them ignored.
    blocked_signals = (signal.SIGHUP, signal.SIGINT)

    def __init__(self, definition: Definition) -> None:
        super().__init__(definition)
        self.host = definition.get("host") or definition.name
        if self.host.startswith("-") or not _DESTINATION.fullmatch(self.host):
            hint = "give [USER@]HOST or ssh://[USER@]HOST[:PORT]"
            raise Failure("bad_host", f"'{self.host}' does not name an ssh host", hint=hint)
        self.where = f"'{self.host}'"
        kind = "" if definition.kind == "ssh" else f" --{definition.kind}"
        self.how_to_install = (
            f"run 'git teleport env add --install{kind} {definition.name} {self.host}'"
        )

    def host_command(self, *, interactive: bool) -> list[str]:
        return self._command(self._start, interactive)

    def explain(self, status: int | None, said: list[str]) -> Failure:
        if known := self._explain_start(status, said):
            return known
        if status == UNREACHABLE:
            message, hint = f"{self.where} cannot be reached", f"make 'ssh {self.host}' work"
            return Failure("unreachable", message, hint=hint, details=said)
        return super().explain(status, said)

    def _feeding(self, script: str, data: bytes, interactive: bool) -> tuple[list[str], bytes]:
        return self._command(script, interactive), data

    def _command(self, script: str, interactive: bool) -> list[str]:
        program = ssh_command(self._definition.get("sshCommand"))
        # Outside a URL, ssh takes the brackets around an IPv6 address for part of a name.
        host = self.host if self.host.startswith("ssh://") else re.sub(r"[][]", "", self.host)
        persist = parse_duration(self._definition.get("sshPersist") or str(USUAL_PERSIST))
        self.shared = shared_connection(call := SshCall(program, (host,)), persist)
        options = [*(self.shared.options if self.shared else ()), "-T", "-oRemoteCommand=none"]
        options += default_timeouts(call, ServerAliveInterval=15, ConnectTimeout=20)
        options += [] if interactive else ["-oBatchMode=yes"]
        return [*shielded(f"env {program}"), *options, host, f"sh -c {shlex.quote(script)}"]


def shielded(program: str) -> list[str]:
    """It starts at the terminal, where it may prompt, and must outlive that and its keys."""
    return ["/bin/sh", "-c", f'trap "" HUP INT QUIT TSTP; exec {program} "$@"', "sh"]
