import contextlib
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from git_teleport import disk
from git_teleport.cli import launching, options, ui
from git_teleport.cli.render.receipts import left_behind_lines
from git_teleport.environments.base import require_ready
from git_teleport.environments.kinds import environment_at, place_named, with_sbatch_options
from git_teleport.errors import Failure
from git_teleport.jobs.order import AgentTask
from git_teleport.jobs.state import jobs_home
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.config import Config
from git_teleport.session.snapshot import CaptureOptions, take_snapshot
from git_teleport.stores.base import Store
from git_teleport.stores.choose import chosen_location, open_store

if TYPE_CHECKING:
    from git_teleport.jobs.launch import Request
    from git_teleport.seed.capture.capture import Capture


@click.command("run", context_settings={"allow_interspersed_args": False})
@click.argument("words", metavar="[--] [COMMAND...]", nargs=-1)
@click.option(
    "--env", "name", metavar="NAME", help="Where to run (default: teleport.env, or local)."
)
@launching.lifecycle
@click.option("--matrix", multiple=True, metavar="NAME=A,B", help="Run one job for each value.")
@launching.scheduling
@click.option("-m", "--message", metavar="TITLE", help="The job's title.")
@click.option("--revision", metavar="REV", help="Run on this commit, not on the work tree.")
@click.option("--source", is_flag=True, help="Have the host fetch the history from the remote.")
@click.option("--branch", metavar="NAME", help="The branch for the result.")
@click.option("--reuse-branch", is_flag=True, help="Fast-forward the current branch instead.")
@click.option("--push", is_flag=True, help="Push the result to the remote.")
@click.option(
    "--artifact", "artifacts", multiple=True, metavar="GLOB", help="Bring back these ignored files."
)
@click.option("--pr", metavar="OWNER/REPO#N", help="The pull request that the job is about.")
@click.option("--agent", metavar="NAME", help="Run a coding agent: claude, codex, or one of yours.")
@click.option("-p", "--prompt", metavar="TEXT", help="What the agent is to do.")
@launching.agent_settings
@click.option("--transcript", metavar="WHICH", help="The conversation that the agent continues.")
@click.option("--redact", is_flag=True, help="Mask secrets in the conversation that is sent.")
@options.sizing
@options.selecting
@options.store
@options.dry_run
@options.reporting
def command(name: str | None, store_location: str | None, **given: Any) -> None:
    """Run a command or a coding agent on a snapshot, and get its changes back as a branch.

    Ctrl-C cancels the job. Ctrl-Z, or closing the terminal, leaves it running.
    """
    _check_usage(given)
    try:
        checkout = Checkout.current()
    except Failure as failure:
        if failure.code != "not_a_repository":
            raise
        config = Config.read()
        place = place_named(name, config, chosen_location(store_location, config))
        with contextlib.closing(environment_at(place)) as environment:
            require_ready(place.name, [failure, *environment.check()])
        raise
    config = checkout.config
    place = place_named(name, config, chosen_location(store_location, config))
    place = with_sbatch_options(place, launching.sbatch_options(given))
    with contextlib.ExitStack() as stack:
        environment = stack.enter_context(contextlib.closing(environment_at(place)))
        environment.begin(None if given["dry_run"] else checkout)

        def prepare() -> tuple[Store, "Capture", "Request"]:
            store = open_store(store_location, config)
            captured = _capture(checkout, store, given)
            return store, captured, _request(captured, store, given, stack)

        store, captured, request = launching.checked(environment, prepare)
        if given["dry_run"]:
            _rehearse(captured, request, place.name)
        else:
            launching.start(captured, request, environment, store, background=given["background"])


