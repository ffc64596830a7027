"""A place that a command of the user's reaches, such as `docker exec -i box`.

Some such commands pass their arguments on, and some join them for a shell, perhaps more than once.
No quoting suits them all, so the only argument is `sh`, and the script is its first input.
"""

import base64
import shlex

from git_teleport.environments.definition import IMAGE, Definition, EnvironmentSetting
from git_teleport.environments.hosted import DIRECTORY, LINK, SLOTS, HostedEnvironment
from git_teleport.environments.shell import RUNNER_SETTINGS, FarShell, shielded
from git_teleport.errors import Failure

VIA = EnvironmentSetting("via", "COMMAND", "Reach it by a command that runs its arguments there.")
_HAS_TERMINAL = 95


class Via(FarShell):
    def __init__(self, definition: Definition) -> None:
        super().__init__(definition)
        self._via = (definition.get("via") or "").strip()
        try:
            is_command = bool(shlex.split(self._via, comments=True))
        except ValueError:
            is_command = False
        if not (is_command and self._via.isprintable()) or self._via.startswith("-"):
            hint = "give one that runs its arguments there, as in --via 'docker exec -i box'"
            raise Failure("bad_option", f"'{self._via}' is not a command", hint=hint)
        self.where = f"'{definition.name}'"
        self.how_to_install = f"run 'git teleport env add --install {definition.name}'"
        # It is read whole before any of it runs. A terminal would change the bytes that follow.
        self.prelude = _as_input(f"[ ! -t 0 ] || exit {_HAS_TERMINAL}; {self._start}")

    def host_command(self, *, interactive: bool) -> list[str]:
        return [*shielded(f"env {self._via}"), "sh"]

    def explain(self, status: int | None, said: list[str]) -> Failure:
        if known := self._explain_start(status, said):
            return known
        hint = f"make this print hello: echo echo hello | {self._via} sh"
        if status == _HAS_TERMINAL:
            hint = "leave out the option that asks for a terminal, such as -t"
        elif status == 0:
            hint = "add the option that passes input on, such as -i"
        return Failure("unreachable", f"{self.where} cannot be reached", hint=hint, details=said)

    def _feeding(self, script: str, data: bytes, interactive: bool) -> tuple[list[str], bytes]:
        text = f"base64 -d <<'END.' | ({script})\n{base64.encodebytes(data).decode()}END."
        return self.host_command(interactive=interactive), _as_input(text)


class ViaEnvironment(HostedEnvironment):
    """Its command comes only from the user's git config, and is in no record."""

    settings = (VIA, *RUNNER_SETTINGS, DIRECTORY, LINK, SLOTS, IMAGE)

    def __init__(self, definition: Definition) -> None:
        super().__init__(definition)
        self.shell = Via(definition)


def _as_input(script: str) -> bytes:
    return f"{{ {script}\n}}; exit\n".encode(errors="surrogateescape")
