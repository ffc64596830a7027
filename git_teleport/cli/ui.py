"""Writing to the terminal as git does: results on stdout, everything else on stderr.

Every string is escaped on its way out, since much of it was written on another machine.
"""

import contextlib
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from typing import TextIO

import click

from git_teleport import shapes
from git_teleport.cli.render import hints
from git_teleport.cli.render.progress import Bar
from git_teleport.errors import Failure
from git_teleport.repo.config import BOOLEANS, Config
from git_teleport.repo.git import Git
from git_teleport.text import printable

MOST_DETAILS = 20


class Presentation:
    """What the options in `options.reporting` asked for."""

    command: click.Command | None = None  # that is running
    json = False
    quiet = False
    verbose = False
    color: str | None = None
    progress: bool | None = None
    stdout_is_taken = False  # by a seed, so receipts go to stderr


output = Presentation()
_bar = Bar()


class Styled(str):
    """Text for `say` with a colour that click knows, or "bold" or "dim"."""

    style: str

    def __new__(cls, text: str, style: str) -> "Styled":
        styled = super().__new__(cls, text)
        styled.style = style
        return styled


def say(*parts: str) -> None:
    """One line of results. `--json` replaces these; `-q` drops only a `receipt`."""
    if not output.json:
        _write(sys.stderr if output.stdout_is_taken else sys.stdout, *parts)


def receipt(*parts: str) -> None:
    """One line about what a command has done."""
    if not output.quiet:
        say(*parts)


def emit(value: object) -> None:
    """The result for `--json`."""
    if output.json:
        _bar.clear()
        sys.stdout.write(json.dumps(shapes.to_json(value), indent=2) + "\n")


def status(*parts: str) -> None:
    if not output.quiet:
        _write(sys.stderr, *parts)


def abandon_stdout() -> None:
    """Its reader has gone, so flushing it would fail again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def warn(message: str) -> None:
    _write(sys.stderr, Styled("warning: ", "yellow"), message)


def notice(message: str) -> None:
    """A warning about something that may pass, which `-q` drops."""
    if not output.quiet:
        warn(message)


def hint(message: str) -> None:
    if BOOLEANS.get(os.environ.get("GIT_ADVICE", "1").lower(), True):
        _write(sys.stderr, Styled(f"hint: {message}", "yellow"))


def report(failure: Failure, severity: str) -> None:
    shown = failure.details[:MOST_DETAILS]
    if hidden := len(failure.details) - len(shown):
        shown.append(f"and {hidden} more")
    advice = failure.hint
    if advice and output.command:
        advice = hints.fitted(advice, output.command) or None
    if output.json:
        message = failure.message + (f": {'; '.join(shown)}" if shown else "")
        error = {"code": failure.code, "message": message, "hint": advice}
        emit({"error": error | {"details": failure.details, "findings": failure.findings}})
        return
    _write(sys.stderr, Styled(f"{severity}: ", "red"), failure.message + (":" if shown else ""))
    for detail in shown:
        _write(sys.stderr, "  ", detail)
    if advice:
        hint(advice)


def can_prompt() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty() and not output.json


def ask_unseen(prompt: str) -> str:
    """Echo goes off before the prompt shows. With click's, a quick paste may be shown and lost."""
    import getpass

    try:
        return getpass.getpass(f"{printable(prompt)}: ")
    except EOFError:
        raise click.Abort from None


def uses_color(stream: TextIO) -> bool:
    if output.color is None:
        output.color = "never" if os.environ.get("NO_COLOR") else _configured_color()
    if output.color == "auto":
        terminal = stream.isatty() or (stream is sys.stdout and _Pager.running)
        return terminal and os.environ.get("TERM", "dumb") != "dumb"
    return output.color == "always"


def _configured_color() -> str:
    try:
        config = Config.read()
    except Failure:  # the failure that is being reported may be this very one
        return "auto"
    setting = (config.get("color.teleport") or config.get("color.ui") or "auto").lower()
    if setting in ("always", "never"):
        return setting
    return "auto" if BOOLEANS.get(setting, True) else "never"


def _write(stream: TextIO, *parts: str) -> None:
    _bar.clear()
    line = ""
    for part in parts:
        text = printable(part, keep="\t")
        if isinstance(part, Styled) and uses_color(stream):
            color = None if part.style in ("bold", "dim") else part.style
            text = click.style(text, fg=color, bold=part.style == "bold", dim=part.style == "dim")
        line += text
    if stream is sys.stderr:
        sys.stdout.flush()
    stream.buffer.write(f"{line}\n".encode(stream.encoding, "backslashreplace"))
    if stream is sys.stderr or stream.isatty():
        stream.flush()


def progress(activity: str, done: int, total: int | None) -> None:
    """A `Progress` that draws a bar once the command has run for a while."""
    if output.progress or (output.progress is None and not output.quiet and _bar.is_due):
        _bar.draw(activity, done, total)


class _Pager:
    running = False


@contextlib.contextmanager
def paged() -> Iterator[None]:
    """Send stdout through git's pager, if it is a terminal."""
    command = _pager_command() if sys.stdout.isatty() and not output.json else "cat"
    if command in ("", "cat"):
        yield
        return
    environment = {"LESS": "FRX", "LV": "-c", **os.environ}
    with subprocess.Popen(command, shell=True, stdin=subprocess.PIPE, env=environment) as pager:
        assert pager.stdin
        terminal = os.dup(1)
        os.dup2(pager.stdin.fileno(), 1)
        _Pager.running = True
        try:
            yield
            sys.stdout.flush()
        finally:
            _Pager.running = False
            os.dup2(terminal, 1)
            os.close(terminal)


def _pager_command() -> str:
    setting = Config.read().get("pager.teleport")
    if setting is not None and not BOOLEANS.get(setting.lower(), True):
        return "cat"
    return Git(None, os.environ).text("var", "GIT_PAGER")
