"""The library, as the verbs call it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from git_teleport.api import Teleport
from git_teleport.cli import ui
from git_teleport.errors import Refusal

if TYPE_CHECKING:
    from git_teleport.session.destination import Way


def teleport(store_location: str | None = None) -> Teleport:
    return Teleport(store=store_location, progress=ui.progress, warn=ui.warn, notice=ui.notice)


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
