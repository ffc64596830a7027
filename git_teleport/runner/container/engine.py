"""podman or Docker, as the owner of the machine has configured it."""

import os
import shlex
import shutil
import subprocess
import time
from pathlib import Path
from typing import NamedTuple, Self

from git_teleport import caller
from git_teleport.errors import Failure
from git_teleport.repo.config import Config
from git_teleport.runner.container.anonymity import account_environment

_PATIENCE = 120  # seconds, for anything but pulling and running
_RETRIES = 3


class Engine(NamedTuple):
    command: tuple[str, ...]
    options: tuple[str, ...] = ()  # of `run`

    @classmethod
    def here(cls) -> Self:
        with caller.acting_in(caller.named_directory(), account_environment()):
            config = Config.of_machine()
        named = _words(config, "teleport.containerEngine")
        for command in [named] if named else [("podman",), ("docker",)]:
            if shutil.which(command[0], path=caller.environ().get("PATH")):
                return cls(command, _words(config, "teleport.containerOptions"))
        lacks = f"no '{named[0]}'" if named else "neither podman nor Docker"
        raise Failure(
            "no_engine",
            f"{os.uname().nodename} has {lacks}",
            hint="install one there, or set teleport.containerEngine in its global git config",
        )

    @classmethod
    def problems(cls) -> list[Failure]:
        try:
            cls.here().require_working()
        except Failure as failure:
            return [failure]
        return []

    def require_working(self) -> None:
        if (asked := self.ask("ps", "--quiet")).returncode:
            raise Failure(
                "no_engine",
                f"the container engine on {os.uname().nodename} does not work",
                hint=f"make '{shlex.join(self.command)} ps' work there",
                details=asked.stderr.splitlines()[-3:],
            )

    def ask(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        words = [*self.command, *arguments]
        try:
            return subprocess.run(
                words,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                errors="replace",
                cwd="/",
                env=account_environment(),
                timeout=_PATIENCE,
                start_new_session=True,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            return subprocess.CompletedProcess(words, 125, "", str(error))

    def image_id(self, image: str) -> str:
        """Empty unless it is on this machine."""
        return self.ask("image", "inspect", "--format={{.Id}}", "--", image).stdout.strip()

    def state(self, container: str, field: str) -> str:
        template = f"--format={{{{.State.{field}}}}}"
        return self.ask("container", "inspect", template, container).stdout.strip()

    def removal(self, container: str) -> list[str]:
        return ["rm", "--force", "--volumes", container]

    def remove(self, container: str) -> None:
        """Raises unless it is certain that nothing runs in it any more."""
        for _ in range(_RETRIES):  # another process may be removing it
            if not (removed := self.ask(*self.removal(container))).returncode:
                return
            listed = self.ask("ps", "--all", "--quiet", f"--filter=name={container}")
            if not (listed.returncode or listed.stdout.strip()):
                return
            time.sleep(0.5)
        raise Failure(
            "container_failed",
            f"the container {container} could not be removed",
            hint=f"run '{shlex.join([*self.command, *self.removal(container)])}' there",
            details=removed.stderr.splitlines()[-3:],
        )

    def as_this_user(self) -> list[str]:
        """Options of `run` under which a container's files are this account's."""
        user = f"--user={os.getuid()}:{os.getgid()}"
        if self.command == ("podman",):  # which takes long to answer `info`
            return [user, *["--userns=keep-id"] * bool(os.getuid())]
        said = "".join(self.ask("info", "--format={{json .}}").stdout.split())
        if '"rootless":true' in said:
            return [user, "--userns=keep-id"]
        if '"name=rootless"' in said:  # Docker's root is then this account
            return ["--user=0:0"]
        return [user, *["--userns=host"] * ('"name=userns"' in said)]

    @property
    def is_podman(self) -> bool:
        return any(Path(word).name.startswith("podman") for word in self.command)

    @property
    def without_detach_keys(self) -> str:
        """Docker must have some, so it gets the key that our own client keeps to itself."""
        return "--detach-keys=" if self.is_podman else "--detach-keys=ctrl-],ctrl-],ctrl-]"


def _words(config: Config, key: str) -> tuple[str, ...]:
    try:
        return tuple(shlex.split(config.get(key) or ""))
    except ValueError as error:
        hint = "correct it with 'git config --global'"
        raise Failure("bad_config", f"bad value for {key}: {error}", hint=hint) from None
