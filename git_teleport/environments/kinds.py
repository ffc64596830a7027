"""Environments by name. Each kind is imported only when it is chosen."""

import importlib
import re
import shlex
from collections.abc import Sequence

from git_teleport.environments.base import Environment
from git_teleport.environments.sbatch import NAMED
from git_teleport.errors import Failure
from git_teleport.jobs.state import Place
from git_teleport.repo.config import Config
from git_teleport.stores.choose import is_hub

SECTION = "teleport-env"
NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.@-]{0,63}")
LOCAL = Place("local", "local")
_CLASSES = {
    "local": "LocalEnvironment",
    "ssh": "SshEnvironment",
    "hub": "HubEnvironment",
    "slurm": "SlurmEnvironment",
}
# The keys under teleport-env.NAME, for the kinds that can be configured.
_SETTINGS = {"ssh": ("host", "runner"), "slurm": ("host", "runner", "directory")}


def configured_places(config: Config) -> list[Place]:
    return [LOCAL, *(_configured(config, name) for name in config.subsections(SECTION))]


def place_named(option: str | None, config: Config, store_location: str) -> Place:
    """A name that is not configured here may be that of a hub's workers."""
    name = option or config.get("teleport.env") or LOCAL.name
    places = configured_places(config)
    if found := next((place for place in places if place.name == name), None):
        return found
    if is_hub(store_location):
        return Place(name, "hub", {"url": store_location})
    raise Failure(
        "unknown_environment",
        f"there is no environment '{name}'",
        hint=f"use {', '.join(place.name for place in places)}, "
        f"or add it with 'git teleport env add {name} HOST'",
    )


def with_sbatch_options(place: Place, options: Sequence[str]) -> Place:
    """They override those that it has."""
    if not options:
        return place
    if place.type != "slurm":
        raise Failure(
            "bad_option",
            f"'{options[0]}' is for Slurm, which '{place.name}' is not",
            hint="name a cluster with --env",
        )
    words = [*shlex.split(place.settings.get("sbatch", "")), *options]
    return place._replace(settings=place.settings | {"sbatch": shlex.join(words)})


def environment_at(place: Place) -> Environment:
    if place.type not in _CLASSES:
        raise Failure(
            "bad_config",
            f"the environment '{place.name}' has the unknown type '{place.type}'",
            hint=f"set {SECTION}.{place.name}.type to {' or '.join(_SETTINGS)}",
        )
    module = importlib.import_module(f"git_teleport.environments.{place.type}")
    environment: Environment = getattr(module, _CLASSES[place.type])(place)
    return environment


def _configured(config: Config, name: str) -> Place:
    kind = config.get(f"{SECTION}.{name}.type") or "ssh"
    values = {key: config.get(f"{SECTION}.{name}.{key}") for key in _SETTINGS.get(kind, ())}
    values["sshCommand"] = config.get("core.sshCommand")
    place = Place(name, kind, {key: value for key, value in values.items() if value})
    if kind != "slurm":
        return place
    named = [f"{key}={value}" for key in NAMED if (value := config.get(f"{SECTION}.{name}.{key}"))]
    return with_sbatch_options(place, [*config.get_all(f"{SECTION}.{name}.sbatch"), *named])
