"""The programs that keep a user's service running: systemd and launchd."""

import os
import plistlib
import re
import shutil
import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path

from git_teleport import caller
from git_teleport.errors import Failure

_PATIENCE = 60  # seconds for a manager to answer
_RESTART_DELAY = 10


class ServiceManager(ABC):
    name: str
    program: str

    @property
    @abstractmethod
    def unit(self) -> Path:
        """The file that defines the service."""

    @property
    @abstractmethod
    def log(self) -> str:
        """Where to look for what the service has said."""

    @abstractmethod
    def definition(self, command: Sequence[str], variables: Mapping[str, str]) -> bytes: ...

    @abstractmethod
    def answers(self) -> bool: ...

    @abstractmethod
    def start(self, *, is_changed: bool) -> None:
        """Now, and at each login. One that is running is left alone, unless its unit changed."""

    @abstractmethod
    def remove(self) -> None:
        """Stop it, and delete its unit."""

    def _run(self, *arguments: str, check: bool = True) -> bool:
        command, environment = [self.program, *arguments], dict(caller.environ())
        if not shutil.which(self.program, path=environment.get("PATH")):
            return False
        try:
            ended = subprocess.run(
                command,
                env=environment,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_PATIENCE,
            )
            complaint = ended.stderr.decode(errors="replace") if ended.returncode else None
        except subprocess.TimeoutExpired:
            complaint = "it did not answer"
        if complaint is not None and check:
            raise Failure(
                "service_failed",
                f"'{' '.join(command)}' failed",
                hint="put that right and try again, or run 'git teleport watch --all' yourself",
                details=complaint.splitlines(),
            )
        return complaint is None


class Systemd(ServiceManager):
    name, program = "systemd", "systemctl"
    _UNIT = "git-teleport-watch.service"

    @property
    def unit(self) -> Path:
        config = caller.environ().get("XDG_CONFIG_HOME") or caller.home() / ".config"
        return Path(config, "systemd/user", self._UNIT)

    @property
    def log(self) -> str:
        return f"'journalctl --user -u {self._UNIT}'"

    def definition(self, command: Sequence[str], variables: Mapping[str, str]) -> bytes:
        if re.search(r"""["'\\$\x00-\x1f\x7f\udc80-\udcff]""", command[0]):
            command = ["/bin/sh", "-c", 'exec "$0" "$@"', *command]  # systemd refuses such a name
        words = (_quoted(word.replace("$", "$$")) for word in command)
        lines = [
            "# Written by 'git teleport watch --install'. Change it with 'systemctl --user edit'.",
            "[Unit]",
            "Description=Keep unfinished git work in step with your other machines",
            "StartLimitIntervalSec=0",  # the program is missing for a while during an upgrade
            "",
            "[Service]",
            f"ExecStart={' '.join(words)}",
            *(f"Environment={_quoted(f'{name}={value}')}" for name, value in variables.items()),
            "Restart=always",
            f"RestartSec={_RESTART_DELAY}",
            "KillMode=process",  # git finishes writing a work tree, and scheduled jobs go on
            "Nice=5",
            "",
            "[Install]",
            "WantedBy=default.target",
        ]
        return "".join(f"{line}\n" for line in lines).encode()

    def answers(self) -> bool:
        return self._run("--user", "show-environment", check=False)

    def start(self, *, is_changed: bool) -> None:
        self._run("--user", "daemon-reload")
        if is_changed:
            self._run("--user", "try-restart", self._UNIT)
        self._run("--user", "enable", "--now", self._UNIT)

    def remove(self) -> None:
        self._run("--user", "disable", "--now", self._UNIT, check=self.answers())
        (self.unit.parent / "default.target.wants" / self._UNIT).unlink(missing_ok=True)
        self.unit.unlink(missing_ok=True)
        self._run("--user", "daemon-reload", check=False)


class Launchd(ServiceManager):
    name, program = "launchd", "launchctl"
    _LABEL = "git-teleport.watch"

    @property
    def unit(self) -> Path:
        return caller.home() / f"Library/LaunchAgents/{self._LABEL}.plist"

    @property
    def log(self) -> str:
        return f"'{self._log_file}'"

    def definition(self, command: Sequence[str], variables: Mapping[str, str]) -> bytes:
        agent = {
            "Label": self._LABEL,
            "ProgramArguments": list(command),
            "EnvironmentVariables": dict(variables),
            "RunAtLoad": True,
            "KeepAlive": True,
            "ThrottleInterval": _RESTART_DELAY,
            "StandardErrorPath": str(self._log_file),
        }
        try:
            return plistlib.dumps(agent)
        except ValueError:
            raise Failure(
                "bad_path",
                "launchd cannot be given a path that has control characters, or is not UTF-8",
                hint="rename that folder, or take it out of PATH",
            ) from None

    def answers(self) -> bool:
        return self._run("print", self._domain, check=False)

    def start(self, *, is_changed: bool) -> None:
        self._log_file.parent.mkdir(parents=True, exist_ok=True)
        if is_changed:
            self._run("bootout", self._target, check=False)
        self._run("enable", self._target)
        for _ in range(20):  # the old one takes a moment to go
            if self._run("bootstrap", self._domain, str(self.unit), check=False):
                return
            if not is_changed and self._run("kickstart", self._target, check=False):
                return  # it was loaded already
            time.sleep(0.5)
        self._run("bootstrap", self._domain, str(self.unit))

    def remove(self) -> None:
        self._run("bootout", self._target, check=False)  # which fails if it is not loaded
        self.unit.unlink(missing_ok=True)

    @property
    def _log_file(self) -> Path:
        return caller.home() / "Library/Logs/git-teleport.log"

    @property
    def _domain(self) -> str:
        return f"gui/{os.getuid()}"

    @property
    def _target(self) -> str:
        return f"{self._domain}/{self._LABEL}"


MANAGERS = (Systemd(), Launchd())


def _quoted(word: str) -> str:
    """As systemd.syntax(7) has it. Bytes go as escapes, since a unit must be UTF-8."""
    plain = bytes(range(0x20, 0x7F)).translate(None, b'"\\')
    escaped = "".join(chr(n) if n in plain else f"\\x{n:02x}" for n in os.fsencode(word))
    escaped = escaped.replace("%", "%%")
    return escaped if re.fullmatch(r"[\w/.=:-]+", escaped) else f'"{escaped}"'
