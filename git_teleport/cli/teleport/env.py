import contextlib
from collections.abc import Sequence

import click

from git_teleport.cli import job_options, options, ui
from git_teleport.environments import choose, kinds
from git_teleport.environments.base import require_ready, with_fix
from git_teleport.environments.definition import Assignment, Definition
from git_teleport.errors import Failure
from git_teleport.repo.config import Config
from git_teleport.repo.git import Git
from git_teleport.session.surroundings import checkout_if_any
from git_teleport.stores.choose import chosen_location

_kind_flags = options.combined(
    *(
        click.option(f"--{name}", "kind", flag_value=name, help=kind.summary)
        for name, kind in kinds.configurable_kinds().items()
        if kind.summary
    )
)


@click.group("env")
def command() -> None:
    """Manage the places where jobs run."""


@command.command("list")
@options.store
@options.reporting
def list_environments(store_location: str | None) -> None:
    """List this machine, the ssh hosts, the clusters, and the hub's workers."""
    config = Config.read()
    listed = list(choose.listed(config, chosen_location(store_location, config), ui.warn))
    ui.emit(listed)
    width = max(len(each.name) for each in listed)
    for name, kind, detail, is_default in listed:
        ui.say(f"{'*' if is_default else ' '} {name:{width}}  {kind:5}  {detail}".rstrip())


@command.command("add")
@click.argument("name")
@click.argument("host", required=False)
@click.option("--install/--no-install", default=None, help="Copy the runner to the host.")
@_kind_flags
@job_options.for_settings([each for each in kinds.all_settings() if each.name != "host"])
@click.option("--default", "is_default", is_flag=True, help="Also make it teleport.env.")
@click.option("--local", is_flag=True, help="Configure it for this repository only.")
@options.reporting
def add(
    name: str,
    host: str | None,
    install: bool | None,
    kind: str | None,
    settings: Sequence[Assignment],
    is_default: bool,
    local: bool,
) -> None:
    """Add the ssh host HOST, which is NAME unless it is given, or a cluster.

    With --via, a command of yours reaches it instead of ssh.

    Adding one again changes the settings that are given. So does adding 'local'.
    """
    earlier = next((each for each in choose.configured(Config.read()) if each.name == name), None)
    kind = kind or ("via" if any(each.name == "via" for each in settings) else None)
    if not host and earlier and kind in (None, earlier.kind):
        kind, host = earlier.kind, earlier.get("host")
    given = [*([Assignment("host", host)] if host else []), *settings]
    wanted = choose.with_assignments(Definition(name, kind or kinds.DEFAULT_KIND), given)
    has_runner = kind not in (choose.LOCAL.kind, "kubernetes")
    if install and not (
        has_runner and (kind == "via" or kinds.open_environment(wanted).placement.host)
    ):
        raise click.UsageError("--install needs a HOST")
    scope = "--local" if local else "--global"
    choose.add(wanted, Config.read(), scope=scope)
    if is_default:
        Git().run("config", scope, "teleport.env", name)
    ui.receipt(f"{'Changed' if earlier else 'Added'} the environment {name}")
    definition = choose.named(name, Config.read(), "")
    problems, host = [] if install else _problems(definition), definition.get("host") or name
    if install is None and ui.can_prompt() and any(p.code == "no_runner" for p in problems):
        install = click.confirm(f"Install the runner on {host}?", True, err=True)
    if install:
        kinds.open_environment(definition).install()
        ui.receipt(f"Installed the runner on {host}")
        problems = _problems(definition)
    for problem in problems:
        ui.warn(with_fix(problem))
    ui.emit({"name": name, "installed": bool(install), "ok": not problems})


@command.command("remove")
@click.argument("name")
@options.store
@options.reporting
def remove(name: str, store_location: str | None) -> None:
    """Forget an ssh host, a cluster, or a hub's environment. Its jobs go on."""
    config = Config.read()
    definition = choose.named(name, config, chosen_location(store_location, config))
    choose.remove(definition, config, in_checkout=bool(checkout_if_any()))
    ui.emit({"removed": name})
    ui.receipt(f"Removed the environment {name}")


@command.command("check")
@click.argument("name", required=False)
@options.store
@options.reporting
def check(name: str | None, store_location: str | None) -> None:
    """Test everything that a job in NAME needs, and say how to mend what fails."""
    config = Config.read()
    definition = choose.named(name, config, chosen_location(store_location, config))
    problems = _problems(definition)
    if not checkout_if_any():
        hint = "run jobs from a checkout"
        problems.insert(0, Failure("not_a_repository", "this is not a git work tree", hint=hint))
    require_ready(definition.name, problems)
    ui.emit({"name": definition.name, "type": definition.kind, "ok": True})
    ui.receipt(f"Jobs can run in {definition.name}")


def _problems(definition: Definition) -> list[Failure]:
    with contextlib.closing(kinds.open_environment(definition)) as environment:
        return environment.check()
