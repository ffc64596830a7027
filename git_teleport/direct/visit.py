"""One ssh connection to a host that has only git and Python. It brings our code along."""

import contextlib
import hashlib
import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Self

from git_teleport.direct.errand import Errand
from git_teleport.direct.peer import Peer
from git_teleport.environments.definition import SECTION, Assignment, Definition, ssh_assignments
from git_teleport.environments.link import HostLink
from git_teleport.environments.shell import INSTALLED, PYTHONS, SSH_SETTINGS, UNREACHABLE, Ssh
from git_teleport.errors import Failure, Refusal
from git_teleport.repo.config import Config
from git_teleport.runner import frames, interpreter
from git_teleport.shapes import Json

_LOADER = Path(__file__).with_name("loader.py")
_OLD_PYTHON = 94
_QUOTED_OR_HERE = re.compile(
    r"(?<!\w)'.*?'(?!\w)|\bhere\b(?! and there)|\bthis (checkout|one|work tree)\b"
)


class _Guest(Ssh):
    """Runs the loader with the first Python that is new enough."""

    has_arrived = False

    def host_command(self, *, interactive: bool) -> list[str]:
        start = (
            f"import sys; sys.version_info < (3, 11) and sys.exit({_OLD_PYTHON}); "
            f"exec(sys.stdin.buffer.read({_LOADER.stat().st_size}))"
        )
        # The last resort is the Python that git-teleport is installed with, if it is.
        program = (self._definition.get("runner") or "git-teleport").split()[-1]
        script = (
            'PATH="$PATH:$HOME/.local/bin:/usr/local/bin:/opt/homebrew/bin"; '
            f'run() {{ "$1" -I -S -X utf8 -c "{start}"; s=$?; '
            f"case $s in {_OLD_PYTHON}|126|127) ;; *) exit $s;; esac; }}; "
            f'{self._python}for p in "$python" {PYTHONS} {INSTALLED}/python; do run "$p"; done; '
            f'run "$(head -n 1 "$(command -v {shlex.quote(program)})" | cut -c 3-)"; '
            f"exit {_OLD_PYTHON}"
        )
        return self._command(script, interactive)

    def explain(self, status: int | None, said: list[str]) -> Failure:
        if status == _OLD_PYTHON:
            hint = "install one there, or name it with 'git teleport env add ENV --python PATH'"
            return Failure("no_python", f"{self.where} has no Python 3.11 or later", hint=hint)
        if self.has_arrived and status != 1:
            message = f"the connection to {self.where} was lost"
            hint = "nothing is lost, so run the same command again"
            return Failure("unreachable", message, hint=hint, details=said)
        if status == UNREACHABLE:
            return super().explain(status, said)
        hint = f"check that 'ssh {self.host} python3 --version' works, and that its disk has room"
        return Failure(
            "unreachable", f"Python did not run on {self.where}", hint=hint, details=said
        )


class Visit:
    """Making one starts ssh and returns at once, so that git can work meanwhile."""

    def __init__(self, peer: Peer, config: Config) -> None:
        self.peer, self._guest = peer, _Guest(_definition(peer.host, config))
        self._link = HostLink.started(self._guest, interactive=True)
        self.line = self._link.line

    def ask(self, errand: Errand) -> None:
        self._sources, digest = interpreter.sources(), hashlib.sha256()
        for name, content in self._sources.items():
            digest.update(b"%s %d\n%s" % (name.encode(), len(content), content))
        code, greeting = digest.hexdigest()[:24], frames.GREETING.decode()
        with contextlib.suppress(frames.Hangup):  # `answer` says why
            self.line.write(_LOADER.read_bytes())
            self.line.send("errand", errand=errand, code=code, greeting=greeting)

    def answer(self) -> Json:
        """The host's first."""
        self.line.await_greeting()
        self._guest.has_arrived = True
        if (frame := self.line.receive())["kind"] == "needs_code":
            self.line.send("code", interpreter.archive(self._sources))
            frame = self.line.receive()
        return frame

    @contextlib.contextmanager
    def explaining(self) -> Iterator[None]:
        try:
            with self._link.explaining():
                yield
        except Failure as failure:
            if failure is self.line.reported:
                failure.message = f"on '{self.peer}', {self.seen_from_here(failure.message)}"
                failure.hint = self.seen_from_here(failure.hint or "") or None
                if failure.code == "repo_mismatch":
                    failure.hint = "name another directory, as HOST:DIR"
            raise

    def seen_from_here(self, words: str) -> str:
        """The host words things as if the user sat there."""

        def turned(found: re.Match[str]) -> str:
            if found[0].startswith("'git teleport undo"):
                return f"{found[0][:-1]} --on {self.peer.as_typed}'"
            if found[0].startswith("'"):
                return f"{found[0]} there" if found[0].startswith("'git ") else found[0]
            return f"that {found[1]}" if found[1] else "there"

        return _QUOTED_OR_HERE.sub(turned, words)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if isinstance(error, Refusal) and self._guest.has_arrived:
            with contextlib.suppress(frames.Hangup):  # so that it knows that nothing was taken
                self.line.send_failure(Refusal(error.code, ""))
        elif error:
            return self._link.abandon()
        return self._link.close()


def _definition(host: str, config: Config) -> Definition:
    """An environment's name stands for its host."""
    keys = {each.name: f"{SECTION}.{host}.{each.name}" for each in SSH_SETTINGS}
    given = ((name, (config.get(key) or "").strip()) for name, key in keys.items())
    own = (Assignment(*each) for each in given if each[1])
    return Definition(host, "ssh", (*own, *ssh_assignments(config)))
