"""The commands that are offered for a line."""

import shlex

from git_teleport.repo.refnames import short_name
from git_teleport.session.lines.standing import LineState, Standing


def command_for(standing: Standing, options: str = "") -> str:
    """What takes a line's news."""
    is_named = not (standing.is_current or standing.work_tree)
    branch = f" {shlex.quote(short_name(standing.line))}" if is_named else ""
    options = options or ("--merge" if standing.state == LineState.DIVERGED else "")
    return f"{program_at(standing)} resume {options}".rstrip() + branch


def program_at(standing: Standing) -> str:
    there = f" -C {shlex.quote(standing.work_tree)}" if standing.work_tree else ""
    return f"git{there} teleport"
