"""The options that `run`, `say` and `env add` share."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from git_teleport.cli import options
from git_teleport.environments.definition import Assignment, EnvironmentSetting
from git_teleport.jobs import variables
from git_teleport.jobs.options import RunOptions
from git_teleport.model.session import Screen

lifecycle = options.combined(
    click.option("-b", "--background", is_flag=True, help="Return at once."),
    click.option("--timeout", type=options.DURATION, help="Stop the job after this long."),
    click.option("--grace", type=options.DURATION, help="From SIGTERM to SIGKILL (default 5s)."),
    click.option(
        "-e",
        "secrets",
        multiple=True,
        metavar="NAME[=VALUE]",
        help="Set a variable that is never recorded, and is masked in the log.",
    ),
    click.option(
        "--env-file",
        "env_files",
        multiple=True,
        type=click.Path(path_type=Path),
        metavar="FILE",
        help="Read such variables from a file.",
    ),
    click.option(
        "--var",
        "variables",
        multiple=True,
        metavar="NAME[=VALUE]",
        help="Set a variable that is no secret.",
    ),
)

for_files = options.combined(
    click.option("--after", metavar="ID", help="Run once that job has completed, with its files."),
    click.option("--fresh", is_flag=True, help="Start with no earlier job's files."),
)

for_containers = options.combined(
    click.option("--image", metavar="IMAGE", help="Run in a container of that image."),
    click.option("--no-network", is_flag=True, help="Keep that container off the network."),
)

for_agents = options.combined(
    click.option("--model", metavar="MODEL", help="The model that the agent uses."),
    click.option("--permission-mode", metavar="MODE", help="What the agent may do unasked."),
    click.option(
        "--allowed-tool",
        "--allowed-tools",
        "allowed_tools",
        multiple=True,
        metavar="TOOL",
        help="A tool that it may use unasked.",
    ),
)


def _as_screen(_: click.Context, __: click.Parameter, is_wanted: bool) -> Screen | None:
    from git_teleport.cli.console import own_screen

    return own_screen() if is_wanted else None


forwarding = click.option(
    "-L",
    "--forward",
    "ports",
    multiple=True,
    metavar="[LOCAL:]PORT",
    help="Reach that port of the job's machine at 127.0.0.1 here.",
)

interaction = options.combined(
    forwarding,
    click.option("-i", "--input", is_flag=True, help="Pass standard input on to the command."),
    click.option(
        "-t",
        "--tty",
        "terminal",
        is_flag=True,
        callback=_as_screen,
        help="Give the command a terminal, and your keys. Ctrl-] detaches.",
    ),
)


def for_settings(settings: Sequence[EnvironmentSetting]) -> Callable[[Any], Any]:
    """An option for each. The verb gets their values together, in this order, as `settings`."""
    names = [each.name for each in settings]

    def collect(context: click.Context, option: click.Parameter, values: Sequence[str]) -> None:
        name = option.opts[0].removeprefix("--")
        kept = values if settings[names.index(name)].is_repeated else values[-1:]
        given = [*context.params.get("settings", ()), *(Assignment(name, each) for each in kept)]
        context.params["settings"] = sorted(given, key=lambda each: names.index(each.name))

    return options.combined(
        *(
            click.option(
                f"--{name}",
                metavar=metavar,
                help=text,
                multiple=True,
                callback=collect,
                expose_value=False,
            )
            for name, metavar, text, *_ in settings
        )
    )


def as_run_options(verb: Callable[..., None]) -> Callable[..., None]:
    """The parameters that `RunOptions` has a field for reach the verb as one, `wanted`."""

    @functools.wraps(verb)
    def with_options(**parameters: Any) -> None:
        parameters["secrets"] = variables.gather(parameters["secrets"], parameters.pop("env_files"))
        parameters["variables"] = variables.gather(parameters["variables"])
        fields = {name: parameters.pop(name) for name in parameters.keys() & RunOptions._fields}
        verb(wanted=RunOptions(**fields), **parameters)

    return with_options
