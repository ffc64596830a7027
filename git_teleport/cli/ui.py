"""Writing to the terminal as git does: results on stdout, everything else on stderr.

Every string is escaped on its way out, since much of it was written on another machine.
"""

import contextlib
import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from typing import TextIO

import click

from git_teleport import shapes
from git_teleport.errors import Failure
from git_teleport.repo.config import BOOLEANS, Config
from git_teleport.repo.git import Git
from git_teleport.text import printable
from git_teleport.units import format_size

MOST_DETAILS = 20
_PROGRESS_DELAY = 1.0
_PROGRESS_INTERVAL = 0.1


class Output:
    """What the options in `options.reporting` asked for."""

    json = False
    quiet = False
    verbose = False
    color: str | None = None
    progress: bool | None = None
    stdout_is_taken = False  # by a seed, so receipts go to stderr


output = Output()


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
        _clear_progress()
        sys.stdout.write(json.dumps(shapes.to_json(value), indent=2) + "\n")


def status(*parts: str) -> None:
    if not output.quiet:
        _write(sys.stderr, *parts)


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
    if output.json:
        message = failure.message + (f": {'; '.join(shown)}" if shown else "")
        error = {"code": failure.code, "message": message, "hint": failure.hint}
        emit({"error": error | {"details": failure.details, "findings": failure.findings}})
        return
    _write(sys.stderr, Styled(f"{severity}: ", "red"), failure.message + (":" if shown else ""))
    for detail in shown:
        _write(sys.stderr, "  ", detail)
    if failure.hint:
        hint(failure.hint)


def can_prompt() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty() and not output.json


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
    _clear_progress()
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


class _Meter:
    started = drawn = time.monotonic()
    visible = False


def progress(activity: str, done: int, total: int | None) -> None:
    """A `Progress` that draws a bar once the command has run for a while."""
    now = time.monotonic()
    if output.progress is None:
        if output.quiet or not sys.stderr.isatty() or now - _Meter.started < _PROGRESS_DELAY:
            return
    elif not output.progress:
        return
    if _Meter.visible and now - _Meter.drawn < _PROGRESS_INTERVAL and done != total:
        return
    line = format_size(done)
    if total:
        share = min(done / total, 1)
        line = f"[{'#' * int(20 * share):-<20}] {share:4.0%} of {format_size(total)}"
    sys.stderr.write(f"\r{f'{activity}: {line}':<64}")
    sys.stderr.flush()
    _Meter.drawn, _Meter.visible = now, True


def _clear_progress() -> None:
    if _Meter.visible:
        sys.stderr.write(f"\r{'':64}\r" if sys.stderr.isatty() else "\n")
        sys.stderr.flush()
        _Meter.visible = False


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
