"""The library, as the verbs call it."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from git_teleport.api import Teleport
from git_teleport.cli import ui
from git_teleport.errors import Refusal
from git_teleport.repo.config import BOOLEANS

if TYPE_CHECKING:
    from git_teleport.session.destination import Way
    from git_teleport.session.lines.standing import Standing


def teleport(store_location: str | None = None) -> Teleport:
    return Teleport(store=store_location, progress=ui.progress, warn=ui.warn, notice=ui.notice)


def ask_line(lines: Sequence["Standing"]) -> "Standing":
    """The first is the newest, which is taken if nobody is there to choose."""
    if not ui.can_prompt():
        return lines[0]
    for number, each in enumerate(lines, 1):
        about = f"from {each.tip.host}: {each.tip.title}" if each.tip else ""
        ui.status(f"{number}  {each.line.removeprefix('refs/heads/')}  {about}")
    chosen: int = click.prompt("Resume", type=click.IntRange(1, len(lines)), default=1, err=True)
    return lines[chosen - 1]


def ask_passphrase(file: Path, is_again: bool) -> str | None:
    """On the terminal itself, as ssh does, so that the output may go to a pipe."""
    if (
        not BOOLEANS.get(os.environ.get("GIT_TERMINAL_PROMPT", "1").lower(), True)
        and not ui.can_prompt()
    ):
        return None
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:
            if os.tcgetpgrp(terminal.fileno()) != os.getpgrp():
                return None
    except OSError:
        return None
    return ui.ask_unseen("Wrong passphrase; try again" if is_again else f"Passphrase for '{file}'")


def ask_way(refusal: Refusal, ways: Sequence["Way"]) -> "Way | None":
    """Offer the ways past a refusal, if someone is there to choose."""
    if not ui.can_prompt():
        return None
    ui.report(refusal, "error")
    answer = click.prompt(
        "Go on with", type=click.Choice([*ways, "quit"]), default="quit", err=True
    )
    if answer == "quit":
        raise click.exceptions.Exit(1)
    return ways[ways.index(answer)]
