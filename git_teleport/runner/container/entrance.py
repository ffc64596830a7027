"""How a process starts inside a container, and how it is signalled. All it needs there is `sh`.

The runner and the container share two folders. One gives the variables, which thus reach no
command line, no record of the engine's, and not the engine's own environment. In the other the
container tells how far it has got, so the engine's exit status is never taken for the command's.
"""

import os
import re
import shlex
import subprocess
from collections.abc import Collection, Mapping
from pathlib import Path

from git_teleport import disk
from git_teleport.errors import Failure
from git_teleport.model.session import Screen
from git_teleport.runner.container.engine import Engine
from git_teleport.runner.output import open_own
from git_teleport.runner.process import StandIn

_GIVEN, _TOLD = "/.git-teleport/given", "/.git-teleport/told"
# The processes that carry forwarded ports. They get two seconds to pass on a last answer.
CARRIERS = f"{_TOLD}/carriers"
_COMMAND = "command"
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
# As process 1 it reaps orphans, and stays until what the command has started has ended too.
_INIT = f"""\
trap : INT QUIT; exec 9>&2 2>/dev/null
[ $$ != 1 ] || : >{_TOLD}/alone
kills() {{
    for f in /sys/fs/cgroup/memory.events /sys/fs/cgroup/memory/memory.oom_control; do
        while read k n; do [ "$k" != oom_kill ] || echo $n; done <$f
    done
}}
before=$(kills); /bin/sh -c "$0" sh "$@"; status=$?
[ "$(kills)" = "$before" ] || : >{_TOLD}/out-of-memory
echo $status >{_TOLD}/ended
n=0; [ ! -e {CARRIERS} ] || while read p; do
    while kill -0 $p && [ $((n += 1)) -le 40 ]; do sleep .05; done
done <{CARRIERS}
[ $$ = 1 ] || exit 0
[ -e {_TOLD}/asked ] || kill -TERM -1
while kill -0 -1; do sleep .05 || sleep 1; done"""
_TERMINATE_ALL = f"[ -e {_TOLD}/alone ] && p=-1; : >{_TOLD}/asked; kill -TERM $p; kill -CONT $p"


class Entrance(StandIn):
    """A container's command. `folder` is private, and lasts as long."""

    def __init__(self, engine: Engine, container: str, folder: Path, name: str = _COMMAND) -> None:
        self._engine, self._container, self._name = engine, container, name
        self._given, self._told = folder / "given", folder / "told"
        self.secrets = self._given / "secrets"
        self._stops: set[bool] = set()

    def prepare(self, environment: Mapping[str, str], secret: Collection[str]) -> None:
        if odd := next((name for name in environment if not _NAME.fullmatch(name)), None):
            message = f"a container cannot be given the variable '{odd}'"
            raise Failure("bad_variable", message, hint="name it with letters, digits and '_'")
        for path in (self.secrets, self._given / "variables"):
            names = (name for name in environment if (name in secret) == (path == self.secrets))
            lines = (f"command export {name}={shlex.quote(environment[name])}\n" for name in names)
            disk.write_file(path, os.fsencode("".join(lines)), durable=False)
        disk.private_directory(self._told)

    @property
    def volumes(self) -> list[tuple[Path, str, str]]:
        return [(self._given, _GIVEN, "ro"), (self._told, _TOLD, "rw")]

    def arguments(self, screen: Screen | None) -> list[str]:
        """For `sh`. The command's words follow them."""
        return ["-c", _INIT, f"exec 2>&9 9>&-; . {_GIVEN}/secrets; {self._start(screen)}"]

    def _start(self, screen: Screen | None) -> str:
        steps = [f". {_GIVEN}/variables"]
        if screen:  # an engine sets its size only once the command has started
            steps.append(f"stty rows {screen.rows} cols {screen.columns} iutf8 2>/dev/null")
            steps.append(f"export TERM={shlex.quote(screen.term)}")
        return "; ".join([*steps, f"echo $$ >{_TOLD}/{self._name}", 'exec "$@"'])

    def has_started(self) -> bool:
        if has_started := os.path.lexists(self._told / self._name):
            self.secrets.unlink(missing_ok=True)
        return has_started

    def exit_code(self) -> int | None:
        try:
            with open_own(self._told / "ended") as file:
                return int(file.read(4)) % 256
        except (OSError, TypeError, ValueError):  # the job could have put anything there
            return None

    def ran_out_of_memory(self) -> bool:
        """Not every engine notices when the process that is killed is not the first."""
        is_told = os.path.lexists(self._told / "out-of-memory")
        return is_told or self._engine.state(self._container, "OOMKilled") == "true"

    def has_ended(self) -> bool:
        return self.has_started() and self.exit_code() is not None

    def send_signal(self, name: str) -> None:
        self._inside(f"kill -s {name.removeprefix('SIG')} $p")

    def stop(self, client: subprocess.Popen[bytes], *, at_once: bool) -> None:
        if at_once not in self._stops and self.has_started():
            self._stops.add(at_once)
            self._stop(at_once)

    def _stop(self, at_once: bool) -> None:
        if at_once:
            self._engine.ask("kill", self._container)
        elif not self.has_ended():
            self._inside(_TERMINATE_ALL)

    def _inside(self, script: str) -> None:
        """`$p` is the process."""
        script = f"read p <{_TOLD}/{self._name} || exit; {script}"
        self._engine.ask("exec", self._container, "/bin/sh", "-c", script)


class SideEntrance(Entrance):
    """A shell in a container that is running. It does not get the write-only variables."""

    def __init__(self, engine: Engine, container: str, folder: Path) -> None:
        super().__init__(engine, container, folder, f"shell-{os.urandom(4).hex()}")

    def arguments(self, screen: Screen | None) -> list[str]:
        return ["-c", self._start(screen), "sh"]

    def has_ended(self) -> bool:
        return False  # the engine's own process ends with it

    def _stop(self, at_once: bool) -> None:
        self._inside("kill -KILL -$p $p" if at_once else "kill -HUP -$p $p")
