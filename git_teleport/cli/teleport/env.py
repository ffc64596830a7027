import contextlib
from typing import Any

import click

from git_teleport.cli import launching, options, ui
from git_teleport.environments import kinds as choose
from git_teleport.environments.base import require_ready, with_fix
from git_teleport.environments.sbatch import NAMED
from git_teleport.errors import Failure, NotFound, Refusal
from git_teleport.jobs.state import Place
from git_teleport.repo.config import Config
from git_teleport.repo.git import Git
from git_teleport.session.surroundings import checkout_if_any
from git_teleport.stores.choose import chosen_location, is_hub


@click.group("env")
def command() -> None:
    """Manage the places where jobs run."""


@command.command("list")
@options.store
@options.reporting
def list_places(store_location: str | None) -> None:
    """List this machine, the ssh hosts, the clusters, and the hub's workers."""
    config = Config.read()
    location, default = chosen_location(store_location, config), config.get("teleport.env")
    rows = [(p.name, p.type, p.settings.get("host", "")) for p in choose.configured_places(config)]
    if is_hub(location):
        from git_teleport.environments.hub import queue_at

        try:
            workers = queue_at(location).environments()
            rows += ((w.id, "hub", "online" if w.online else "offline") for w in workers)
        except Failure as failure:
            ui.warn(f"the hub's workers are not listed: {failure.message}")
    listed = [
        {"name": name, "type": kind, "detail": detail, "default": name == (default or "local")}
        for name, kind, detail in rows
    ]
    ui.emit(listed)
    width = max(len(name) for name, *_ in rows)
    for each in listed:
        mark = "*" if each["default"] else " "
        ui.say(f"{mark} {each['name']:{width}}  {each['type']:5}  {each['detail']}".rstrip())


@command.command("add")
@click.argument("name")
@click.argument("host", required=False)
@click.option("--install/--no-install", default=None, help="Copy the runner to the host.")
@click.option("--runner", metavar="COMMAND", help="How to start git-teleport on the host.")
@click.option("--slurm", is_flag=True, help="Submit jobs with sbatch, on HOST or else here.")
@launching.scheduling
@click.option("--directory", metavar="PATH", help="Slurm: a directory that every node shares.")
@click.option("--default", "is_default", is_flag=True, help="Also make it teleport.env.")
@click.option("--local", is_flag=True, help="Configure it for this repository only.")
@options.reporting
def add(
    name: str,
    host: str | None,
    install: bool | None,
    runner: str | None,
    is_default: bool,
    local: bool,
    **given: Any,
) -> None:
    """Add the ssh host HOST, which is NAME unless it is given, or a Slurm cluster."""
    from git_teleport.environments.ssh import SshEnvironment

    if not choose.NAME.fullmatch(name) or name == choose.LOCAL.name:
        raise Failure(
            "bad_name",
            f"'{name}' cannot name an environment",
            hint="use letters, digits and '_.@-', and a name other than 'local'",
        )
    config = Config.read()
    sbatch, kind = launching.sbatch_options(given), "slurm" if given["slurm"] else "ssh"
    if kind != "slurm" and (sbatch or given["directory"]):
        raise click.UsageError("a cluster's options need --slurm")
    host = host or (name if kind == "ssh" else None)
    if not host and (install or runner):
        raise click.UsageError("--install and --runner need a HOST")
    values = {"type": kind, "host": host, "runner": runner}
    values |= {key: given[key] for key in ("directory", *NAMED)}
    settings = {key: value for key, value in values.items() if value}
    earlier = next((p for p in choose.configured_places(config) if p.name == name), None)
    if earlier and (earlier.type, earlier.settings.get("host")) != (kind, host):
        raise Refusal(
            "name_taken",
            f"the environment '{name}' is '{earlier.settings.get('host', earlier.type)}' already",
            hint=f"first 'git teleport env remove {name}'",
        )
    if host:
        SshEnvironment(Place(name, kind, settings)).destination()
    scope, git = "--local" if local else "--global", Git()
    for key, value in settings.items():
        git.run("config", scope, "--", f"{choose.SECTION}.{name}.{key}", value)
    if given["sbatch"]:
        git.succeeds("config", scope, "--unset-all", f"{choose.SECTION}.{name}.sbatch")
    for option in given["sbatch"]:
        git.run("config", scope, "--add", "--", f"{choose.SECTION}.{name}.sbatch", option)
    place = choose.place_named(name, Config.read(), "")
    if is_default:
        git.run("config", scope, "teleport.env", name)
    ui.receipt(f"Added the environment {name}")
    problems = [] if install else _problems(place)
    if install is None and ui.can_prompt() and any(p.code == "no_runner" for p in problems):
        install = click.confirm(f"Install the runner on {host}?", True, err=True)
    if install:
        SshEnvironment(place).install()
        ui.receipt(f"Installed the runner on {host}")
        problems = _problems(place)
    for problem in problems:
        ui.warn(with_fix(problem))
    ui.emit({"name": name, "installed": bool(install), "ok": not problems})


@command.command("remove")
@click.argument("name")
@options.store
@options.reporting
def remove(name: str, store_location: str | None) -> None:
    """Forget an ssh host, a cluster, or a hub's environment."""
    config = Config.read()
    place = choose.place_named(name, config, chosen_location(store_location, config))
    if place.type == "hub":
        from git_teleport.environments.hub import queue_at

        queue_at(place.settings["url"]).remove(name)
    else:
        git, removed = Git(), False
        for scope in ("--global", *(["--local"] if checkout_if_any() else [])):
            if git.succeeds("config", scope, "--remove-section", f"{choose.SECTION}.{name}"):
                removed = True
        if not removed:
            raise NotFound(
                f"'{name}' is built in, or is set in a file that git-teleport does not edit",
                hint="see 'git config --list --show-origin'",
            )
    for scope in ("--global", "--local") if config.get("teleport.env") == name else ():
        Git().succeeds("config", scope, "--fixed-value", "--unset-all", "teleport.env", name)
    ui.emit({"removed": name})
    ui.receipt(f"Removed the environment {name}")


@command.command("check")
@click.argument("name", required=False)
@options.store
@options.reporting
def check(name: str | None, store_location: str | None) -> None:
    """Test everything that a job in NAME needs, and say how to mend what fails."""
    config = Config.read()
    place = choose.place_named(name, config, chosen_location(store_location, config))
    problems = _problems(place)
    if not checkout_if_any():
        hint = "run jobs from a checkout"
        problems.insert(0, Failure("not_a_repository", "this is not a git work tree", hint=hint))
    require_ready(place.name, problems)
    ui.emit({"name": place.name, "type": place.type, "ok": True})
    ui.receipt(f"Jobs can run in {place.name}")


def _problems(place: Place) -> list[Failure]:
    with contextlib.closing(choose.environment_at(place)) as environment:
        return environment.check()
