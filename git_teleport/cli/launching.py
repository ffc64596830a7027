"""What `run` and `say` share: their options, and the way from a capture to a running job."""

import contextlib
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from git_teleport.cli import jobs, matrix, options, ui
from git_teleport.cli.render.receipts import left_behind_lines
from git_teleport.environments.base import Environment, require_ready
from git_teleport.environments.sbatch import NAMED, arguments
from git_teleport.errors import Failure
from git_teleport.stores.base import Store

if TYPE_CHECKING:
    from git_teleport.jobs.launch import Request
    from git_teleport.seed.capture.capture import Capture

lifecycle = options.combined(
    click.option("-b", "--background", is_flag=True, help="Return at once."),
    click.option("--timeout", type=options.DURATION, help="Stop the job after this long."),
    click.option(
        "-e",
        "assignments",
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
)

agent_settings = options.combined(
    click.option("--model", metavar="MODEL", help="The model that the agent uses."),
    click.option("--permission-mode", metavar="MODE", help="What the agent may do unasked."),
)

scheduling = options.combined(
    click.option("--partition", metavar="NAME", help="Slurm: the partition."),
    click.option("--time", metavar="LIMIT", help="Slurm: the time limit, as in 2:00:00."),
    click.option("--gpus", metavar="[TYPE:]N", help="Slurm: how many GPUs."),
    click.option(
        "--sbatch", multiple=True, metavar="NAME[=VALUE]", help="Slurm: another option of sbatch."
    ),
)


def sbatch_options(given: dict[str, Any]) -> list[str]:
    """Those of `scheduling`, checked."""
    named = [f"{key}={given[key]}" for key in NAMED if given[key] is not None]
    return arguments([*given["sbatch"], *named])


def checked(environment: Environment, prepare: Callable[[], Any]) -> Any:
    """What `prepare` returns, unless it or the environment fails. All failures are told at once."""
    problems, prepared = [], None
    try:
        prepared = prepare()
    except Failure as failure:
        problems.append(failure)
    require_ready(environment.place.name, [*problems, *environment.check()])
    return prepared


def start(
    captured: "Capture",
    request: "Request",
    environment: Environment,
    store: Store,
    *,
    background: bool,
) -> None:
    from git_teleport.jobs.launch import launch

    with contextlib.ExitStack() as watching:
        launched = launch(
            captured, request, environment, store, None if background else watching, ui.progress
        )
        environment.close()
        for job in [] if background or ui.output.json else launched.jobs:
            name = ui.Styled(job.id, "yellow")
            ui.status("Job ", name, f" {jobs.doing(job)} on {environment.place.name}")
        for line in (
            []
            if ui.output.json
            else left_behind_lines(captured.checkout.top, captured.all_left_behind())
        ):
            ui.status(f"  {line}")
        for warning in launched.warnings:
            ui.warn(warning)
        extra = {
            "uploaded_bytes": launched.uploaded_bytes,
            "left_behind": captured.all_left_behind(),
        }
        if any(request.variants) and not request.follows:
            (matrix.announce_launch if background else matrix.attend)(launched.jobs, extra)
        else:
            (jobs.announce_launch if background else jobs.attend)(launched.jobs[0], extra)
