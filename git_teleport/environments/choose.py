"""Environments by name: reading their definitions from git config, and writing them there."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from git_teleport.environments.base import Environment
from git_teleport.environments.definition import SECTION, Assignment, Definition, ssh_assignments
from git_teleport.environments.hub import on_hub, queue_at
from git_teleport.environments.kinds import (
    DEFAULT_KIND,
    KINDS,
    configurable_kinds,
    kind_named,
    open_environment,
)
from git_teleport.errors import Failure, NotFound, Refusal
from git_teleport.model.sections import Placement
from git_teleport.progress import Warn
from git_teleport.repo.config import Config
from git_teleport.repo.git import Git
from git_teleport.runner.provisions import parse_links
from git_teleport.stores.choose import is_hub

NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.@-]{0,63}")
LOCAL = Definition("local", "local")


class ListedEnvironment(NamedTuple):
    name: str
    type: str
    detail: str
    default: bool


def configured(config: Config) -> list[Definition]:
    return [
        _read(config, name) for name in dict.fromkeys([LOCAL.name, *config.subsections(SECTION)])
    ]


def listed(config: Config, store_location: str, warn: Warn) -> Iterator[ListedEnvironment]:
    """Those that are configured, and then those of a hub."""
    default = config.get("teleport.env") or LOCAL.name
    for each in configured(config):
        address = (kind_named(each.kind) if each.kind in KINDS else Environment).address(each)
        yield ListedEnvironment(each.name, each.kind, address, each.name == default)
    try:
        for workers in queue_at(store_location).environments() if is_hub(store_location) else ():
            detail = "online" if workers.online else "offline"
            yield ListedEnvironment(workers.id, "hub", detail, workers.id == default)
    except Failure as failure:
        warn(f"the hub's workers are not listed: {failure.message}")


def named(option: str | None, config: Config, store_location: str) -> Definition:
    """A name that is not configured here may be that of a hub's workers."""
    name, known = option or config.get("teleport.env") or LOCAL.name, configured(config)
    if found := next((each for each in known if each.name == name), None):
        return found
    if is_hub(store_location):
        return on_hub(name, store_location)
    raise Failure(
        "unknown_environment",
        f"there is no environment '{name}'",
        hint=f"use {', '.join(each.name for each in known)}, "
        f"or add it with 'git teleport env add {name} HOST'",
    )


def reaching(name: str, placement: Placement, config: Config) -> Definition | None:
    """This machine's way to a job that another started: by the same host, or else the same name."""
    alike = [
        each
        for each in configured(config)
        if each.kind == placement.kind and each.kind in KINDS
        if kind_named(each.kind).abilities.is_remote
    ]
    hosts = [e for e in alike if placement.host and kind_named(e.kind).address(e) == placement.host]
    return next(iter([each for each in hosts or alike if each.name == name] or hosts), None)


def with_assignments(definition: Definition, assignments: Sequence[Assignment]) -> Definition:
    """They override those that it has."""
    own = kind_named(definition.kind).settings if definition.kind in KINDS else ()
    for name in {each.name for each in assignments} - {each.name for each in own}:
        kinds = configurable_kinds().items()
        takers = [kind for kind, its in kinds if any(each.name == name for each in its.settings)]
        raise Failure(
            "bad_option",
            f"'{definition.name}' is of the type {definition.kind}, which has no '{name}'",
            hint=f"leave it out, or use the type {' or '.join(takers)}"
            if takers
            else "leave it out",
        )
    return definition._replace(assignments=(*definition.assignments, *assignments))


def add(definition: Definition, config: Config, *, scope: str) -> None:
    """Adding one again changes the settings that are given. `scope` is as for `git config`."""
    name = definition.name
    earlier = next((each for each in configured(config) if each.name == name), None)
    is_change = earlier and earlier.kind == definition.kind
    # Nothing is saved that could not be used.
    environment = open_environment(
        with_assignments(earlier, definition.assignments) if earlier and is_change else definition
    )
    has_host = any(each.name == "host" for each in environment.settings)
    host = environment.placement.host if has_host else ""
    if not NAME.fullmatch(name) or (name == LOCAL.name) != (definition.kind == LOCAL.kind):
        raise Failure(
            "bad_name",
            f"'{name}' cannot name an environment",
            hint="use letters, digits and '_.@-', and a name other than 'local'",
        )
    if earlier and (earlier.kind, earlier.get("host") or "") != (definition.kind, host):
        raise Refusal(
            "name_taken",
            f"the environment '{name}' is '{earlier.get('host') or earlier.kind}' already",
            hint=f"first 'git teleport env remove {name}'",
        )
    values = {"type": [definition.kind], "host": [host] if host else []}
    for key, value in definition.assignments:
        if key != "host":
            values.setdefault(key, []).append(value)
    if "link" in values:  # each is a setting of its own
        links = parse_links([*(earlier.get_all("link") if earlier else ()), *values["link"]])
        values["link"] = [f"{inner}={target}" for inner, target in links.items()] or [""]
    values |= {key: [value] for key, value in environment.pinned()}
    for key, given in values.items():
        for number, value in enumerate(given):
            how = "--add" if number else "--replace-all"
            Git().run("config", scope, how, "--", f"{SECTION}.{name}.{key}", value)


def remove(definition: Definition, config: Config, *, in_checkout: bool) -> None:
    """Jobs that are there go on, and can still be followed."""
    name, scopes = definition.name, ("--global", "--local") if in_checkout else ("--global",)
    if definition not in configured(config):
        queue_at(definition.get("url") or "").remove(name)
    elif not sum(
        Git().succeeds("config", s, "--remove-section", f"{SECTION}.{name}") for s in scopes
    ):
        raise NotFound(
            f"'{name}' is built in, or is set in a file that git-teleport does not edit",
            hint="see 'git config --list --show-origin'",
        )
    for scope in scopes if config.get("teleport.env") == name else ():
        Git().succeeds("config", scope, "--fixed-value", "--unset-all", "teleport.env", name)


def _read(config: Config, name: str) -> Definition:
    kind = config.get(f"{SECTION}.{name}.type") or DEFAULT_KIND
    kind = LOCAL.kind if name == LOCAL.name else kind
    assignments: list[Assignment] = []
    for setting in kind_named(kind).settings if kind in KINDS else ():
        values = config.get_all(f"{SECTION}.{name}.{setting.name}")
        chosen = values if setting.is_repeated else values[-1:]
        assignments += (Assignment(setting.name, value) for value in chosen if value)
    assignments += ssh_assignments(config) if kind != LOCAL.kind else ()
    return Definition(name, kind, tuple(assignments))
