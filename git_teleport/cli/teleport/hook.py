import os
import sys
from pathlib import Path

import click

from git_teleport.cli import options, ui
from git_teleport.errors import Failure, Refusal
from git_teleport.integration import agent_hook, git_hook, hook_file, pre_push
from git_teleport.model.status import Status
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.config import Config
from git_teleport.repo.git import Git
from git_teleport.text import printable

_INSIDE = "GIT_TELEPORT_IN_HOOK"
_which = click.argument(
    "names",
    metavar="[pre-push|claude|codex]...",
    nargs=-1,
    type=click.Choice([hook_file.NAME, "claude", "codex"]),
)


@click.group("hook")
def command() -> None:
    """Install or remove hooks.

    The default, pre-push, keeps refs/seed/* from being pushed, and obeys teleport.prePush.*.
    Those for claude and codex tell the agent about jobs that have ended.
    """


@command.command()
@_which
@options.reporting
def install(names: tuple[str, ...]) -> None:
    """Install hooks, keeping those that are there."""
    paths = {}
    for name in dict.fromkeys(names or [hook_file.NAME]):
        if name == hook_file.NAME:
            paths[name], chained = git_hook.install()
        else:
            paths[name], chained = agent_hook.settings_path(name), None
            agent_hook.install(paths[name])
        ui.receipt(f"Installed the {name} hook in {paths[name]}")
        if chained:
            ui.receipt(f"  it first runs the hook that was there, now {chained}")
    if "codex" in paths:
        ui.receipt("  Codex runs a new hook only once you have trusted it there")
    ui.emit({"installed": {name: str(path) for name, path in paths.items()}})


@command.command()
@_which
@options.reporting
def uninstall(names: tuple[str, ...]) -> None:
    """Remove our hooks, and put back what was there."""
    removed = {}
    for name in dict.fromkeys(names or [hook_file.NAME]):
        if path := git_hook.uninstall() if name == hook_file.NAME else _uninstall_for_agent(name):
            removed[name] = str(path)
            ui.receipt(f"Removed the {name} hook from {path}")
        else:
            ui.receipt(f"The {name} hook is not installed")
    ui.emit({"removed": removed})


@command.command("pre-push", hidden=True)
@click.argument("remote")
@click.argument("url", required=False)
def on_push(remote: str, url: str | None) -> None:
    """What hooks/pre-push runs."""
    updates = pre_push.parse_updates(os.fsdecode(sys.stdin.buffer.read()))
    if config := _check(remote, updates):
        _send(config, updates)


@command.command("pre-commit-framework", hidden=True)
def on_push_by_framework() -> None:
    """What .pre-commit-hooks.yaml runs. It never sends: the framework hides unstaged edits."""
    _check(os.environ.get("PRE_COMMIT_REMOTE_NAME", ""), pre_push.framework_updates(os.environ))


@command.command(hidden=True)
@click.argument("line")
def complete(line: str) -> None:
    """What the completion scripts run. It prints a word, a tab and a description to a line."""
    from git_teleport.cli.completing import completions

    found = list(completions(line))
    ui.output.json = False  # parsing the line may have set it
    for word, description in found:
        ui.say(printable(word), "\t", printable(description))


def _uninstall_for_agent(name: str) -> Path | None:
    path = agent_hook.settings_path(name)
    return path if agent_hook.uninstall(path) else None


def _check(remote: str, updates: list[pre_push.Update]) -> Config | None:
    """Raises if the push must stop. None if it comes from this hook itself, or from a job."""
    pre_push.refuse_seed_refs(updates)
    if os.environ.get(_INSIDE) or os.environ.get("GIT_TELEPORT_SESSION"):
        return None
    os.environ[_INSIDE] = "1"
    config = Config.read()
    if any(map(config.get, ("teleport.prePush.command", "teleport.prePush.job"))):
        commits = pre_push.commits_to_check(Git(None, os.environ), remote, updates)
        for commit, ref in commits.items():
            _run(config, commit, ref)
    return config


def _run(config: Config, commit: str, ref: str) -> None:
    from git_teleport.cli.foreground import print_output
    from git_teleport.integration.push_check import checking, configured_checks
    from git_teleport.jobs.matrix import label

    for key, check in configured_checks(config).items():
        ui.status(f"Checking {ref} at {commit[:12]} on {check.env}: {config.get(key)}")
        with checking(check, commit, ref, ui.warn) as jobs:
            for job in jobs:
                if job.matrix:
                    ui.status(f"With {label(job.matrix)}:")
                print_output(job.stream(), sys.stderr)
                if (result := job.state.ending()).status != Status.COMPLETED:
                    raise Refusal(
                        "check_failed",
                        f"{key} failed on {ref} with status {result.exit_status}",
                        hint="correct that and commit, or use 'git push --no-verify'",
                        details=[result.summary] * bool(result.reason) + [*result.notes],
                    )


def _send(config: Config, updates: list[pre_push.Update]) -> None:
    try:
        if config.boolean("teleport.prePush.send"):
            _send_unfinished(Checkout.current(), {update.local_oid for update in updates})
    except Exception as error:  # whatever it is, the push goes on
        failure = error if isinstance(error, Failure) else Failure("internal", str(error))
        failure.message = f"unfinished work was not sent: {failure.message}"
        ui.report(failure, "warning")


def _send_unfinished(checkout: Checkout, pushed: set[str]) -> None:
    from git_teleport.cli.render.receipts import left_behind_lines, say_store_is_local
    from git_teleport.session import watch
    from git_teleport.session.snapshot import CaptureOptions, take_snapshot
    from git_teleport.stores.choose import is_on_this_machine_only, open_store

    store = open_store(None, checkout.config)
    captured = take_snapshot(checkout, CaptureOptions(), store)
    if watch.is_worth_sending(captured, store, pushed) and (
        sent := watch.send_if_changed(captured, store)
    ):
        ui.status("Sent ", ui.Styled(sent.session.id, "yellow"), f' "{sent.session.title}"')
        for line in left_behind_lines(captured.checkout.top, captured.all_left_behind()):
            ui.status(f"  {line}")
        if is_on_this_machine_only(store):
            say_store_is_local()
        try:
            watch.prune(checkout, store, watch.configured_keep(checkout.config))
        except Failure as error:
            ui.report(error, "warning")
