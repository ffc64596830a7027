"""Options that several verbs share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from git_teleport.cli import ui
from git_teleport.units import parse_duration, parse_size

F = TypeVar("F", bound=Callable[..., Any])


class Parsed(click.ParamType):  # type: ignore[type-arg]  # generic only in newer clicks
    """A parameter read by a function that raises ValueError."""

    def __init__(self, name: str, parse: Callable[[str], object]) -> None:
        self.name = name
        self._parse = parse

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return self._parse(value) if isinstance(value, str) else value
        except ValueError as error:
            self.fail(str(error), param, ctx)


class DashedCommand(click.Command):
    """What follows '--' goes to its last argument, and is never taken for the id."""

    def parse_args(self, context: click.Context, arguments: list[str]) -> list[str]:
        end = arguments.index("--") if "--" in arguments else len(arguments)
        words, rest = arguments[end + 1 :], super().parse_args(context, arguments[:end])
        last = [each.name or "" for each in self.params if isinstance(each, click.Argument)][-1]
        context.params[last] = (*(context.params.get(last) or ()), *words)
        return rest


SIZE = Parsed("size", parse_size)
DURATION = Parsed("duration", parse_duration)


def combined(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def refuse_given(reason: str, *flags: str) -> None:
    """Fail if the command line has one of these options."""
    context = click.get_current_context()
    for parameter in context.command.params:
        source = context.get_parameter_source(parameter.name or "")
        if source != click.core.ParameterSource.DEFAULT and parameter.opts[-1] in flags:
            raise click.UsageError(f"{parameter.opts[-1]} {reason}", context)


def _output_option(*names: str, setting: str, fixed: object = None, **details: Any) -> Any:
    def remember(context: click.Context, parameter: click.Parameter, value: object) -> None:
        if context.get_parameter_source(parameter.name or "") != click.core.ParameterSource.DEFAULT:
            setattr(ui.output, setting, fixed or value)

    return click.option(*names, callback=remember, expose_value=False, is_eager=True, **details)


# These set `ui.output`, and are not passed to the verb.
reporting = combined(
    _output_option("--json", setting="json", is_flag=True, help="Print the result as JSON."),
    _output_option("-q", "--quiet", setting="quiet", is_flag=True, help="Say less."),
    _output_option("-v", "--verbose", setting="verbose", is_flag=True, help="Say more."),
    _output_option("--progress/--no-progress", setting="progress", help="Show progress."),
    _output_option(
        "--color",
        setting="color",
        type=click.Choice(["always", "never", "auto"]),
        is_flag=False,
        flag_value="always",
        metavar="WHEN",
        help="Use colour: always, never or auto.",
    ),
    _output_option("--no-color", setting="color", fixed="never", is_flag=True, help="No colour."),
)

store = click.option(
    "--store",
    "store_location",
    metavar="STORE",
    help="A directory, a hub's URL, or remote:NAME-OR-URL.",
)

identity = click.option(
    "-i",
    "--identity",
    "identities",
    multiple=True,
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="The ssh or age private key that it was sent for.",
)

dry_run = click.option("-n", "--dry-run", is_flag=True, help="Say what would happen, and stop.")

sizing = combined(
    click.option(
        "--scope",
        type=click.Choice(["auto", "all", "head", "squashed"]),
        help="How much history to take; auto is the most that fits.",
    ),
    click.option("--max-size", type=SIZE, help="The largest seed to write (default 100M)."),
)

merging = combined(
    click.option("--merge", is_flag=True, help="Combine it with the work that it finds."),
    click.option("--allow-conflicts", is_flag=True, help="With --merge, write conflict markers."),
)

conversation = combined(
    click.option(
        "--transcript",
        metavar="WHICH",
        help="Attach a conversation: claude, codex, auto, none, an id or a file.",
    ),
    click.option("--redact", is_flag=True, help="Mask secrets in the conversation that is sent."),
    click.option(
        "--memory/--no-memory", default=None, help="Attach its plan and memory files too."
    ),
)

ways_forward = combined(
    click.option("--stash", is_flag=True, help="Stash whatever is in the way."),
    click.option("--worktree", is_flag=True, help="Use a new linked work tree."),
)

# For `CaptureOptions`.
selecting = combined(
    click.option(
        "--untracked/--no-untracked", default=None, help="Take untracked files, or leave them."
    ),
    click.option(
        "--include",
        multiple=True,
        metavar="PATHSPEC",
        help="Take these files even if they are ignored or look like credentials.",
    ),
    click.option(
        "--exclude", multiple=True, metavar="PATHSPEC", help="Leave changes to these files behind."
    ),
)
