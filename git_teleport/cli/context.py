"""The library, as the verbs call it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from git_teleport.api import Teleport
from git_teleport.cli import ui
from git_teleport.errors import Refusal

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