def _check_usage(given: dict[str, Any]) -> None:
    for_agents = ("prompt", "permission_mode", "transcript", "redact")
    if given["agent"] and (given["words"] or given["prompt"] is None):
        raise click.UsageError("--agent needs -p PROMPT, and takes no command")
    if not given["agent"] and (stray := next((key for key in for_agents if given[key]), None)):
        raise click.UsageError(f"--{stray.replace('_', '-')} needs --agent")
    if not (given["agent"] or (given["words"] and given["words"][0])):
        raise click.UsageError("name a command after '--', or an agent with --agent")
    if given["revision"] is not None and (given["include"] or given["exclude"]):
        raise click.UsageError(
            "--revision runs a commit, so there is nothing to include or exclude"
        )
    if given["timeout"] == 0:
        raise click.UsageError("--timeout must be more than zero")


def _capture(checkout: Checkout, store: Store, given: dict[str, Any]) -> "Capture":
    chosen = CaptureOptions(
        given["untracked"], given["include"], given["exclude"], given["revision"]
    )
    return take_snapshot(checkout, chosen, store, warn=ui.warn)


def _request(
    captured: "Capture", store: Store, given: dict[str, Any], stack: contextlib.ExitStack
) -> "Request":
    from git_teleport.jobs import matrix, variables
    from git_teleport.jobs.launch import Request
    from git_teleport.seed.capture.selection import Selection

    checkout, here = captured.checkout, Path.cwd()
    secret = variables.gather(given["assignments"], given["env_files"])
    request = Request(
        command=given["words"],
        model=given["model"],
        message=given["message"],
        directory=os.path.relpath(here, checkout.top) if here.is_relative_to(checkout.top) else ".",
        variables=secret,
        variants=matrix.variants(given["matrix"], secret),
        timeout=given["timeout"],
        artifacts=Selection.typed_in_cwd(checkout, None, given["artifacts"], ()).include,
        branch=given["branch"],
        reuse_branch=given["reuse_branch"],
        push=given["push"],
        pull_request=given["pr"],
        from_source=given["source"],
        scope=given["scope"],
        max_size=given["max_size"],
        has_includes=bool(given["include"] or checkout.config.get("seed.include")),
        is_work_tree=given["revision"] is None,
    )
    return _for_agent(request, checkout, store, given, stack) if given["agent"] else request


def _for_agent(
    request: "Request",
    checkout: Checkout,
    store: Store,
    given: dict[str, Any],
    stack: contextlib.ExitStack,
) -> "Request":
    from git_teleport.agents import conversation
    from git_teleport.agents.choose import configured_agent, configured_mode

    agent = configured_agent(checkout.config, given["agent"])
    mode = agent.job_mode(given["permission_mode"] or configured_mode(checkout.config, agent.name))
    agent.command(given["prompt"], model=request.model, mode=mode)  # fails now if it would later
    request = request._replace(agent=AgentTask(agent.name, given["prompt"], agent.template, mode))
    which = (
        agent.name if given["transcript"] == "auto" and not agent.template else given["transcript"]
    )
    found = conversation.wanted(checkout.config, which, checkout.top)
    if found and (agent.template or found.agent.name != agent.name):
        if which:
            raise Failure(
                "wrong_agent",
                f"{agent.name} cannot continue a conversation of {found.agent.title}",
                hint=f"use --agent {found.agent.name}, or leave out --transcript",
            )
    elif found:
        path = stack.enter_context(disk.scratch_directory(jobs_home())) / "conversation"
        packed = conversation.pack(found, path, encrypted=store.encrypted, redact=given["redact"])
        return request._replace(conversation=packed)
    return request


def _rehearse(captured: "Capture", request: "Request", environment: str) -> None:
    from git_teleport.jobs.launch import check_request
    from git_teleport.jobs.matrix import label

    check_request(captured, request)
    counts, left = captured.counts(), captured.all_left_behind()
    report = {"id": None, "environment": environment, "counts": counts, "left_behind": left}
    variants = [variant for variant in request.variants if variant]
    ui.emit([report | {"matrix": variant} for variant in variants] or report)
    ui.receipt(f"Would run on {environment} with {counts}")
    for variant in variants:
        ui.receipt(f"  {label(variant)}")
    for line in left_behind_lines(captured.checkout.top, captured.all_left_behind()):
        ui.receipt(f"  {line}")
