"""The kinds of environment. Their modules import little, since `run -h` reads their settings."""

import importlib

from git_teleport.environments.base import Environment
from git_teleport.environments.definition import SECTION, Definition, EnvironmentSetting
from git_teleport.errors import Failure

# Each one's module, and the class in it.
KINDS = {
    "local": "LocalEnvironment",
    "ssh": "SshEnvironment",
    "via": "ViaEnvironment",
    "slurm": "SlurmEnvironment",
    "kubernetes": "KubernetesEnvironment",
    "hub": "HubEnvironment",
}
DEFAULT_KIND = "ssh"


def kind_named(name: str) -> type[Environment]:
    kind: type[Environment] = getattr(importlib.import_module(f"{__package__}.{name}"), KINDS[name])
    return kind


def configurable_kinds() -> dict[str, type[Environment]]:
    kinds = {name: kind_named(name) for name in KINDS}
    return {name: kind for name, kind in kinds.items() if kind.abilities.is_configured}


def all_settings() -> list[EnvironmentSetting]:
    found = {each.name: each for kind in configurable_kinds().values() for each in kind.settings}
    return list(found.values())


def open_environment(definition: Definition) -> Environment:
    if definition.kind not in KINDS:
        raise Failure(
            "bad_config",
            f"the environment '{definition.name}' has the unknown type '{definition.kind}'",
            hint=f"set {SECTION}.{definition.name}.type to {' or '.join(configurable_kinds())}",
        )
    return kind_named(definition.kind)(definition)
